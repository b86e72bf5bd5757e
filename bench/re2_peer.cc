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

// RE2's Latin-1 mode is no faster for the fields of a log.
struct GroupFinder {
  explicit GroupFinder(const std::vector<std::string>& regexes)
      : regex(regexes.at(0), Programs::Roomy()), groups(regex.NumberOfCapturingGroups() + 1) {
    if (!regex.ok() || regexes.size() > 1) throw std::runtime_error("groups needs one good regex");
  }

  void AddRow(std::string_view row, RowSums& sums) {
    for (size_t at = 0; at < row.size();) {
      if (!regex.Match({row.data(), row.size()}, at, row.size(), RE2::UNANCHORED, groups.data(),
                       static_cast<int>(groups.size()))) {
        return;
      }
      if (groups[0].empty()) throw std::runtime_error("groups cannot take an empty match");
      for (size_t number = 1; number < groups.size(); ++number) {
        const re2::StringPiece group = groups[number];
        const uint64_t start = group.data() != nullptr ? group.data() - row.data() : -1;
        sums.Add(number * (start + 1) - 1, start + group.size());
      }
      at = groups[0].data() + groups[0].size() - row.data();
    }
  }

  RE2 regex;
  std::vector<re2::StringPiece> groups;
};

void RunGroups(const std::string& text_path, const std::vector<std::string>& regexes,
               size_t fixed_bytes) {
  std::deque<GroupFinder> finders;
  while (finders.size() < std::thread::hardware_concurrency()) finders.emplace_back(regexes);
  TimeRows(text_path, fixed_bytes, "groups",
           [&](unsigned thread, std::string_view row, uint64_t /*number*/, RowSums& sums) {
             finders[thread].AddRow(row, sums);
           });
}

void Run(const std::string& text_path, const std::string& regexes_path, size_t fixed_bytes,
         std::string_view work) {
  const std::vector<std::string> regexes = ReadLines(regexes_path);
  if (work == "groups") return RunGroups(text_path, regexes, fixed_bytes);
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
    throw std::runtime_error("the work is pairs, replace or groups");
  }
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cout << "usage: re2-peer TEXT REGEXES ROW_BYTES pairs|replace|groups\n";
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
