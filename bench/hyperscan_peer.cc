// Hyperscan on all cores, as the peer for search. Prints one JSON object for the text as lines, and
// one for it as rows of a fixed size.
//
// With literals, the timed runs give it every advantage: they only count occurrences, in large
// blocks with no regard for rows, or a row at a time if that is faster. One more run for each
// layout picks the leftmost-longest matches, to check our answers.

#include <cstdio>
#include <iostream>
#include <numeric>
#include <tuple>

#include "bench/hyperscan.h"
#include "bench/regex_peer.h"
#include "bench/workload.h"

namespace warpstring::bench {
namespace {

Database Compile(const std::vector<std::string>& words) {
  std::vector<const char*> texts;
  std::vector<size_t> sizes;
  for (const std::string& word : words) {
    texts.push_back(word.data());
    sizes.push_back(word.size());
  }
  std::vector<unsigned> ids(words.size());
  std::iota(ids.begin(), ids.end(), 0);
  const std::vector<unsigned> flags(words.size());
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_lit_multi(texts.data(), flags.data(), ids.data(), sizes.data(), words.size(),
                           HS_MODE_BLOCK, nullptr, &database, &error) != HS_SUCCESS) {
    throw std::runtime_error(error->message);
  }
  return {database, hs_free_database};
}

// Rows have `row_bytes`, or are lines if that is 0. No word holds a line ending.
void DigestLeftmostLongest(const Database& database, const Scratch& scratch, std::string_view block,
                           size_t row_bytes, const std::vector<std::string>& words,
                           MatchDigest& digest) {
  std::vector<std::tuple<size_t, int64_t, unsigned>> found;  // Start, minus the size, and id.
  Scan(database, scratch, block, [&](unsigned id, size_t end) {
    const size_t start = end - words[id].size();
    if (row_bytes == 0 || start / row_bytes == (end - 1) / row_bytes) {
      found.emplace_back(start, -std::ssize(words[id]), id);
    }
  });
  std::ranges::sort(found);
  std::vector<size_t> ids;
  std::vector<size_t> starts;
  size_t free_from = 0;
  for (const auto& [start, minus_size, id] : found) {
    if (start < free_from) continue;
    free_from = start - minus_size;
    ids.push_back(id);
    starts.push_back(row_bytes == 0 ? start - (block.rfind('\n', start) + 1) : start % row_bytes);
  }
  digest.Add(ids, starts);
}

void Run(const std::string& text_path, const std::string& words_path, size_t fixed_bytes) {
  const std::string text = ReadFile(text_path);
  const std::vector<std::string> words = ReadLines(words_path);
  const Database database = Compile(words);
  const unsigned threads = std::thread::hardware_concurrency();
  const std::vector<Scratch> scratches = AllocateScratches(database, threads);

  double rate = 0;
  for (const size_t row_bytes : {size_t{0}, fixed_bytes}) {
    const std::vector<std::string_view> blocks = CutAtRows(text, row_bytes, kPeerBlockBytes);
    std::vector<uint64_t> counts(blocks.size());
    const auto count_block = [&](unsigned thread, size_t block) {
      const size_t step = row_bytes == 0 ? blocks[block].size() : row_bytes;
      uint64_t count = 0;
      for (size_t at = 0; at < blocks[block].size(); at += step) {
        Scan(database, scratches[thread], blocks[block].substr(at, step),
             [&](unsigned, size_t) { ++count; });
      }
      counts[block] = count;
    };
    rate = std::max(rate, MedianRate(text.size(), 3, [&] {
                      return TimeInParallel(threads, blocks.size(), count_block);
                    }));
    MatchDigest digest;
    TimeInParallel(threads, blocks.size(), [&](unsigned thread, size_t block) {
      DigestLeftmostLongest(database, scratches[thread], blocks[block], row_bytes, words, digest);
    });
    std::cout << R"({"row_bytes": )" << row_bytes << R"(, "rate": )" << rate << R"(, "threads": )"
              << threads << R"(, "version": ")" << hs_version() << R"(", "digest": ")"
              << digest.ToString() << "\"}\n";
  }
}

// Hyperscan's `$` also matches before a last line feed, and RE2's does not.
std::string WithStrictEnds(std::string_view regex) {
  std::string strict;
  bool escaped = false;
  bool in_class = false;
  for (const char c : regex) {
    strict += c == '$' && !escaped && !in_class ? "\\z" : std::string(1, c);
    if (!escaped && (c == '[' || c == ']')) in_class = c == '[';
    escaped = !escaped && c == '\\';
  }
  return strict;
}

// Finds which regexes occur in each row, and hears of each only once.
void RunRegexes(const std::string& text_path, const std::string& regexes_path, size_t fixed_bytes) {
  std::vector<std::string> regexes = ReadLines(regexes_path);
  for (std::string& regex : regexes) regex = WithStrictEnds(regex);
  std::vector<const char*> texts(regexes.size());
  std::ranges::transform(regexes, texts.begin(), &std::string::c_str);
  std::vector<unsigned> ids(regexes.size());
  std::iota(ids.begin(), ids.end(), 0);
  const std::vector<unsigned> flags(regexes.size(), HS_FLAG_SINGLEMATCH | HS_FLAG_ALLOWEMPTY);
  hs_database_t* compiled = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(texts.data(), flags.data(), ids.data(), ids.size(), HS_MODE_BLOCK, nullptr,
                       &compiled, &error) != HS_SUCCESS) {
    throw std::runtime_error(error->message);
  }
  const Database database(compiled, hs_free_database);
  const std::vector<Scratch> scratches =
      AllocateScratches(database, std::thread::hardware_concurrency());
  TimeRows(text_path, fixed_bytes, "pairs",
           [&](unsigned thread, std::string_view row, uint64_t number, RowSums& sums) {
             Scan(database, scratches[thread], row,
                  [&](unsigned id, size_t) { sums.Add(id, number); });
           });
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  const bool regexes = argc == 5 && std::string_view(argv[4]) == "regexes";
  if (argc != 4 && !regexes) {
    std::cout << "usage: hyperscan-peer TEXT PATTERNS ROW_BYTES [regexes]\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    (regexes ? warpstring::bench::RunRegexes : warpstring::bench::Run)(argv[1], argv[2],
                                                                       std::stoul(argv[3]));
  } catch (const std::exception& error) {
    std::cerr << "hyperscan-peer: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
