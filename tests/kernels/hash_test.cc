#include "kernels/hash/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "kernels/hash/row_hash.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using HashTest = BackendTest;
WS_ON_EVERY_BACKEND(HashTest);

OperationPtr Hash(HashAlgorithm algorithm, uint64_t seed, const std::vector<StepPtr>& steps = {}) {
  return MakePipeline(steps, MakeRowHash(algorithm, seed).value());
}

// Written apart from the product's, a byte at a time.
uint32_t PlainMurmur3(const std::string& row, uint32_t hash) {
  uint32_t block = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    block += static_cast<uint32_t>(static_cast<uint8_t>(row[i])) << (i % 4 * 8);
    if (i % 4 != 3 && i + 1 != row.size()) continue;
    hash ^= std::rotl(std::exchange(block, 0) * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (i % 4 == 3) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= row.size();
  for (const auto& [shift, factor] : {std::pair{16, 0x85ebca6bU}, {13, 0xc2b2ae35U}, {16, 1U}}) {
    hash = (hash ^ hash >> shift) * factor;
  }
  return hash;
}

Columns Reference(HashAlgorithm algorithm, uint64_t seed, const TestRows& rows) {
  std::vector<uint64_t> values;
  for (const std::string& row : rows) {
    values.push_back(algorithm == HashAlgorithm::kXxh3
                         ? XXH3_64bits_withSeed(row.data(), row.size(), seed)
                     : algorithm == HashAlgorithm::kXxh64 ? XXH64(row.data(), row.size(), seed)
                                                          : PlainMurmur3(row, seed));
  }
  return {ColumnOf(values)};
}

constexpr HashAlgorithm kAlgorithms[] = {HashAlgorithm::kXxh3, HashAlgorithm::kXxh64,
                                         HashAlgorithm::kMurmur3};

TEST_P(HashTest, PublishedVectors) {
  const auto xxhash = ReadTestData("vectors/xxhash.jsonl");
  const auto murmur = ReadTestData("vectors/murmur3.jsonl");
  if (!xxhash || !murmur) GTEST_SKIP() << kNoTestData;
  const std::map<std::string, HashAlgorithm> names = {{"xxh3_64", HashAlgorithm::kXxh3},
                                                      {"xxh64", HashAlgorithm::kXxh64},
                                                      {"x86_32", HashAlgorithm::kMurmur3}};
  std::map<std::string, int> checked;
  for (const std::string& line : LinesOf(*xxhash + *murmur)) {
    const auto vector = nlohmann::json::parse(line);
    const std::string name = vector["algorithm"];
    if (!names.contains(name)) continue;
    const auto number = [](const nlohmann::json& value) -> uint64_t {
      return value.is_string() ? std::stoull(value.get<std::string>(), nullptr, 16)
                               : value.get<uint64_t>();
    };
    SCOPED_TRACE(line.substr(0, 100));
    ExpectAlways(Hash(names.at(name), number(vector["seed"])),
                 {FromHex(vector["input_hex"].get<std::string>())},
                 {ColumnOf<uint64_t>({number(vector["hash"])})});
    ++checked[name];
  }
  EXPECT_EQ(checked.size(), names.size());
}

TEST_P(HashTest, EveryLengthAtEveryAlignment) {
  Random random(7);
  TestRows rows;
  for (int size = 0; size < 260; ++size) {
    for (int pad = 0; pad < 8; ++pad) {
      rows.push_back(random.Text(size));
      if (size % 2 == 0) rows.push_back(random.Text(1));
    }
  }
  for (const int around : {320, 1024, 1088, 2048, 3072}) {
    for (int size = around - 2; size <= around + 2; ++size) rows.push_back(random.Text(size));
  }
  for (const HashAlgorithm algorithm : kAlgorithms) {
    for (uint64_t seed : {uint64_t{0}, uint64_t{42}, random.Bits(), ~uint64_t{0}}) {
      if (algorithm == HashAlgorithm::kMurmur3) seed &= 0xffffffff;
      ExpectAlways(Hash(algorithm, seed), rows, Reference(algorithm, seed, rows));
    }
    ExpectAlways(Hash(algorithm, 1), {}, {""});
    ExpectAlways(Hash(algorithm, 1), TestRows(5), Reference(algorithm, 1, TestRows(5)));
  }
}

TEST_P(HashTest, StepsComeFirst) {
  ExpectAlways(Hash(HashAlgorithm::kXxh3, 0, {MakeAsciiLower(), MakeHexEncode()}), {"Ab", "aB"},
               Reference(HashAlgorithm::kXxh3, 0, {"6162", "6162"}));
}

TEST_P(HashTest, OnlyARequestWithAGiantRowFallsBack) {
  Random random(8);
  const std::vector<TestRows> requests = {
      {random.Text(kMaxDeviceHashRowBytes)}, {"a", random.Text(kMaxDeviceHashRowBytes + 1)}, {"b"}};
  for (const HashAlgorithm algorithm : kAlgorithms) {
    const auto results = RunTogether(Hash(algorithm, 9), requests);
    for (size_t i = 0; i < requests.size(); ++i) {
      EXPECT_TRUE(Gives(results[i], Reference(algorithm, 9, requests[i])));
      EXPECT_EQ(results[i].fell_back, on_device() && i == 1);
    }
  }
}

TEST_P(HashTest, FailedAndOversizedNeighboursChangeNothing) {
  const auto results = RunTogether(Hash(HashAlgorithm::kXxh64, 0, {MakeHexDecode(false)}),
                                   {{"x"}, {"61"}, TestRows(3), {"62", ""}}, 16);
  EXPECT_THAT(results[0].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_TRUE(Gives(results[1], Reference(HashAlgorithm::kXxh64, 0, {"a"})));
  EXPECT_THAT(results[2].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[3], Reference(HashAlgorithm::kXxh64, 0, {"b", ""})));
}

TEST(HashRulesTest, MurmurSeedHas32Bits) {
  EXPECT_THAT(MakeRowHash(HashAlgorithm::kMurmur3, uint64_t{1} << 32).status(),
              FailsWith(absl::StatusCode::kInvalidArgument, "BAD_SEED"));
}

}  // namespace
}  // namespace warpstring
