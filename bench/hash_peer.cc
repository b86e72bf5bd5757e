// xxHash, OpenSSL and plain loops on all cores, as the peers for hashes. Prints one JSON object
// for the text as lines, and one for it as rows of a fixed size, each at the best vector width.

#include <iostream>
#include <map>
#include <numeric>
#include <random>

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

struct Algorithm {
  HashLoop HashLoops::* loop;
  bool summed = false;    // See HashLoops. These are slow enough for one pass.
  bool sampled = summed;  // Some width is so slow that a part of the text picks the best.
};

Algorithm AlgorithmNamed(const std::string& name) {
  const std::map<std::string, Algorithm> algorithms = {
      {"xxh3", {&HashLoops::xxh3}},
      {"xxh64", {&HashLoops::xxh64}},
      {"murmur3", {&HashLoops::murmur3}},
      {"crc32c", {&HashLoops::crc32c, false, true}},
      {"md5", {&HashLoops::md5, true}},
      {"sha256", {&HashLoops::sha256, true}},
      {"hmac_sha256", {&HashLoops::hmac, true}},
      {"minimizers", {&HashLoops::minimizers, true}},
      {"minhash", {&HashLoops::min_hash, true}}};
  if (!algorithms.contains(name)) throw std::runtime_error("unknown algorithm " + name);
  return algorithms.at(name);
}

void Measure(std::string_view text, const Algorithm& algorithm, size_t row_bytes) {
  const std::vector<std::string_view> blocks = CutAtRows(text, row_bytes, kPeerBlockBytes);
  const unsigned threads = std::thread::hardware_concurrency();
  // Each thread writes over the same values, which so stay in its cache.
  const size_t most_rows = std::ranges::max(blocks, {}, &std::string_view::size).size();
  std::vector<std::vector<uint64_t>> values(threads, std::vector<uint64_t>(most_rows));
  const auto hash = [&](HashLoop loop, unsigned thread, size_t item) {
    const std::string_view block = blocks[item % blocks.size()];
    return loop(block.data(), block.size(), row_bytes, values[thread].data());
  };

  const auto time = [&](HashLoop loop, size_t items) {
    return TimeInParallel(threads, items,
                          [&](unsigned thread, size_t item) { hash(loop, thread, item); });
  };
  const auto rate_of = [&](HashLoop loop) {
    const size_t passes = algorithm.summed ? 1 : kPasses;
    return MedianRate(passes * text.size(), algorithm.summed ? 1 : 3,
                      [&] { return time(loop, passes * blocks.size()); });
  };

  double best_rate = 0;
  std::string best;
  const std::map<std::string, HashLoops> widths = SupportedLoops();
  for (const auto& [width, loops] : widths) {
    const HashLoop loop = loops.*algorithm.loop;
    const auto sample = [&] { return time(loop, blocks.size() / 64 + 1); };
    const double rate = algorithm.sampled ? MedianRate(1, 3, sample) : rate_of(loop);
    if (rate > best_rate) best = width;
    best_rate = std::max(rate, best_rate);
  }
  const HashLoop loop = widths.at(best).*algorithm.loop;
  if (algorithm.sampled) best_rate = rate_of(loop);

  std::atomic<uint64_t> count = 0;
  std::atomic<uint64_t> sum = 0;
  TimeInParallel(threads, blocks.size(), [&](unsigned thread, size_t block) {
    const size_t hashes = hash(loop, thread, block);
    count += hashes;
    const uint64_t* first = values[thread].data();
    sum += std::accumulate(first, first + (algorithm.summed ? 1 : hashes), uint64_t{0});
  });
  std::cout << R"({"row_bytes": )" << row_bytes << R"(, "rate": )" << best_rate
            << R"(, "threads": )" << threads << R"(, "vectors": ")" << best << R"(", "digest": ")"
            << count << " hashes, sum " << sum << "\"}\n";
}

}  // namespace

const MinHashDefaults kMinHashDefaults = [] {
  MinHashDefaults defaults = {};
  std::mt19937 engine(42);
  // None of these draws is among the few that the contract would repeat.
  for (int j = 0; j < MinHashDefaults::kValues; ++j) {
    defaults.a[j] = 1 + (engine() & 0x7fffffff);
    defaults.b[j] = engine() & 0x7fffffff;
  }
  return defaults;
}();

}  // namespace warpstring::bench

int main(int argc, char** argv) {
  namespace bench = warpstring::bench;
  if (argc != 4) {
    std::cout
        << "usage: hash-peer TEXT ALGORITHM ROW_BYTES\n"
           "algorithms: xxh3 xxh64 murmur3 crc32c md5 sha256 hmac_sha256 minimizers minhash\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    const std::string text = bench::ReadFile(argv[1]);
    if (text.empty()) throw std::runtime_error("the text is empty");
    for (const size_t row_bytes : {size_t{0}, std::stoul(argv[3])}) {
      bench::Measure(text, bench::AlgorithmNamed(argv[2]), row_bytes);
    }
  } catch (const std::exception& error) {
    std::cerr << "hash-peer: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
