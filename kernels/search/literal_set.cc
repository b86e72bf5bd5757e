#include "kernels/search/literal_set.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "kernels/search/case_fold.h"
#include "kernels/search/link_states.h"
#include "kernels/search/trie.h"
#include "kernels/search/whole_word.h"
#include "kernels/unicode/utf8.h"

namespace warpstring {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;

uint64_t NextSerial() {
  static std::atomic<uint64_t> serial = 0;
  return ++serial;
}

// A scan jumps all over the table, and with small pages most steps would miss the TLB. This is only
// advice, so a refusal does not matter.
void AskForHugePages([[maybe_unused]] DeviceTable& table) {
#ifdef MADV_HUGEPAGE
  void* begin = table.data();
  size_t bytes = table.capacity() * sizeof(uint32_t);
  if (std::align(kHugePageBytes, kHugePageBytes, begin, bytes) != nullptr) {
    madvise(begin, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
#endif
}

bool IsUtf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto size = static_cast<int32_t>(text.size());
  for (int32_t at = 0; at < size;) {
    const Utf8Sequence sequence = DecodeUtf8(bytes + at, size - at);
    if (!sequence.valid()) return false;
    at += sequence.bytes;
  }
  return true;
}

// The results lie in `text`.
std::vector<std::string_view> FoldLiterals(absl::Span<const std::string_view> literals,
                                           bool beyond_ascii, std::string& text) {
  std::vector<int32_t> offsets = {0};
  for (const std::string_view literal : literals) {
    text += literal;
    offsets.push_back(static_cast<int32_t>(text.size()));
  }
  if (beyond_ascii) FoldInPlace(reinterpret_cast<uint8_t*>(text.data()), absl::MakeSpan(offsets));
  absl::AsciiStrToLower(&text);
  std::vector<std::string_view> folded(literals.size());
  for (size_t id = 0; id < folded.size(); ++id) {
    folded[id] = {text.data() + offsets[id], static_cast<size_t>(offsets[id + 1] - offsets[id])};
  }
  return folded;
}

}  // namespace

LiteralSet::LiteralSet(absl::Span<const std::string_view> literals, const LiteralOptions& options,
                       int64_t max_dense_bytes)
    : backwards_(options.kind != MatchKind::kOverlapping),
      folds_rows_(options.ignore_case && !options.binary),
      whole_word_(options.whole_word),
      pattern_count_(static_cast<int32_t>(literals.size())),
      serial_(NextSerial()) {
  std::string folded_text;
  std::vector<std::string_view> folded;
  if (options.ignore_case) literals = folded = FoldLiterals(literals, folds_rows_, folded_text);
  const Trie trie(literals, backwards_);
  const int64_t states = trie.state_count();
  classes_ = trie.classes();
  if (options.ignore_case) std::copy_n(classes_.values + 'a', 26, classes_.values + 'A');
  max_length_ = static_cast<int32_t>(trie.max_length());
  stride_ = (trie.class_count() + 1) / 2 * 2;
  dense_states_ = std::clamp<int64_t>(max_dense_bytes / (int64_t{stride_} * 4), 1, states);
  all_dense_ = dense_states_ == states;

  int64_t words = 0;
  const auto place_after = [&](int64_t bytes) { return words += DivideUp<int64_t>(bytes, 32) * 8; };
  const int64_t dense_bytes = int64_t{dense_states_} * stride_ * 4;
  layout_.ids = place_after(trie.key_count() * int64_t{sizeof(Terminal)});
  layout_.lengths = place_after(std::ssize(literals) * 4);
  layout_.dense_terminals = place_after(std::ssize(literals) * 4);
  layout_.dense = place_after(int64_t{dense_states_} * 4);
  // The first rows are the hottest, and the table's start lies before its first huge page.
  if (dense_bytes >= kHugePageBytes) layout_.dense = words = std::max(words, kHugePageBytes / 4);
  layout_.sparse = place_after(dense_bytes);
  layout_.branches = place_after((states - dense_states_) * int64_t{sizeof(SparseState)});

  auto table = std::make_shared<DeviceTable>();
  table->reserve(words + (all_dense_ ? 0 : MaxBranchWords(trie)));
  AskForHugePages(*table);
  table->resize(words);
  std::ranges::copy(trie.ids(), table->begin() + layout_.ids);
  std::ranges::transform(literals, table->begin() + layout_.lengths,
                         [](std::string_view literal) { return literal.size(); });
  const uint32_t* word_table = whole_word_ ? WordTable()->data() : nullptr;
  const auto stays = [&](uint32_t id, uint32_t length) {
    if (!whole_word_) return true;
    const WordEdges edges = {word_table, reinterpret_cast<const uint8_t*>(literals[id].data()),
                             static_cast<int32_t>(literals[id].size())};
    return !edges.WordBeyond(backwards_ ? 0 : edges.size - 1, length, backwards_);
  };
  LinkStates(trie, options.kind, stays, View(table->data()), *table);
  table_ = std::move(table);
}

Automaton LiteralSet::View(const uint32_t* table) const {
  return {.dense = table + layout_.dense,
          .sparse = reinterpret_cast<const SparseState*>(table + layout_.sparse),
          .branches = table + layout_.branches,
          .dense_terminals = table + layout_.dense_terminals,
          .terminals = reinterpret_cast<const Terminal*>(table),
          .ids = table + layout_.ids,
          .lengths = table + layout_.lengths,
          .stride = stride_,
          .dense_states = dense_states_,
          .backwards = backwards_};
}

absl::Status CheckLiterals(absl::Span<const std::string_view> literals) {
  if (std::ssize(literals) > kMaxLiterals) {
    return LimitExceeded(
        absl::StrCat("the set has ", literals.size(), " literals, over the limit of ",
                     kMaxLiterals),
        {.reason = "TOO_MANY_PATTERNS", .field = "patterns", .needed = std::ssize(literals)});
  }
  int64_t total = 0;
  for (int64_t id = 0; id < std::ssize(literals); ++id) {
    const int64_t size = std::ssize(literals[id]);
    if (size == 0) {
      return InvalidArgument("a literal is empty",
                             {.reason = "EMPTY_PATTERN", .field = "patterns", .index = id});
    }
    if (size > kMaxLiteralBytes) {
      return LimitExceeded(
          absl::StrCat("a literal has ", size, " bytes, over the limit of ", kMaxLiteralBytes),
          {.reason = "PATTERN_TOO_LARGE", .field = "patterns", .index = id, .needed = size});
    }
    total += size;
  }
  if (total > kMaxLiteralSetBytes) {
    return LimitExceeded(absl::StrCat("the literals have ", total,
                                      " bytes in all, over the limit of ", kMaxLiteralSetBytes),
                         {.reason = "PATTERN_SET_TOO_LARGE", .field = "patterns", .needed = total});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const LiteralSet>> CompileLiterals(
    absl::Span<const std::string_view> literals, MatchKind kind) {
  return CompileLiterals(literals, LiteralOptions{.kind = kind});
}

absl::StatusOr<std::shared_ptr<const LiteralSet>> CompileLiterals(
    absl::Span<const std::string_view> literals, const LiteralOptions& options) {
  WS_RETURN_IF_ERROR(CheckLiterals(literals));
  // A part of a character could otherwise match within a folded one, which has no place in the row.
  if (options.ignore_case && !options.binary) {
    if (const auto* bad = std::ranges::find_if_not(literals, IsUtf8); bad != literals.end()) {
      return InvalidArgument(
          "a literal is not UTF-8, which ignore_case needs; send it in binary_literals",
          {.reason = "INVALID_UTF8", .field = "patterns", .index = bad - literals.begin()});
    }
  }
  return std::make_shared<LiteralSet>(literals, options);
}

int64_t MemoryBytes(const LiteralSet& set) {
  return static_cast<int64_t>(sizeof(set) + set.table()->size() * sizeof(uint32_t));
}

}  // namespace warpstring
