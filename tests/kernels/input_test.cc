#include "kernels/core/input.h"

#include "tests/kernels/harness.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

TestRows RowsOf(const Input& input) {
  TestRows rows;
  input.ForEachRow([&](std::string_view row) { rows.emplace_back(row); });
  return rows;
}

TEST(InputTest, LinesEndInLfOrCrlf) {
  const std::pair<const char*, TestRows> cases[] = {{"", {}},
                                                    {"\n", {""}},
                                                    {"a", {"a"}},
                                                    {"a\r\n\r\nb\n", {"a", "", "b"}},
                                                    {"a\rb\r\r\nc\r", {"a\rb\r", "c\r"}}};
  for (const auto& [text, rows] : cases) {
    EXPECT_EQ(RowsOf(Input::FromLines(text)), rows);
    EXPECT_EQ(Input::FromLines(text).CountRows(), std::ssize(rows));
  }
}

TEST(InputTest, RefusesBadOffsets) {
  const std::vector<int32_t> cases[] = {{}, {-1, 2}, {4}, {0, 4}, {0, 2, 1, 3}, {0, -2147483647}};
  for (const auto& offsets : cases) {
    EXPECT_THAT(Input::FromOffsets("abc", ColumnOf(offsets)).status(),
                FailsWith(kInvalid, "BAD_OFFSETS"));
  }
  EXPECT_THAT(Input::FromOffsets("abc", "12345").status(), FailsWith(kInvalid, "BAD_OFFSETS"));
  EXPECT_EQ(ContextOf(Input::FromOffsets("abc", ColumnOf<int32_t>({0, 2, 1})).status()).row, 1);
}

TEST(InputTest, RowBytesMustDivideTheData) {
  for (const int32_t row_bytes : {-3, 0, 2, 4}) {
    EXPECT_THAT(Input::FromFixed("abc", row_bytes).status(), FailsWith(kInvalid, "BAD_ROW_BYTES"));
  }
  EXPECT_EQ(Input::FromFixed("", 5).value().CountRows(), 0);
}

TEST(InputTest, CutKeepsEveryRowWithinTheWeight) {
  Random random(18);
  for (int round = 0; round < 200; ++round) {
    const TestRows rows = round % 5 == 0 ? TestRows(round, "abc") : random.Rows(300, "ab\r");
    const int64_t weight = random.Between(1, 120);
    for (const auto& form : InEveryForm(rows)) {
      TestRows joined;
      const std::vector<Input> parts = form->input.Cut(weight);
      ASSERT_FALSE(parts.empty());
      EXPECT_LE(std::ssize(parts), 2 * form->input.weight() / weight + 1);
      for (const Input& part : parts) {
        EXPECT_TRUE(part.weight() <= weight || part.CountRows() == 1) << form->name;
        std::ranges::copy(RowsOf(part), std::back_inserter(joined));
      }
      ASSERT_EQ(joined, rows) << form->name;
    }
  }
}

TEST(InputTest, RowLimitNamesTheFirstLongRow) {
  Random random(19);
  for (int round = 0; round < 300; ++round) {
    const TestRows rows = random.Rows(100, "ab\r");
    const int64_t limit = random.Between(1, 20);
    const auto found =
        std::ranges::find_if(rows, [&](const auto& row) { return std::ssize(row) > limit; });
    for (const auto& form : InEveryForm(rows)) {
      const absl::Status status = form->input.CheckRowBytes(limit);
      ASSERT_EQ(status.ok(), found == rows.end()) << form->name;
      if (status.ok()) continue;
      EXPECT_THAT(status, FailsWith(absl::StatusCode::kResourceExhausted, "ROW_TOO_LARGE"));
      EXPECT_EQ(ContextOf(status).row, found - rows.begin());
      EXPECT_EQ(ContextOf(status).needed, std::ssize(*found));
    }
  }
}

}  // namespace
}  // namespace warpstring
