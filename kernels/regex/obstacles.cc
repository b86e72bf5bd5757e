#include "kernels/regex/obstacles.h"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <set>
#include <utility>
#include <vector>

namespace warpstring {
namespace {

// What decides whether the order of a loop's paths is beyond doubt.
struct Shape {
  bool may_be_empty = false;
  bool empty_comes_last = true;  // Among its paths, and those of all its parts.
};

// Where a loop's body prefers to match nothing, RE2's answer depends on how it happened to simplify
// and lay out the program. Everywhere else it is simply the first path.
Shape CheckShape(const RegexNode& node, std::string_view& obstacle) {
  if (node.kind == RegexNode::kAnyByte) obstacle = "it has \\C, which splits characters";
  Shape shape = {.may_be_empty =
                     node.kind == RegexNode::kSequence || node.kind == RegexNode::kCondition};
  for (const RegexNode& child : node.children) {
    const Shape part = CheckShape(child, obstacle);
    shape.empty_comes_last &= part.empty_comes_last;
    if (node.kind == RegexNode::kSequence) {
      shape.may_be_empty &= part.may_be_empty;
    } else if (node.kind == RegexNode::kChoice) {
      shape.empty_comes_last &= !shape.may_be_empty;
      shape.may_be_empty |= part.may_be_empty;
    } else {
      if (node.max == RegexNode::kUnbounded && part.may_be_empty && !part.empty_comes_last) {
        obstacle = "it repeats without limit something that may prefer to match nothing";
      }
      shape.may_be_empty = part.may_be_empty || node.min == 0;
      shape.empty_comes_last &= node.greedy || node.min == node.max;
    }
  }
  return shape;
}

// RE2 takes the common start out of alternatives, and where single characters remain it merges
// them into one class. In two cases that class takes other text than its parts did.
class MergeCheck {
 public:
  explicit MergeCheck(const RegexSyntax& syntax) : syntax_(syntax) {}

  std::string_view Of(const RegexNode& node) {
    if (node.kind == RegexNode::kChoice) {
      tails_.clear();
      pairs_.clear();
      for (const RegexNode& child : node.children) AddTails(child, {});
      if (MayBecomeLoose()) return "its alternatives may add up to every character above U+007F";
      if (MayBeFolded())
        return "RE2 may take a class such as [Kk] among its alternatives for (?i)k";
    }
    for (const RegexNode& child : node.children) {
      if (const std::string_view obstacle = Of(child); !obstacle.empty()) return obstacle;
    }
    return {};
  }

 private:
  static constexpr size_t kMaxKnownClasses = 16;
  static constexpr int kMaxComparedTails = 1000;

  // The classes with which an alternative starts.
  struct Start {
    std::vector<uint32_t> classes;
    bool whole = true;  // Whether nothing else comes before its tail.

    void Append(const RegexNode& node) {
      if (node.kind == RegexNode::kSequence) {
        for (const RegexNode& child : node.children) Append(child);
        return;
      }
      whole = whole && node.kind == RegexNode::kRunes && classes.size() < kMaxKnownClasses;
      if (whole) classes.push_back(node.value);
    }

    bool MayEqual(const Start& other) const {
      const auto [mine, theirs] = std::ranges::mismatch(classes, other.classes);
      const bool i_end = mine == classes.end();
      const bool they_end = theirs == other.classes.end();
      return (i_end && (they_end || !whole)) || (they_end && !other.whole);
    }
  };

  // A class that ends an alternative.
  struct Tail {
    Start start;
    const RuneSet* runes;
  };

  // `(?:K|k)` has become `[Kk]` by the time that RE2 looks at the alternatives around it.
  const RuneSet* AsPair(const RegexNode& node) {
    if (node.kind != RegexNode::kChoice) return nullptr;
    RuneSet all;
    for (const RegexNode& child : node.children) {
      if (child.kind != RegexNode::kRunes || all.size() > 2) return nullptr;
      all = all | syntax_.classes[child.value];
    }
    return all.size() == 2 ? &pairs_.emplace_back(std::move(all)) : nullptr;
  }

  void AddTails(const RegexNode& node, Start start) {
    if (node.kind == RegexNode::kRunes) {
      tails_.push_back({std::move(start), &syntax_.classes[node.value]});
    } else if (const RuneSet* pair = AsPair(node)) {
      tails_.push_back({std::move(start), pair});
    } else if (node.kind == RegexNode::kChoice) {
      for (const RegexNode& child : node.children) AddTails(child, start);
    } else if (node.kind == RegexNode::kSequence && !node.children.empty()) {
      for (size_t i = 0; i + 1 < node.children.size(); ++i) start.Append(node.children[i]);
      AddTails(node.children.back(), std::move(start));
    }
  }

  // A class with all of U+0080 and above also takes overlong sequences: `[^é]|é`.
  bool MayBecomeLoose() const {
    constexpr RuneRange kWide = {0x80, kMaxRune};
    std::set<const RuneSet*> seen;
    std::vector<RuneRange> ranges;
    for (const Tail& tail : tails_) {
      const RuneSet& runes = *tail.runes;
      if (!seen.insert(tail.runes).second || runes.ContainsAll(kWide)) continue;
      ranges.insert(ranges.end(), runes.ranges().begin(), runes.ranges().end());
    }
    return RuneSet(std::move(ranges)).ContainsAll(kWide);
  }

  // RE2 keeps `[Kk]` as a `k` that ignores case, so `[Kk]|x` takes the Kelvin sign. Older versions
  // also lose the `A` of `a|[Aa]`.
  bool MayBeFolded() const {
    static const bool loses_capitals = !RE2::FullMatch("A", "a|[Aa]");
    int compared = 0;
    for (const Tail& tail : tails_) {
      if (tail.runes->size() != 2) continue;
      const uint32_t capital = tail.runes->ranges().front().first;
      const uint32_t small = capital | 0x20;
      if (capital < 'A' || capital > 'Z' || !tail.runes->Contains(small)) continue;
      const bool gains = !syntax_.binary && (capital == 'K' || capital == 'S');
      if (!gains && !loses_capitals) continue;
      const auto interferes = [&](const Tail& other) {
        return &other != &tail && other.start.MayEqual(tail.start) &&
               (gains || (other.runes->Contains(small) && !other.runes->Contains(capital)));
      };
      ++compared;
      if (compared > kMaxComparedTails || std::ranges::any_of(tails_, interferes)) return true;
    }
    return false;
  }

  const RegexSyntax& syntax_;
  std::vector<Tail> tails_;
  std::deque<RuneSet> pairs_;
};

}  // namespace

bool MergesOddly(const RegexSyntax& syntax) { return !MergeCheck(syntax).Of(syntax.root).empty(); }

std::string_view FindObstacle(const RegexSyntax& syntax) {
  if (syntax.too_deep) return "it is nested too deeply";
  std::string_view obstacle;
  CheckShape(syntax.root, obstacle);
  return obstacle.empty() ? MergeCheck(syntax).Of(syntax.root) : obstacle;
}

}  // namespace warpstring
