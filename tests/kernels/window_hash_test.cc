#include "kernels/hash/hash.h"
#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using WindowHashTest = BackendTest;
WS_ON_EVERY_BACKEND(WindowHashTest);

struct Polynomial {
  int32_t window;
  uint64_t base = kDefaultPolynomialBase;
  uint64_t modulus = kDefaultPolynomialModulus;

  OperationPtr Make(const std::vector<StepPtr>& steps = {}) const {
    return MakePipeline(steps, MakePolynomialWindows(window, base, modulus).value());
  }

  // Each window from scratch, in 128 bits.
  Columns Reference(const TestRows& rows) const {
    std::vector<uint32_t> offsets = {0};
    std::vector<uint32_t> positions;
    std::vector<uint64_t> values;
    for (const std::string& row : rows) {
      for (size_t start = 0; start + window <= row.size(); ++start) {
        __uint128_t value = 0;
        for (int32_t i = 0; i < window; ++i) {
          value = (value * base + static_cast<uint8_t>(row[start + i])) % modulus;
        }
        positions.push_back(start);
        values.push_back(static_cast<uint64_t>(value));
      }
      offsets.push_back(values.size());
    }
    return {ColumnOf(offsets), ColumnOf(positions), ColumnOf(values)};
  }
};

TEST_P(WindowHashTest, FirstAndLastWindowOfEachRowAndNoneAcross) {
  ExpectAlways(Polynomial{2}.Make(), {"abc", "d", "", "\xff\x80"},
               {ColumnOf<uint32_t>({0, 2, 2, 2, 3}), ColumnOf<uint32_t>({0, 1, 0}),
                ColumnOf<uint64_t>({97 * 257 + 98, 98 * 257 + 99, 255 * 257 + 128})});
}

TEST_P(WindowHashTest, NoWindows) {
  ExpectAlways(Polynomial{1}.Make(), {}, {ColumnOf<uint32_t>({0}), "", ""});
  ExpectAlways(Polynomial{1}.Make(), TestRows(2), {ColumnOf<uint32_t>({0, 0, 0}), "", ""});
  ExpectAlways(Polynomial{0x7fffffff}.Make(), {std::string(300, 'a')},
               {ColumnOf<uint32_t>({0, 0}), "", ""});
}

TEST_P(WindowHashTest, ProductsThatOverflow64Bits) {
  constexpr uint64_t kTop = uint64_t{1} << 63;
  Random random(9);
  TestRows rows = random.Rows(600);
  rows.emplace_back(100, '\xff');
  for (const uint64_t modulus :
       {uint64_t{2}, uint64_t{3}, uint64_t{255}, uint64_t{256}, uint64_t{1'000'000'007},
        uint64_t{1} << 32, kDefaultPolynomialModulus, kTop - 25, kTop - 1, kTop}) {
    for (const uint64_t base : {uint64_t{1}, modulus - 1, modulus, ~uint64_t{0}, random.Bits()}) {
      const Polynomial polynomial = {static_cast<int32_t>(random.Between(1, 90)), base, modulus};
      EXPECT_TRUE(Gives(RunOnce(polynomial.Make(), rows), polynomial.Reference(rows)))
          << polynomial.window << " " << base << " " << modulus;
    }
  }
}

TEST_P(WindowHashTest, RandomRowsAgreeWithReference) {
  Random random(10);
  for (const int32_t window : {1, 2, 3, 15, 16, 17, 63, 64, 65}) {
    const TestRows rows = random.Rows(window == 3 ? 100'000 : 4'000);
    ExpectAlways(Polynomial{window}.Make(), rows, Polynomial{window}.Reference(rows));
  }
}

TEST_P(WindowHashTest, WideWindows) {
  Random random(11);
  for (const int32_t window : {1023, 1024, 16'384, 300'001}) {
    const TestRows rows = {"abc", random.Text(window + 20), random.Text(window - 1),
                           random.Text(window)};
    const Polynomial polynomial = {window, random.Bits()};
    EXPECT_TRUE(Gives(RunOnce(polynomial.Make(), rows), polynomial.Reference(rows))) << window;
  }
}

TEST_P(WindowHashTest, FailedAndOversizedNeighboursChangeNothing) {
  const Polynomial polynomial = {1};
  const auto results = RunTogether(polynomial.Make({MakeHexDecode(false)}),
                                   {{"616263"}, {"61"}, {"61xx"}, {"6263"}}, 28);
  EXPECT_THAT(results[0].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[1], polynomial.Reference({"a"})));
  EXPECT_THAT(results[2].status, FailsWith(absl::StatusCode::kInvalidArgument, "BAD_ENCODING"));
  EXPECT_TRUE(Gives(results[3], polynomial.Reference({"bc"})));
}

TEST(WindowHashRulesTest, RefusesBadParameters) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_THAT(MakePolynomialWindows(0, 2, 5).status(), FailsWith(kInvalid, "BAD_WINDOW"));
  EXPECT_THAT(MakePolynomialWindows(1, 2, 1).status(), FailsWith(kInvalid, "BAD_MODULUS"));
  EXPECT_THAT(MakePolynomialWindows(1, 2, (uint64_t{1} << 63) + 1).status(),
              FailsWith(kInvalid, "BAD_MODULUS"));
}

}  // namespace
}  // namespace warpstring
