#include "kernels/core/output_area.h"

#include <algorithm>
#include <numeric>

#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

constexpr ColumnKind kLayout[] = {ColumnKind::kPlain, ColumnKind::kOffsets,
                                  ColumnKind::kRowNumbers};

// Rows as data and offsets, and the numbers of those that start with 'a'.
Columns Describe(const TestRows& rows) {
  Columns columns = RowsAsColumns(rows);
  Column& numbers = columns.emplace_back();
  for (uint32_t row = 0; row < rows.size(); ++row) {
    if (rows[row].starts_with('a')) AppendValue(numbers, row);
  }
  return columns;
}

absl::StatusOr<Columns> PutAll(const std::vector<TestRows>& pieces, const std::vector<int>& order,
                               int64_t misalignment, int64_t size) {
  std::vector<char> memory(misalignment + size);
  OutputArea area(absl::MakeSpan(memory).subspan(misalignment), kLayout, std::ssize(pieces));
  for (const int index : order) area.Put(index, std::ssize(pieces[index]), Describe(pieces[index]));
  const auto arrays = area.Finish();
  if (!arrays.ok()) return arrays.status();
  Columns columns;
  for (const absl::Span<char> array : *arrays) {
    EXPECT_TRUE(array.empty() || reinterpret_cast<uintptr_t>(array.data()) % 8 == 0);
    columns.emplace_back(array.begin(), array.end());
  }
  return columns;
}

TEST(OutputAreaTest, NeedsExactlyWhatItSaysInAnyOrderAndProportion) {
  Random random(5);
  std::mt19937 shuffler(5);
  for (int round = 0; round < 300; ++round) {
    std::vector<TestRows> pieces(random.Between(1, 6));
    TestRows all;
    for (TestRows& rows : pieces) {
      rows = random.Rows(random.Between(0, 200), random.Between(0, 1) == 0 ? "ab" : "b");
      all.insert(all.end(), rows.begin(), rows.end());
    }
    std::vector<int> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, shuffler);
    const int64_t misalignment = random.Between(0, 7);

    const absl::Status none = PutAll(pieces, order, misalignment, 0).status();
    ASSERT_THAT(none, FailsWith(absl::StatusCode::kResourceExhausted, "OUTPUT_TOO_SMALL"));
    const int64_t needed = *ContextOf(none).needed;
    EXPECT_LE(needed, BytesOf(Describe(all)) + 21);
    EXPECT_EQ(ContextOf(PutAll(pieces, order, misalignment, needed - 1).status()).needed, needed);
    for (const int64_t size : {needed, needed + 9, 4 * needed}) {
      EXPECT_EQ(PutAll(pieces, order, misalignment, size).value(), Describe(all)) << round;
    }
  }
}

TEST(OutputAreaTest, PieceThatGrowsOnItsSecondRunFailsTheRequest) {
  std::vector<char> memory(64);
  OutputArea area(absl::MakeSpan(memory), kLayout, 1);
  EXPECT_TRUE(area.Claim(0, {{1, 0}, {4, 1}, {0, 1}}).has_value());
  area.Put(0, 1, Describe({std::string(100, 'b')}));
  EXPECT_THAT(area.Finish().status(),
              FailsWith(absl::StatusCode::kInvalidArgument, "INPUT_CHANGED"));
}

}  // namespace
}  // namespace warpstring
