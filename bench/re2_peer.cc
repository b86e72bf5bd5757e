// RE2 on all cores, as the peer for regexes. Each thread has its own programs, so none waits for a
// lock, and they have all the memory that they want.

#include <re2/re2.h>
#include <re2/set.h>

#include <deque>

#include "bench/regex_peer.h"

namespace warpstring::bench {
namespace {

struct Programs {
  static RE2::Options Roomy() {
    RE2::Options options;
    options.set_max_mem(int64_t{1} << 30);
    return options;
  }

  static std::string Join(const std::vector<std::string>& regexes) {
    std::string joined;
    for (const std::string& regex : regexes)
      joined += (joined.empty() ? "(?:" : "|(?:") + regex + ")";
    return joined;
  }

  explicit Programs(const std::vector<std::string>& regexes)
      : set(Roomy(), RE2::UNANCHORED), joined(Join(regexes), Roomy()) {
    for (const std::string& regex : regexes) set.Add(regex, nullptr);
    if (!joined.ok() || !set.Compile()) throw std::runtime_error("RE2 refuses the regexes");
  }

  RE2::Set set;
  RE2 joined;
  std::vector<int> ids;
  std::string row;
};

void Run(const std::string& text_path, const std::string& regexes_path, size_t fixed_bytes,
         std::string_view work) {
  const std::vector<std::string> regexes = ReadLines(regexes_path);
  std::deque<Programs> programs;
  while (programs.size() < std::thread::hardware_concurrency()) programs.emplace_back(regexes);
  if (work == "pairs") {
    TimeRows(text_path, fixed_bytes, "pairs",
             [&](unsigned thread, std::string_view row, uint64_t number, RowSums& sums) {
               Programs& own = programs[thread];
               if (!own.set.Match({row.data(), row.size()}, &own.ids)) return;
               for (const int id : own.ids) sums.Add(id, number);
             });
  } else if (work == "replace") {
    TimeRows(text_path, fixed_bytes, "bytes",
             [&](unsigned thread, std::string_view row, uint64_t /*number*/, RowSums& sums) {
               Programs& own = programs[thread];
               RE2::GlobalReplace(&own.row.assign(row), own.joined, "X");
               for (size_t i = 0; i < own.row.size(); ++i)
                 sums.Add(static_cast<uint8_t>(own.row[i]), i);
             });
  } else {
    throw std::runtime_error("the work is pairs or replace");
  }
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cout << "usage: re2-peer TEXT REGEXES ROW_BYTES pairs|replace\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    warpstring::bench::Run(argv[1], argv[2], std::stoul(argv[3]), argv[4]);
  } catch (const std::exception& error) {
    std::cerr << "re2-peer: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
