// xxHash and a plain Murmur3 loop on all cores, as the peers for row hashes. Prints one JSON object
// for the text as lines, and one for it as rows of a fixed size, each at the best vector width.

#include <iostream>
#include <map>
#include <numeric>

#include "bench/hash_loops.h"
#include "bench/workload.h"

namespace warpstring::bench {
namespace {

// A pass takes milliseconds, of which starting the threads would be a visible part.
constexpr size_t kPasses = 4;

std::map<std::string, HashLoops> SupportedLoops() {
  std::map<std::string, HashLoops> loops = {{"baseline", kBaselineLoops}};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) loops["AVX2"] = kAvx2Loops;
  if (__builtin_cpu_supports("avx512f")) loops["AVX-512"] = kAvx512Loops;
#endif
  return loops;
}

HashLoop HashLoops::* Algorithm(const std::string& name) {
  if (name == "xxh3") return &HashLoops::xxh3;
  if (name == "xxh64") return &HashLoops::xxh64;
  if (name == "murmur3") return &HashLoops::murmur3;
  throw std::runtime_error("unknown algorithm " + name);
}

void Measure(std::string_view text, HashLoop HashLoops::* algorithm, size_t row_bytes) {
  const std::vector<std::string_view> blocks = CutAtRows(text, row_bytes, kPeerBlockBytes);
  const unsigned threads = std::thread::hardware_concurrency();
  // Each thread writes over the same values, which so stay in its cache.
  const size_t most_rows = std::ranges::max(blocks, {}, &std::string_view::size).size();
  std::vector<std::vector<uint64_t>> values(threads, std::vector<uint64_t>(most_rows));
  const auto hash = [&](HashLoop loop, unsigned thread, size_t item) {
    const std::string_view block = blocks[item % blocks.size()];
    return loop(block.data(), block.size(), row_bytes, values[thread].data());
  };

  double best_rate = 0;
  std::string best;
  const std::map<std::string, HashLoops> widths = SupportedLoops();
  for (const auto& [width, loops] : widths) {
    const HashLoop loop = loops.*algorithm;
    const double rate = MedianRate(kPasses * text.size(), 3, [&] {
      return TimeInParallel(threads, kPasses * blocks.size(),
                            [&](unsigned thread, size_t item) { hash(loop, thread, item); });
    });
    if (rate > best_rate) best = width;
    best_rate = std::max(rate, best_rate);
  }

  std::atomic<uint64_t> count = 0;
  std::atomic<uint64_t> sum = 0;
  TimeInParallel(threads, blocks.size(), [&](unsigned thread, size_t block) {
    const size_t rows = hash(widths.at(best).*algorithm, thread, block);
    count += rows;
    sum += std::accumulate(values[thread].data(), values[thread].data() + rows, uint64_t{0});
  });
  std::cout << R"({"row_bytes": )" << row_bytes << R"(, "rate": )" << best_rate
            << R"(, "threads": )" << threads << R"(, "vectors": ")" << best << R"(", "digest": ")"
            << count << " hashes, sum " << sum << "\"}\n";
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  namespace bench = warpstring::bench;
  if (argc != 4) {
    std::cout << "usage: hash-peer TEXT xxh3|xxh64|murmur3 ROW_BYTES\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    const std::string text = bench::ReadFile(argv[1]);
    if (text.empty()) throw std::runtime_error("the text is empty");
    for (const size_t row_bytes : {size_t{0}, std::stoul(argv[3])}) {
      bench::Measure(text, bench::Algorithm(argv[2]), row_bytes);
    }
  } catch (const std::exception& error) {
    std::cerr << "hash-peer: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
