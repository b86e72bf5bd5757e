#pragma once

// What the benchmark programs share. It needs only the standard library, because the Hyperscan peer
// is built with another toolchain.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace warpstring::bench {

inline std::string ReadFile(const std::string& path) {
  std::string content(std::filesystem::file_size(path), '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content))) {
    throw std::runtime_error("cannot read " + path);
  }
  return content;
}

inline std::vector<std::string> ReadLines(const std::string& path) {
  std::istringstream text(ReadFile(path));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

// Whole lines, about `bytes` at a time.
inline std::vector<std::string_view> CutAtLines(std::string_view text, size_t bytes) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n', bytes), text.size() - 1) + 1;
    parts.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return parts;
}

// The peers' share of work for one thread at a time: whole rows, that fit in a core's cache.
inline constexpr size_t kPeerBlockBytes = 256 << 10;

// Whole rows of `row_bytes`, or whole lines if that is 0, about `bytes` at a time.
inline std::vector<std::string_view> CutAtRows(std::string_view text, size_t row_bytes,
                                               size_t bytes) {
  if (row_bytes == 0) return CutAtLines(text, bytes);
  if (text.size() % row_bytes != 0) throw std::runtime_error("the text ends within a row");
  const size_t step = std::max(bytes / row_bytes, size_t{1}) * row_bytes;
  std::vector<std::string_view> parts;
  for (size_t at = 0; at < text.size(); at += step) parts.push_back(text.substr(at, step));
  return parts;
}

// A summary of matches that does not depend on how the lines were divided among calls.
struct MatchDigest {
  std::atomic<uint64_t> count = 0;
  std::atomic<uint64_t> sum = 0;

  static uint64_t Term(uint64_t pattern, uint64_t start_in_row) {
    return (pattern + 1) * (start_in_row + 1);
  }

  template <typename Array>
  void Add(const Array& patterns, const Array& starts) {
    uint64_t terms = 0;
    for (decltype(patterns.size()) i = 0; i < patterns.size(); ++i)
      terms += Term(patterns[i], starts[i]);
    sum += terms;
    count += patterns.size();
  }

  std::string ToString() const {
    return std::to_string(count) + " matches, sum " + std::to_string(sum);
  }
};

// Calls work(thread, item) for each item below `items`, and returns the seconds that it took.
template <typename Work>
double TimeInParallel(unsigned threads, size_t items, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> pool;
    pool.reserve(threads);
    for (unsigned thread = 0; thread < threads; ++thread) {
      pool.emplace_back([&, thread] {
        for (size_t item = next++; item < items; item = next++) work(thread, item);
      });
    }
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median rate, in GB/s, of `runs` calls of run() after one to warm up. It returns seconds.
template <typename Run>
double MedianRate(size_t bytes, int runs, const Run& run) {
  run();
  std::vector<double> seconds(runs);
  std::ranges::generate(seconds, run);
  std::ranges::sort(seconds);
  return static_cast<double>(bytes) / seconds[runs / 2] / 1e9;
}

}  // namespace warpstring::bench
