#pragma once

// Replacements in the form that both back ends read.

#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "kernels/core/device_stream.h"
#include "kernels/device/portable.h"
#include "kernels/hash/digests.h"
#include "kernels/replace/replace.h"
#include "kernels/search/matcher.h"

namespace warpstring {

// A place in a rewrite's text, where a group goes.
struct GroupReference {
  int32_t text_before;
  int32_t group;
};

// One replacement. A rewrite's text is without its escapes, and one with no references is kText.
struct Recipe {
  ReplacementKind kind;
  uint8_t hex_digits;
  uint16_t references;
  int32_t group;
  uint32_t text_begin;
  int32_t text_bytes;
  uint32_t first;  // The index of its first reference, or of its key.
};

// A view of a RecipeBook, on either back end.
struct Recipes {
  const Recipe* each;
  const GroupReference* references;
  const uint8_t* texts;
  const HmacKey* keys;
  bool one_for_all;

  WS_HOST_DEVICE const Recipe& For(uint32_t pattern) const {
    return each[one_for_all ? 0 : pattern];
  }
  WS_HOST_DEVICE const uint8_t* TextOf(const Recipe& recipe) const {
    return texts + recipe.text_begin;
  }

  // Calls visit(bytes, size) for each part of a rewrite that is not empty, while it returns true.
  // group_at(number) gives a GroupSpan of `row`.
  template <typename GroupAt, typename Visit>
  WS_HOST_DEVICE bool ForEachPart(const Recipe& recipe, const uint8_t* row, const GroupAt& group_at,
                                  const Visit& visit) const {
    const auto offer = [&](const uint8_t* bytes, int32_t size) {
      return size == 0 || visit(bytes, size);
    };
    int32_t done = 0;
    for (uint32_t i = 0; i < recipe.references; ++i) {
      const GroupReference reference = references[recipe.first + i];
      if (!offer(TextOf(recipe) + done, reference.text_before - done)) return false;
      done = reference.text_before;
      const GroupSpan group = group_at(reference.group);
      if (group.start == GroupSpan::kAbsent) continue;
      if (!offer(row + group.start, group.end - group.start)) return false;
    }
    return offer(TextOf(recipe) + done, recipe.text_bytes - done);
  }
};

WS_HOST_DEVICE uint8_t HexDigitOf(const uint8_t* digest, int32_t place) {
  const int value = digest[place / 2] >> (place % 2 == 0 ? 4 : 0) & 15;
  return value < 10 ? '0' + value : 'a' + value - 10;
}

// The highest group that a replacement names. It must have passed CheckReplacements.
int32_t HighestGroup(const Replacement& replacement);

// The replacements of one step, as one table. Immutable.
class RecipeBook {
 public:
  // They must have passed CheckReplacements.
  explicit RecipeBook(absl::Span<const Replacement> replacements);

  // Equal only for books that do the same.
  const std::string& Key() const { return key_; }

  bool Has(ReplacementKind kind) const { return (kinds_ >> static_cast<int>(kind) & 1) != 0; }

  // A small table is cheaper to upload with each batch than to keep on the device.
  bool small() const;
  const std::shared_ptr<const DeviceTable>& table() const { return table_; }

  // `words` is the table, or a copy of it.
  Recipes View(const uint32_t* words) const;

 private:
  std::shared_ptr<const DeviceTable> table_;
  // Where these start in the table, after the recipes.
  size_t references_ = 0;
  size_t texts_ = 0;
  size_t keys_ = 0;
  bool one_for_all_;
  uint32_t kinds_ = 0;
  std::string key_;
};

}  // namespace warpstring
