#include "kernels/regex/required_literals.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "kernels/regex/obstacles.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

constexpr int64_t kMaxClassRunes = 4;
constexpr size_t kMaxProduct = 64;
constexpr size_t kMaxClauseLiterals = 4096;

void SortUnique(Clause& literals) {
  std::ranges::sort(literals);
  literals.erase(std::ranges::unique(literals).begin(), literals.end());
}

size_t Shortest(const Clause& literals) {
  size_t shortest = kMaxRequiredBytes;
  for (const std::string& literal : literals) shortest = std::min(shortest, literal.size());
  return shortest;
}

// A byte more is worth about four times the literals.
int Worth(const Clause& clause) {
  return static_cast<int>(2 * Shortest(clause)) - static_cast<int>(std::bit_width(clause.size()));
}

// What is known of the texts that a node matches: either all of them, or some clauses.
struct Knowledge {
  std::optional<Clause> exact;
  std::vector<Clause> clauses;

  void Require(Clause clause) {
    for (std::string& literal : clause) literal.resize(std::min(literal.size(), kMaxRequiredBytes));
    std::ranges::sort(clause);
    Clause kept;
    for (std::string& literal : clause) {
      if (kept.empty() || !literal.starts_with(kept.back())) kept.push_back(std::move(literal));
    }
    if (kept.empty() || kept.size() > kMaxClauseLiterals || Shortest(kept) < 2) return;
    if (std::ranges::find(clauses, kept) != clauses.end()) return;
    const auto place = std::ranges::upper_bound(clauses, Worth(kept), std::greater(), Worth);
    clauses.insert(place, std::move(kept));
    clauses.resize(std::min(clauses.size(), kMaxClauses));
  }

  std::vector<Clause> TakeClauses() && {
    if (exact) Require(*std::move(exact));
    return std::move(clauses);
  }
};

class Analysis {
 public:
  explicit Analysis(const RegexSyntax& syntax) : syntax_(syntax) {}

  Knowledge Of(const RegexNode& node) const {
    switch (node.kind) {
      case RegexNode::kSequence:
        return OfSequence(node);
      case RegexNode::kChoice:
        return OfChoice(node);
      case RegexNode::kRepeat:
        return OfRepeat(node);
      case RegexNode::kRunes:
        return OfRunes(syntax_.classes[node.value]);
      case RegexNode::kCondition:
        return {.exact = Clause(1)};
      case RegexNode::kAnyByte:
        break;
    }
    return {};
  }

 private:
  Knowledge OfRunes(const RuneSet& runes) const {
    if (runes.size() == 0 || runes.size() > kMaxClassRunes) return {};
    Clause texts;
    for (const RuneRange range : runes.ranges()) {
      for (uint32_t rune = range.first; rune <= range.last; ++rune) {
        std::string& text = texts.emplace_back();
        syntax_.binary ? text.push_back(static_cast<char>(rune)) : AppendUtf8(text, rune);
        absl::AsciiStrToLower(&text);
      }
    }
    SortUnique(texts);
    return {.exact = std::move(texts)};
  }

  Knowledge OfRepeat(const RegexNode& node) const {
    Knowledge body = Of(node.children.front());
    if (node.max == 1 && body.exact) {
      if (node.min == 0) body.exact->emplace_back();
      return body;
    }
    if (node.min == 0) return {};
    return {.clauses = std::move(body).TakeClauses()};
  }

  Knowledge OfChoice(const RegexNode& node) const {
    std::vector<Knowledge> parts;
    parts.reserve(node.children.size());
    for (const RegexNode& child : node.children) parts.push_back(Of(child));
    const bool exact =
        std::ranges::all_of(parts, [](auto& part) { return part.exact.has_value(); });
    Clause any;
    for (Knowledge& part : parts) {
      const std::vector<Clause> own =
          exact ? std::vector<Clause>{*part.exact} : std::move(part).TakeClauses();
      if (own.empty() || any.size() > kMaxClauseLiterals) return {};
      any.insert(any.end(), own.front().begin(), own.front().end());
    }
    SortUnique(any);
    if (exact) return {.exact = std::move(any)};
    Knowledge whole;
    whole.Require(std::move(any));
    return whole;
  }

  // Neighbours that are known exactly join into a run of longer literals.
  Knowledge OfSequence(const RegexNode& node) const {
    Knowledge whole;
    Clause run(1);
    bool one_run = true;
    for (const RegexNode& child : node.children) {
      Knowledge part = Of(child);
      const size_t ends = part.exact ? part.exact->size() : 0;
      const bool joins = ends > 0 && Shortest(run) < kMaxRequiredBytes &&
                         (ends == 1 || run.size() == 1 || ends * run.size() <= kMaxProduct);
      if (joins) {
        Clause longer;
        for (const std::string& start : run) {
          for (const std::string& end : *part.exact) longer.push_back(start + end);
        }
        run = std::move(longer);
        continue;
      }
      one_run = false;
      whole.Require(std::exchange(run, part.exact.value_or(Clause(1))));
      for (Clause& clause : part.clauses) whole.Require(std::move(clause));
    }
    if (one_run) return {.exact = std::move(run)};
    whole.Require(std::move(run));
    return whole;
  }

  const RegexSyntax& syntax_;
};

}  // namespace

std::vector<Clause> RequiredLiterals(const RegexSyntax& syntax) {
  if (syntax.too_deep || MergesOddly(syntax)) return {};
  std::vector<Clause> clauses = Analysis(syntax).Of(syntax.root).TakeClauses();
  // Two bytes hit all over a text, which only pays where there is nothing better.
  while (clauses.size() > 1 && Shortest(clauses.back()) < 3) clauses.pop_back();
  return clauses;
}

}  // namespace warpstring
