// Sets that outgrow the dense table: their sparse states, and their size.

#include <algorithm>
#include <numeric>

#include "kernels/search/literal_set.h"
#include "kernels/search/search.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/search_reference.h"
#include "tests/support/gpu.h"

namespace warpstring {
namespace {

constexpr MatchKind kBothDirections[] = {MatchKind::kLeftmostLongest, MatchKind::kOverlapping};
constexpr int64_t kOnlyRootDense = 0;

std::shared_ptr<const LiteralSet> CompileChecked(
    const TestRows& literals, MatchKind kind,
    int64_t dense_bytes = LiteralSet::kDefaultDenseBytes) {
  const std::vector<std::string_view> views(literals.begin(), literals.end());
  EXPECT_TRUE(CheckLiterals(views).ok());
  return std::make_shared<LiteralSet>(views, kind, dense_bytes);
}

class DictionaryTest : public BackendTest {
 protected:
  void ExpectReference(const std::shared_ptr<const LiteralSet>& set, MatchKind kind,
                       const TestRows& rows, const NaiveSearch& naive,
                       Report report = Report::kMatches) const {
    const RunResult result = RunOnce(MakePipeline({}, MakeLiteralSearch(set, report)), rows);
    EXPECT_TRUE(Gives(result, naive.Expected(kind, report)))
        << "kind " << static_cast<int>(kind) << ", report " << static_cast<int>(report);
    EXPECT_FALSE(result.fell_back);
  }
};
WS_ON_EVERY_BACKEND(DictionaryTest);

// Read either way, "x" is a sparse state. Each byte is its child in some set, and is tried in all.
TEST_P(DictionaryTest, EveryByteValueAsChildOfSparseState) {
  const std::string bytes = EveryByte();
  TestRows rows;
  for (const char byte : bytes) rows.push_back({'x', byte, 'x'});
  for (const bool all_classes : {false, true}) {
    for (const int children : {1, 2, 33, 65, 256}) {
      // Steps of 1 fill a mask, and steps of 37 spread the children over all of them.
      for (const int step : {1, 37}) {
        const int stride = ShortTests() ? std::max(children, 51) : children;
        for (int first = 0; first < 256 && (children > 1 || step == 1); first += stride) {
          SCOPED_TRACE(testing::Message() << children << " children from " << first << " by "
                                          << step << ", all classes " << all_classes);
          TestRows literals;
          for (int i = 0; i < children; ++i) literals.push_back(rows[(first + i) * step % 256]);
          if (all_classes) literals.push_back(bytes);
          const NaiveSearch naive(literals, rows);
          for (const MatchKind kind : kBothDirections) {
            ExpectReference(CompileChecked(literals, kind, kOnlyRootDense), kind, rows, naive);
          }
        }
      }
    }
  }
}

// The edge of the dense table falls on every state in turn, among branches, chains and leaves that
// have terminals of their own and inherited ones.
TEST_P(DictionaryTest, AnyNumberOfDenseStates) {
  Random random(21);
  TestRows literals(24);
  for (std::string& literal : literals) literal = random.Text(random.Between(1, 11), "abc");
  TestRows rows = {random.Text(300, "abc.")};
  for (const std::string& literal : literals)
    rows.push_back(literal + random.Text(3, "abc") + literal);
  const NaiveSearch naive(literals, rows);
  constexpr int64_t kRowBytes = 4 * sizeof(uint32_t);
  for (const MatchKind kind : kBothDirections) {
    for (int64_t dense_bytes = 0;; dense_bytes += kRowBytes) {
      SCOPED_TRACE(dense_bytes);
      const auto set = CompileChecked(literals, kind, dense_bytes);
      ExpectReference(set, kind, rows, naive);
      if (set->all_dense()) break;
    }
  }
}

// Literals are sorted eight bytes at a time, padded with zeros.
TEST_P(DictionaryTest, LiteralsThatDifferOnlyInTheirNumberOfZeroBytes) {
  TestRows literals;
  for (const int zeros : {17, 8, 0, 7, 16, 9, 15, 7, 1, 15}) {
    literals.push_back("a" + std::string(zeros, '\0'));
    literals.push_back(std::string(zeros, '\0') + "a");
  }
  const NaiveSearch naive(literals, literals);
  for (const MatchKind kind : kBothDirections) {
    ExpectReference(CompileChecked(literals, kind, kOnlyRootDense), kind, literals, naive);
  }
}

struct Million {
  static constexpr int64_t kLiteralBytes = 12;

  TestRows literals;
  TestRows rows;
  std::unique_ptr<NaiveSearch> naive;
  std::vector<std::shared_ptr<const LiteralSet>> sets;  // For kBothDirections.
};

// Random bytes, where a quarter of the literals are made from the start or the end of another.
Million MakeMillion() {
  Million million;
  Random random(22);
  TestRows& literals = million.literals;
  const auto any = [&] { return literals[random.Between(0, std::ssize(literals) - 1)]; };
  literals.reserve(kMaxLiterals);
  while (std::ssize(literals) < kMaxLiterals) {
    std::string literal = random.Text(random.Between(0, 1) == 0 ? 6 : Million::kLiteralBytes);
    if (literals.size() % 8 == 3) literal.replace(0, 5, any().substr(0, 5));
    if (literals.size() % 8 == 7) literal.replace(literal.size() - 6, 6, any().substr(0, 6));
    literals.push_back(std::move(literal));
  }
  million.rows = {literals.front(), literals.back()};
  for (int row = 0; row < 5'000; ++row) {
    million.rows.push_back(any().substr(0, 5) + any() + any().substr(1) + random.Text(3) + any());
  }
  million.naive = std::make_unique<NaiveSearch>(literals, million.rows);
  for (const MatchKind kind : kBothDirections)
    million.sets.push_back(CompileChecked(literals, kind));
  return million;
}

TEST_P(DictionaryTest, MillionLiterals) {
  static const Million million = MakeMillion();  // Once for all back ends.
  for (size_t i = 0; i < million.sets.size(); ++i) {
    EXPECT_FALSE(million.sets[i]->all_dense());
    EXPECT_LT(MemoryBytes(*million.sets[i]), 180 << 20);
    for (const Report report :
         {Report::kMatches, Report::kRows, Report::kRowPatterns, Report::kFirstPattern,
          Report::kRowCounts, Report::kPatternCounts}) {
      ExpectReference(million.sets[i], kBothDirections[i], million.rows, *million.naive, report);
    }
  }
}

// The largest set would take too long, so this scales up a hundredth of it, in the worst shape: all
// classes, a branch for each literal, and after that nothing shared.
TEST(DictionarySizeTest, LargestSetFitsOneGibibyte) {
  constexpr int64_t kScale = 100;
  constexpr int kBits = 14;
  Random random(23);
  TestRows literals(kMaxLiterals / kScale);
  for (size_t id = 0; id < literals.size(); ++id) {
    for (int bit = 0; bit < kBits; ++bit) literals[id] += (id >> bit & 1) != 0 ? 'a' : 'b';
    literals[id] += random.Text(kMaxLiteralSetBytes / kMaxLiterals + 1);
  }
  const auto set =
      CompileChecked(literals, MatchKind::kOverlapping, LiteralSet::kDefaultDenseBytes / kScale);
  EXPECT_LT(MemoryBytes(*set) * kScale, int64_t{1} << 30);
}

}  // namespace
}  // namespace warpstring
