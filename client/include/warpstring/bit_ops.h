#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "warpstring/v1/edit_bits.pb.h"

namespace warpstring {

// The ops of one message to a BitBuffer, in order. Bit 0 is the top bit of byte 0, in the buffer
// and in `data`.
class BitOps {
 public:
  // As memmove, to start + delta.
  BitOps& Move(int64_t start, int64_t count, int64_t delta);
  BitOps& Write(int64_t start, int64_t count, std::string_view data);
  BitOps& Fill(int64_t start, int64_t count, bool value);
  BitOps& Insert(int64_t start, int64_t count, std::string_view data);
  BitOps& Erase(int64_t start, int64_t count);
  // Its result has data.
  BitOps& Read(int64_t start, int64_t count);
  // The results of these two have a value, which is -1 if nothing is found.
  BitOps& CountOnes(int64_t start, int64_t count);
  BitOps& FindOne(int64_t start, int64_t skip = 0);

  // Also the index that the next op's result will have.
  int size() const { return size_; }

  void Clear() {
    wire_.clear();
    size_ = 0;
  }

  // A serialized EditBitsRequest.
  const std::string& wire() const { return wire_; }

 private:
  BitOps& Add(int kind, std::initializer_list<int64_t> numbers, std::string_view data = {});

  std::string wire_;
  int size_ = 0;
};

// What those ops gave, by their index.
class BitResults {
 public:
  // Empty unless `wire` is a serialized EditBitsResponse.
  static std::optional<BitResults> Parse(std::string wire);

  int size() const { return static_cast<int>(results_.size()); }
  int64_t value(int op) const { return static_cast<int64_t>(results_[op].value); }
  // It points into this object.
  std::string_view data(int op) const {
    return std::string_view(wire_).substr(results_[op].offset, results_[op].bytes);
  }

  const v1::Execution& execution() const { return rest_.execution(); }

 private:
  friend class BitBuffer;

  struct Result {
    uint64_t value = 0;
    int offset = 0;
    int bytes = 0;
  };

  std::string wire_;
  std::vector<Result> results_;
  v1::EditBitsResponse rest_;  // All but its results.
};

}  // namespace warpstring
