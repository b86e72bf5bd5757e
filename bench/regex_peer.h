#pragma once

// What the peers for regexes share: they take one row at a time, on all cores.

#include <atomic>
#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload.h"

namespace warpstring::bench {

// Adds up as `warpstring bench` does.
struct RowSums {
  uint64_t count = 0;
  uint64_t sum = 0;

  void Add(uint64_t value, uint64_t place) {
    ++count;
    sum += MatchDigest::Term(value, place);
  }
};

inline std::vector<std::string_view> SplitRows(std::string_view text, size_t row_bytes) {
  if (row_bytes != 0) return CutAtRows(text, row_bytes, 0);
  std::vector<std::string_view> lines = CutAtLines(text, 0);
  for (std::string_view& line : lines) {
    line.remove_suffix(line.ends_with("\r\n") ? 2 : line.ends_with('\n') ? 1 : 0);
  }
  return lines;
}

// Times work(thread, row, row_number, sums) over rows that are already found, and prints a JSON
// object for the text as lines and one for it as rows of `fixed_bytes`.
template <typename Work>
void TimeRows(const std::string& text_path, size_t fixed_bytes, std::string_view items,
              const Work& work) {
  constexpr size_t kRowsAtATime = 512;
  const std::string text = ReadFile(text_path);
  const unsigned threads = std::thread::hardware_concurrency();
  for (const size_t row_bytes : {size_t{0}, fixed_bytes}) {
    const std::vector<std::string_view> rows = SplitRows(text, row_bytes);
    std::atomic<uint64_t> count = 0;
    std::atomic<uint64_t> sum = 0;
    const auto run_block = [&](unsigned thread, size_t block) {
      RowSums sums;
      const size_t end = std::min((block + 1) * kRowsAtATime, rows.size());
      for (size_t row = block * kRowsAtATime; row < end; ++row) work(thread, rows[row], row, sums);
      count += sums.count;
      sum += sums.sum;
    };
    const double rate = MedianRate(text.size(), 1, [&] {
      count = sum = 0;
      return TimeInParallel(threads, (rows.size() + kRowsAtATime - 1) / kRowsAtATime, run_block);
    });
    std::cout << R"({"row_bytes": )" << row_bytes << R"(, "rate": )" << rate << R"(, "threads": )"
              << threads << R"(, "digest": ")" << count << ' ' << items << ", sum " << sum
              << "\"}\n";
  }
}

}  // namespace warpstring::bench
