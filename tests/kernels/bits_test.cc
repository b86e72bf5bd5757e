#include "kernels/bits/bits.h"

#include <limits>

#include "kernels/transform/transform.h"
#include "tests/kernels/harness.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_data.h"

namespace warpstring {
namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

using BitsTest = BackendTest;
WS_ON_EVERY_BACKEND(BitsTest);

OperationPtr Only(const StepPtr& step) { return MakePipeline({step}, MakeRowsOutput()); }

// The reference: source(bit, size) names the input bit for each output bit. Outside means zero.
template <typename Source>
Columns BitByBit(TestRows rows, Source source) {
  for (std::string& row : rows) {
    const std::string in = row;
    const __int128_t size = std::ssize(in) * 8;
    row.assign(in.size(), 0);
    for (int64_t bit = 0; bit < size; ++bit) {
      const __int128_t from = source(__int128_t{bit}, size);
      if (from < 0 || from >= size || (in[from / 8] & (0x80 >> from % 8)) == 0) continue;
      row[bit / 8] = static_cast<char>(row[bit / 8] | 0x80 >> bit % 8);
    }
  }
  return RowsAsColumns(rows);
}

Columns Shifted(const TestRows& rows, int64_t delta) {
  return BitByBit(rows, [=](auto bit, auto /*size*/) { return bit - delta; });
}

Columns Rotated(const TestRows& rows, int64_t delta) {
  return BitByBit(rows, [=](auto bit, auto size) { return ((bit - delta) % size + size) % size; });
}

Columns Moved(const TestRows& rows, int64_t start, int64_t count, int64_t delta) {
  return BitByBit(rows, [=](auto bit, auto /*size*/) {
    return bit - delta >= start && bit - delta < start + count ? bit - delta : bit;
  });
}

TEST_P(BitsTest, NamedCases) {
  const struct {
    const char* name;
    StepPtr step;
    const char* row;
    const char* expected;
  } cases[] = {
      {"ShiftTowardsEnd", MakeShiftBits(4), "abcd", "0abc"},
      {"ShiftTowardsStart", MakeShiftBits(-1), "8180", "0300"},
      {"ShiftByWholeRow", MakeShiftBits(16), "ffff", "0000"},
      {"RotateTowardsEnd", MakeRotateBits(4), "abcd", "dabc"},
      {"RotateMoreThanOnce", MakeRotateBits(-36), "abcd", "bcda"},
      {"RotateEmptyRow", MakeRotateBits(3), "", ""},
      {"MoveKeepsItsSource", MakeMoveBits(8, 3, -3).value(), "00ff", "07ff"},
      {"MoveNothingAtTheEnd", MakeMoveBits(16, 0, 0).value(), "abcd", "abcd"},
  };
  for (const auto& [name, step, row, expected] : cases) {
    SCOPED_TRACE(name);
    ExpectAlways(Only(step), TestRows(3, FromHex(row)),
                 RowsAsColumns(TestRows(3, FromHex(expected))));
    ExpectAlways(Only(step), {}, RowsAsColumns({}));
  }
}

TEST_P(BitsTest, ShiftsAndRotatesByEveryDistance) {
  Random random(4);
  TestRows rows;
  for (int size = 0; size <= 35; ++size) rows.push_back(random.Text(size));
  std::vector<int64_t> deltas = {kMin, kMin + 1, kMax, int64_t{1} << 32, -(int64_t{1} << 35) - 3};
  for (int64_t delta = -290; delta <= 290; delta += ShortTests() ? 9 : 1) deltas.push_back(delta);
  for (const int64_t delta : deltas) {
    ASSERT_TRUE(Gives(RunOnce(Only(MakeShiftBits(delta)), rows), Shifted(rows, delta))) << delta;
    ASSERT_TRUE(Gives(RunOnce(Only(MakeRotateBits(delta)), rows), Rotated(rows, delta))) << delta;
  }
}

TEST_P(BitsTest, OverlappingMovesInBothDirectionsAtEveryAlignment) {
  Random random(5);
  TestRows rows(16);  // An odd size, so the rows start at every place in a vector.
  for (std::string& row : rows) row = random.Text(23);
  for (int64_t start = 17; start < 25; start += ShortTests() ? 3 : 1) {
    for (int64_t delta = -17; delta <= 17; delta += ShortTests() ? 5 : 1) {
      for (const int64_t count : {1, 7, 8, 18, 35, 143}) {
        ASSERT_TRUE(Gives(RunOnce(Only(MakeMoveBits(start, count, delta).value()), rows),
                          Moved(rows, start, count, delta)))
            << start << " " << count << " " << delta;
      }
    }
  }
}

TEST_P(BitsTest, RandomRowsAgreeWithReference) {
  Random random(6);
  for (int round = 0; round < 24; ++round) {
    TestRows rows = random.Rows(round < 21 ? 2'000 : 90'000);
    const int64_t reach = int64_t{4} << round % 14;
    const int64_t delta = random.Between(-reach, reach);
    ExpectAlways(Only(MakeShiftBits(delta)), rows, Shifted(rows, delta));
    ExpectAlways(Only(MakeRotateBits(delta)), rows, Rotated(rows, delta));

    const int64_t least = random.Between(1, 60);
    rows.resize(std::min<size_t>(rows.size(), 2'000));
    for (std::string& row : rows) row.insert(0, random.Text(least, "\x01\x7f\x80\xe5"));
    const int64_t count = random.Between(0, least * 8);
    const int64_t start = random.Between(0, least * 8 - count);
    const int64_t by = random.Between(0, least * 8 - count) - start;
    ExpectAlways(Only(MakeMoveBits(start, count, by).value()), rows, Moved(rows, start, count, by));
  }
}

TEST_P(BitsTest, ShortRowFailsOnlyItsOwnRequest) {
  const TestRows good = {FromHex("00ff")};
  const auto results =
      RunTogether(Only(MakeMoveBits(5, 3, 1).value()), {good, {"ab", "a", ""}, good, {""}});
  EXPECT_TRUE(Gives(results[0], Moved(good, 5, 3, 1)));
  EXPECT_THAT(results[1].status, FailsWith(absl::StatusCode::kOutOfRange, "BITS_OUT_OF_RANGE"));
  EXPECT_EQ(ContextOf(results[1].status).row, 1);
  EXPECT_TRUE(Gives(results[2], Moved(good, 5, 3, 1)));
  EXPECT_EQ(ContextOf(results[3].status).row, 0);
}

TEST(BitsRulesTest, RefusesRangesThatNoRowHolds) {
  EXPECT_THAT(MakeMoveBits(0, -1, 0).status(),
              FailsWith(absl::StatusCode::kInvalidArgument, "NEGATIVE_SIZE"));
  const int64_t ranges[][3] = {{-1, 1, 1},   {3, 1, -4},   {kMax, 1, 0},
                               {0, kMax, 0}, {1, 1, kMax}, {1, 1, kMin}};
  for (const auto& [start, count, delta] : ranges) {
    EXPECT_THAT(MakeMoveBits(start, count, delta).status(),
                FailsWith(absl::StatusCode::kOutOfRange, "BITS_OUT_OF_RANGE"));
  }
}

}  // namespace
}  // namespace warpstring
