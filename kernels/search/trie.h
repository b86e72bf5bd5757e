#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "kernels/device/portable.h"

namespace warpstring {

// The trie of some literals, held as its keys: the distinct literals, spelt in byte classes and
// sorted. A state is a run of keys with a common prefix, so it takes no memory of its own.
class Trie {
 public:
  Trie(absl::Span<const std::string_view> literals, bool reversed);

  // Classes rise with their bytes. Bytes that no literal holds share class 0.
  const ByteTable& classes() const { return classes_; }
  uint32_t class_count() const { return class_count_; }
  uint32_t key_count() const { return static_cast<uint32_t>(shared_.size()); }
  uint32_t max_length() const { return max_length_; }
  int64_t state_count() const { return state_count_; }

  const uint8_t* Key(uint32_t key) const { return text_.data() + starts_[key]; }
  uint32_t Length(uint32_t key) const { return starts_[key + 1] - starts_[key]; }
  // The length of the prefix that a key shares with the one before. The rest are its own states.
  uint32_t Shared(uint32_t key) const { return shared_[key]; }

  // A key's patterns are those of ids() from FirstId(key) up to FirstId(key + 1), ascending.
  const std::vector<uint32_t>& ids() const { return ids_; }
  uint32_t FirstId(uint32_t key) const { return first_ids_[key]; }

 private:
  void AssignClasses(absl::Span<const std::string_view> literals);

  ByteTable classes_ = {};
  uint32_t class_count_ = 0;
  uint32_t max_length_ = 0;
  int64_t state_count_ = 1;
  std::vector<uint8_t> text_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> shared_;
  std::vector<uint32_t> ids_;
  std::vector<uint32_t> first_ids_;
};

}  // namespace warpstring
