#include "kernels/replace/recipes.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// Larger tables share launches only within their request. A quick hash would not do in their place:
// a client could make one collide, and have its replacements used on another's rows.
constexpr size_t kMaxKeyWords = 1024;

// Calls on_text(part) and on_group(number) in order. False at a bad escape.
template <typename OnText, typename OnGroup>
bool ReadRewrite(std::string_view rewrite, const OnText& on_text, const OnGroup& on_group) {
  for (size_t at = rewrite.find('\\'); at != std::string_view::npos; at = rewrite.find('\\')) {
    const char next = at + 1 < rewrite.size() ? rewrite[at + 1] : '\0';
    if (next != '\\' && !absl::ascii_isdigit(next)) return false;
    on_text(rewrite.substr(0, next == '\\' ? at + 1 : at));
    if (next != '\\') on_group(next - '0');
    rewrite.remove_prefix(at + 2);
  }
  on_text(rewrite);
  return true;
}

void SkipRewriteText(std::string_view /*text*/) {}

absl::Status CheckReplacement(const Replacement& replacement, int64_t index) {
  const auto about = [index](const char* reason) {
    return ErrorContext{.reason = reason, .field = "replace.replacements", .index = index};
  };
  if (replacement.group < 0) {
    return InvalidArgument(absl::StrCat("the group is ", replacement.group,
                                        "; groups count from 1, and 0 is the match"),
                           about("NO_SUCH_GROUP"));
  }
  if (replacement.kind == ReplacementKind::kRewrite) {
    int64_t references = 0;
    if (!ReadRewrite(replacement.bytes, SkipRewriteText, [&](int32_t) { ++references; })) {
      return InvalidArgument(
          R"(a backslash in a rewrite must come before a digit, or be doubled as \\)",
          about("BAD_REWRITE"));
    }
    if (references > kMaxRewriteReferences) {
      ErrorContext context = about("TOO_MANY_REFERENCES");
      context.needed = references;
      return LimitExceeded(absl::StrCat("the rewrite names groups ", references,
                                        " times, over the limit of ", kMaxRewriteReferences),
                           context);
    }
  }
  if (replacement.kind != ReplacementKind::kPseudonym) return absl::OkStatus();
  if (replacement.key.empty()) return InvalidArgument("a pseudonym needs a key", about("BAD_KEY"));
  if (replacement.hex_digits < 1 || replacement.hex_digits > kMaxPseudonymDigits) {
    return InvalidArgument(absl::StrCat("hex_digits must be from 1 to ", kMaxPseudonymDigits,
                                        ", not ", replacement.hex_digits),
                           about("BAD_HEX_DIGITS"));
  }
  return absl::OkStatus();
}

// The sections of a table, as they grow.
struct RecipeSections {
  void Add(const Replacement& replacement) {
    Recipe recipe = {.kind = replacement.kind,
                     .group = replacement.group,
                     .text_begin = static_cast<uint32_t>(texts.size())};
    const auto text_bytes = [&] { return static_cast<int32_t>(texts.size() - recipe.text_begin); };
    if (replacement.kind == ReplacementKind::kRewrite) {
      recipe.first = references.size();
      ReadRewrite(
          replacement.bytes, [&](std::string_view part) { texts += part; },
          [&](int32_t group) { references.push_back({text_bytes(), group}); });
      recipe.references = references.size() - recipe.first;
      if (recipe.references == 0) recipe.kind = ReplacementKind::kText;
    } else {
      texts += replacement.bytes;
    }
    if (replacement.kind == ReplacementKind::kPseudonym) {
      if (replacement.key != last_key) keys.push_back(MakeHmacKey(replacement.key));
      last_key = replacement.key;
      recipe.first = keys.size() - 1;
      recipe.hex_digits = replacement.hex_digits;
    }
    recipe.text_bytes = text_bytes();
    recipes.push_back(recipe);
  }

  std::vector<Recipe> recipes;
  std::vector<GroupReference> references;
  std::string texts;
  std::vector<HmacKey> keys;
  std::string_view last_key;  // A set's pseudonyms usually share one.
};

template <typename Section>
size_t SectionWords(const Section& section) {
  return DivideUp(section.size() * sizeof(section[0]), sizeof(uint32_t));
}

template <typename Section>
void CopySection(const Section& section, uint32_t* words) {
  // Padding would make equal books differ.
  static_assert(std::has_unique_object_representations_v<typename Section::value_type>);
  if (!section.empty()) std::memcpy(words, section.data(), section.size() * sizeof(section[0]));
}

}  // namespace

absl::Status CheckReplacements(absl::Span<const Replacement> replacements) {
  for (int64_t index = 0; index < std::ssize(replacements); ++index) {
    WS_RETURN_IF_ERROR(CheckReplacement(replacements[index], index));
  }
  return absl::OkStatus();
}

int32_t HighestGroup(const Replacement& replacement) {
  int32_t highest = replacement.group;
  if (replacement.kind == ReplacementKind::kRewrite) {
    ReadRewrite(replacement.bytes, SkipRewriteText,
                [&](int32_t group) { highest = std::max(highest, group); });
  }
  return highest;
}

RecipeBook::RecipeBook(absl::Span<const Replacement> replacements)
    : one_for_all_(replacements.size() == 1) {
  RecipeSections sections;
  sections.recipes.reserve(replacements.size());
  for (const Replacement& replacement : replacements) {
    sections.Add(replacement);
    kinds_ |= 1U << static_cast<int>(sections.recipes.back().kind);
  }
  references_ = SectionWords(sections.recipes);
  texts_ = references_ + SectionWords(sections.references);
  keys_ = texts_ + SectionWords(sections.texts);
  auto table = std::make_shared<DeviceTable>(keys_ + SectionWords(sections.keys));
  CopySection(sections.recipes, table->data());
  CopySection(sections.references, table->data() + references_);
  CopySection(sections.texts, table->data() + texts_);
  CopySection(sections.keys, table->data() + keys_);
  table_ = std::move(table);

  if (!small()) {
    static std::atomic<uint64_t> last_serial = 0;
    key_ = absl::StrCat("#", ++last_serial);
    return;
  }
  key_ = absl::StrCat(references_, " ", texts_, " ", keys_, " ");
  key_.append(reinterpret_cast<const char*>(table_->data()), keys_ * sizeof(uint32_t));
  for (const HmacKey& key : sections.keys) key_ += FingerprintOf(key);
}

bool RecipeBook::small() const { return table_->size() <= kMaxKeyWords; }

Recipes RecipeBook::View(const uint32_t* words) const {
  return {.each = reinterpret_cast<const Recipe*>(words),
          .references = reinterpret_cast<const GroupReference*>(words + references_),
          .texts = reinterpret_cast<const uint8_t*>(words + texts_),
          .keys = reinterpret_cast<const HmacKey*>(words + keys_),
          .one_for_all = one_for_all_};
}

}  // namespace warpstring
