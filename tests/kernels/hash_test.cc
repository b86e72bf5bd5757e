#include "kernels/hash/hash.h"

#define XXH_INLINE_ALL
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "kernels/hash/row_hash.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/murmur_reference.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

using HashTest = BackendTest;
WS_ON_EVERY_BACKEND(HashTest);

constexpr HashAlgorithm kAlgorithms[] = {
    HashAlgorithm::kXxh3,        HashAlgorithm::kXxh64,        HashAlgorithm::kMurmur3,
    HashAlgorithm::kMurmur3x128, HashAlgorithm::kSparkMurmur3, HashAlgorithm::kCrc32c,
    HashAlgorithm::kMd5,         HashAlgorithm::kSha256,       HashAlgorithm::kHmacSha256};

struct RowHash {
  HashAlgorithm algorithm;
  uint64_t seed = 0;
  std::string key;

  // Uses as much of `bits` as the algorithm can take.
  static RowHash From(HashAlgorithm algorithm, uint64_t bits) {
    if (algorithm == HashAlgorithm::kHmacSha256) return {algorithm, 0, std::to_string(bits)};
    if (algorithm >= HashAlgorithm::kCrc32c) return {algorithm};
    return {algorithm, algorithm >= HashAlgorithm::kMurmur3 ? bits & 0xffffffff : bits};
  }

  OperationPtr Make(const std::vector<StepPtr>& steps = {}) const {
    return MakePipeline(steps, MakeRowHash(algorithm, seed, key).value());
  }

  static uint64_t BitwiseCrc32c(const std::string& row) {
    uint32_t crc = ~0U;
    for (const char byte : row) {
      crc ^= static_cast<uint8_t>(byte);
      for (int bit = 0; bit < 8; ++bit) crc = crc % 2 == 0 ? crc / 2 : crc / 2 ^ 0x82f63b78;
    }
    return ~crc;
  }

  Column OfRow(const std::string& row) const {
    Column digest(DigestBytes(algorithm), 0);
    auto* const out = reinterpret_cast<uint8_t*>(digest.data());
    switch (algorithm) {
      case HashAlgorithm::kXxh3:
        return ColumnOf<uint64_t>({XXH3_64bits_withSeed(row.data(), row.size(), seed)});
      case HashAlgorithm::kXxh64:
        return ColumnOf<uint64_t>({XXH64(row.data(), row.size(), seed)});
      case HashAlgorithm::kMurmur3:
      case HashAlgorithm::kSparkMurmur3:
        return ColumnOf<uint64_t>(
            {PlainMurmur3(row, seed, algorithm == HashAlgorithm::kSparkMurmur3)});
      case HashAlgorithm::kMurmur3x128:
        return ColumnOf(PlainMurmur3x128(row, seed));
      case HashAlgorithm::kCrc32c:
        return ColumnOf<uint64_t>({BitwiseCrc32c(row)});
      case HashAlgorithm::kMd5:
      case HashAlgorithm::kSha256:
        EVP_Digest(row.data(), row.size(), out, nullptr,
                   algorithm == HashAlgorithm::kMd5 ? EVP_md5() : EVP_sha256(), nullptr);
        break;
      case HashAlgorithm::kHmacSha256:
        HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
             reinterpret_cast<const uint8_t*>(row.data()), row.size(), out, nullptr);
        break;
    }
    return digest;
  }

  Columns Reference(const TestRows& rows) const {
    Column column;
    for (const std::string& row : rows) column += OfRow(row);
    return {column};
  }
};

TEST_P(HashTest, PublishedVectors) {
  const std::map<std::string, HashAlgorithm> names = {
      {"xxh3_64", HashAlgorithm::kXxh3},   {"xxh64", HashAlgorithm::kXxh64},
      {"x86_32", HashAlgorithm::kMurmur3}, {"x64_128", HashAlgorithm::kMurmur3x128},
      {"crc32c", HashAlgorithm::kCrc32c},  {"sha256", HashAlgorithm::kSha256}};
  const auto number = [](const nlohmann::json& value) -> uint64_t {
    return value.is_string() ? std::stoull(value.get<std::string>(), nullptr, 16)
                             : value.get<uint64_t>();
  };
  std::map<std::string, int> checked;
  for (const std::string file : {"xxhash", "murmur3", "crc32c", "sha256"}) {
    const auto lines = ReadTestData("vectors/" + file + ".jsonl");
    if (!lines) GTEST_SKIP() << kNoTestData;
    for (const std::string& line : LinesOf(*lines)) {
      const auto vector = nlohmann::json::parse(line);
      const std::string name = vector.value("algorithm", file);
      if (!names.contains(name)) continue;
      Column expected = FromHex(vector.value("digest_hex", ""));
      for (const char* field : {"hash", "crc", "h1", "h2"}) {
        if (vector.contains(field)) AppendValue(expected, number(vector[field]));
      }
      const RowHash hash = {names.at(name), vector.contains("seed") ? number(vector["seed"]) : 0};
      const TestRows rows = {FromHex(vector["input_hex"].get<std::string>())};
      EXPECT_TRUE(Gives(RunOnce(hash.Make(), rows), {expected})) << line.substr(0, 100);
      ++checked[name];
    }
  }
  EXPECT_EQ(checked.size(), names.size());
}

TEST_P(HashTest, KnownAnswers) {
  ExpectAlways(RowHash{HashAlgorithm::kSparkMurmur3, 42}.Make(), {"abc"},
               {ColumnOf<uint64_t>({1322437556})});
  ExpectAlways(RowHash{HashAlgorithm::kMd5}.Make(), {"abc"},
               {FromHex("900150983cd24fb0d6963f7d28e17f72")});
  ExpectAlways(RowHash{HashAlgorithm::kHmacSha256, 0, "Jefe"}.Make(),
               {"what do ya want for nothing?"},
               {FromHex("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")});
}

TEST_P(HashTest, EveryLengthAtEveryAlignment) {
  Random random(7);
  TestRows rows;
  // The filler makes each pair odd in size, so 16 pairs start at every alignment.
  for (int size = 0; size < 260; ++size) {
    for (int turn = 0; turn < 16; ++turn) {
      rows.push_back(random.Text(size));
      if (size % 2 == 0) rows.push_back(random.Text(1));
    }
  }
  for (const int around : {320, 1024, 1088, 2048, 3072}) {
    for (int size = around - 2; size <= around + 2; ++size) rows.push_back(random.Text(size));
  }
  for (const HashAlgorithm algorithm : kAlgorithms) {
    SCOPED_TRACE(static_cast<int>(algorithm));
    for (const uint64_t bits : {uint64_t{0}, uint64_t{42}, random.Bits(), ~uint64_t{0}}) {
      const RowHash hash = RowHash::From(algorithm, bits);
      EXPECT_TRUE(Gives(RunOnce(hash.Make(), rows), hash.Reference(rows))) << bits;
      if (algorithm >= HashAlgorithm::kCrc32c || ShortTests()) break;
    }
  }
}

TEST_P(HashTest, EveryForm) {
  Random random(6);
  const std::string text = "ab\xff";
  for (const HashAlgorithm algorithm : kAlgorithms) {
    const RowHash hash = RowHash::From(algorithm, random.Bits());
    for (const TestRows& rows : {TestRows(), TestRows(5000), random.Rows(20'000, text)}) {
      ExpectAlways(hash.Make(), rows, hash.Reference(rows));
    }
  }
}

TEST_P(HashTest, KeysAroundTheBlockSize) {
  Random random(5);
  const TestRows rows = {"", "a", random.Text(200)};
  for (const int size : {1, 32, 63, 64, 65, 300}) {
    const RowHash hash = {HashAlgorithm::kHmacSha256, 0, random.Text(size)};
    EXPECT_TRUE(Gives(RunOnce(hash.Make(), rows), hash.Reference(rows))) << size;
  }
}

TEST_P(HashTest, StepsComeFirst) {
  ExpectAlways(RowHash{HashAlgorithm::kXxh3}.Make({MakeAsciiLower(), MakeHexEncode()}),
               {"Ab", "aB"}, RowHash{HashAlgorithm::kXxh3}.Reference({"6162", "6162"}));
}

TEST_P(HashTest, OnlyARequestWithAGiantRowFallsBack) {
  Random random(8);
  const std::vector<TestRows> requests = {
      {random.Text(kMaxDeviceHashRowBytes)}, {"a", random.Text(kMaxDeviceHashRowBytes + 1)}, {"b"}};
  for (const HashAlgorithm algorithm : kAlgorithms) {
    const RowHash hash = RowHash::From(algorithm, 9);
    const auto results = RunTogether(hash.Make(), requests);
    for (size_t i = 0; i < requests.size(); ++i) {
      EXPECT_TRUE(Gives(results[i], hash.Reference(requests[i])));
      EXPECT_EQ(results[i].fell_back, on_device() && i == 1);
    }
  }
}

TEST_P(HashTest, FailedAndOversizedNeighboursChangeNothing) {
  const auto results = RunTogether(RowHash{HashAlgorithm::kXxh64}.Make({MakeHexDecode(false)}),
                                   {{"x"}, {"61"}, TestRows(3), {"62", ""}}, 16);
  EXPECT_THAT(results[0].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_TRUE(Gives(results[1], RowHash{HashAlgorithm::kXxh64}.Reference({"a"})));
  EXPECT_THAT(results[2].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[3], RowHash{HashAlgorithm::kXxh64}.Reference({"b", ""})));
}

TEST(HashRulesTest, RefusesWhatTheAlgorithmCannotUse) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  for (const HashAlgorithm algorithm : kAlgorithms) {
    const RowHash good = RowHash::From(algorithm, ~uint64_t{0});
    const absl::Status keyed =
        MakeRowHash(algorithm, good.seed, good.key.empty() ? "hunter2" : "").status();
    EXPECT_THAT(keyed, FailsWith(kInvalid, "BAD_KEY"));
    EXPECT_THAT(keyed.ToString(), testing::Not(testing::HasSubstr("hunter2")));
    if (algorithm < HashAlgorithm::kMurmur3) continue;
    EXPECT_THAT(MakeRowHash(algorithm, good.seed + 1, good.key).status(),
                FailsWith(kInvalid, "BAD_SEED"));
  }
}

TEST(HashRulesTest, OperationsTellKeysApartWithoutHoldingThem) {
  const auto key_for = [](const std::string& key) {
    return RowHash{HashAlgorithm::kHmacSha256, 0, key}.Make()->key();
  };
  const std::string secret = "hunter2";
  EXPECT_EQ(key_for(secret), key_for(secret));
  EXPECT_NE(key_for(secret), key_for("hunter3"));
  for (const std::string& telling : {secret, RowHash{HashAlgorithm::kSha256}.OfRow(secret)}) {
    EXPECT_THAT(key_for(secret), testing::Not(testing::HasSubstr(telling)));
    EXPECT_THAT(key_for(secret), testing::Not(testing::HasSubstr(absl::BytesToHexString(telling))));
  }
}

}  // namespace
}  // namespace warpstring
