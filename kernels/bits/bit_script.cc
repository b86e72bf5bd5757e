#include "kernels/bits/bit_script.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// The most that a result takes in a reply, beyond its data.
constexpr int64_t kBitResultBytes = 13;

int64_t BytesOfBits(int64_t bits) { return bits / 8 + (bits % 8 != 0 ? 1 : 0); }

class BitPlanner {
 public:
  BitPlanner(int64_t size_bits, size_t ops, const BitLimits& limits)
      : limits_(limits), size_(size_bits) {
    plan_.bits_before = plan_.most_bits = size_bits;
    plan_.actions.reserve(ops + 2);
  }

  absl::Status Open(const BitScript::Open& open) {
    if (open.size_bits < 0) {
      return InvalidArgument(
          absl::StrCat("size_bits is ", open.size_bits, "; it cannot be negative"),
          {.reason = "NEGATIVE_SIZE", .field = "open.size_bits"});
    }
    if (open.data_bytes > BytesOfBits(open.size_bits)) {
      return InvalidArgument(absl::StrCat("data has ", open.data_bytes, " bytes, more than the ",
                                          open.size_bits, " bits of size_bits need"),
                             {.reason = "LENGTH_MISMATCH", .field = "open.data"});
    }
    WS_RETURN_IF_ERROR(Grow(open.size_bits, {.field = "open"}));
    const int64_t given = std::min(open.data_bytes * 8, size_);
    Act(BitAction::Kind::kWrite, 0, given, 0);
    Act(BitAction::Kind::kFill, given, size_ - given, 0);
    plan_.data_bytes = open.data_bytes;
    plan_.work_bytes = open_bytes_ = BytesOfBits(size_);
    return absl::OkStatus();
  }

  absl::Status Add(const BitOp& op) {
    op_ = &op;
    ++index_;
    if (op.start < 0) return Negative("start", op.start);
    if (op.count < 0) return Negative("count", op.count);
    const bool has_data = op.kind == BitOp::Kind::kWrite || op.kind == BitOp::Kind::kInsert;
    if (has_data && op.argument < BytesOfBits(op.count)) {
      return InvalidArgument(absl::StrCat(Name(), ": data has ", op.argument,
                                          " bytes, too few for a count of ", op.count, " bits"),
                             Context("LENGTH_MISMATCH", "data"));
    }
    if (op.kind == BitOp::Kind::kFindOne && op.argument < 0) return Negative("skip", op.argument);
    const int64_t reach = op.kind == BitOp::Kind::kInsert ? 0 : op.count;
    if (op.start > size_ || reach > size_ - op.start) {
      return Outside(reach == 0 ? absl::StrCat("start ", op.start, " lies")
                                : absl::StrCat(op.count, " bits from bit ", op.start, " reach"),
                     op.start > size_ ? "start" : "count");
    }
    WS_RETURN_IF_ERROR(Lower(op));
    if (has_data) plan_.data_bytes += op.argument;
    return absl::OkStatus();
  }

  absl::StatusOr<BitPlan> Finish() {
    if (const int64_t work = plan_.work_bytes - open_bytes_; work > limits_.max_work_bytes) {
      return TooMuchBitWork(work, limits_.max_work_bytes);
    }
    plan_.reply_bytes = plan_.read_bytes + (index_ + 1) * kBitResultBytes;
    if (plan_.reply_bytes > limits_.max_reply_bytes) return ReplyTooLarge(plan_.reply_bytes);
    plan_.bits_after = size_;
    return std::move(plan_);
  }

 private:
  absl::Status Lower(const BitOp& op) {
    using Kind = BitAction::Kind;
    const int64_t rest = size_ - op.start;
    int64_t touched = op.count;
    switch (op.kind) {
      case BitOp::Kind::kMove:
        if (op.argument < -op.start || op.argument > rest - op.count) {
          return Outside(absl::StrCat(op.count, " bits from bit ", op.start, ", moved by ",
                                      op.argument, ", land"),
                         "delta");
        }
        if (op.argument != 0) Act(Kind::kMove, op.start + op.argument, op.count, op.start);
        break;
      case BitOp::Kind::kInsert:
        WS_RETURN_IF_ERROR(Grow(op.count, Context("", "count")));
        if (op.count > 0) Act(Kind::kMove, op.start + op.count, rest, op.start);
        touched += rest;
        [[fallthrough]];
      case BitOp::Kind::kWrite:
        Act(Kind::kWrite, op.start, op.count, plan_.data_bytes);
        break;
      case BitOp::Kind::kFill:
        Act(Kind::kFill, op.start, op.count, op.argument != 0 ? 1 : 0);
        break;
      case BitOp::Kind::kErase:
        touched = rest - op.count;
        if (op.count > 0) Act(Kind::kMove, op.start, touched, op.start + op.count);
        size_ -= op.count;
        break;
      case BitOp::Kind::kRead:
        Act(Kind::kRead, op.start, op.count, plan_.read_bytes);
        plan_.read_bytes += BytesOfBits(op.count);
        break;
      case BitOp::Kind::kCountOnes:
        Ask(Kind::kCount, op.start, op.count, 0);
        break;
      case BitOp::Kind::kFindOne:
        touched = rest;
        Ask(Kind::kFind, op.start, rest, std::min(op.argument, rest));
        break;
    }
    plan_.work_bytes += std::max(BytesOfBits(touched), kMinBitOpBytes);
    return absl::OkStatus();
  }

  absl::Status Grow(int64_t bits, ErrorContext context) {
    if (bits > limits_.max_buffer_bytes * 8 - size_) {
      context.reason = "BUFFER_TOO_LARGE";
      context.needed = bits / 8 + BytesOfBits(size_ + bits % 8);
      return LimitExceeded(
          absl::StrCat("the buffer would have ", *context.needed, " bytes, over the limit of ",
                       limits_.max_buffer_bytes, " (--max-bit-buffer-bytes)"),
          context);
    }
    size_ += bits;
    plan_.most_bits = std::max(plan_.most_bits, size_);
    return absl::OkStatus();
  }

  void Act(BitAction::Kind kind, int64_t start, int64_t count, int64_t other) {
    if (count == 0) return;
    plan_.actions.push_back({kind, static_cast<int32_t>(start), static_cast<int32_t>(count),
                             static_cast<int32_t>(other)});
  }

  // Even an empty range has a value.
  void Ask(BitAction::Kind kind, int64_t start, int64_t count, int64_t other) {
    plan_.actions.push_back({kind, static_cast<int32_t>(start), static_cast<int32_t>(count),
                             static_cast<int32_t>(other)});
    ++plan_.value_count;
  }

  const char* Name() const {
    static constexpr const char* kNames[] = {"move",  "write", "fill",       "insert",
                                             "erase", "read",  "count_ones", "find_one"};
    return kNames[static_cast<int>(op_->kind)];
  }

  ErrorContext Context(const char* reason, const char* field) const {
    return {.reason = reason, .field = absl::StrCat("ops.", Name(), ".", field), .index = index_};
  }

  absl::Status Negative(const char* field, int64_t value) const {
    return InvalidArgument(
        absl::StrCat(Name(), ": ", field, " is ", value, "; it cannot be negative"),
        Context("NEGATIVE_SIZE", field));
  }

  absl::Status Outside(const std::string& what, const char* field) const {
    return MakeError(absl::StatusCode::kOutOfRange,
                     absl::StrCat(Name(), ": ", what, " outside the buffer of ", size_, " bits"),
                     Context("BITS_OUT_OF_RANGE", field));
  }

  absl::Status ReplyTooLarge(int64_t bytes) const {
    return LimitExceeded(
        absl::StrCat("the results take ", bytes, " bytes, over the limit of ",
                     limits_.max_reply_bytes, " (--max-response-bytes); read less at a time"),
        {.reason = "RESPONSE_TOO_LARGE", .field = "ops", .needed = bytes});
  }

  const BitLimits& limits_;
  BitPlan plan_;
  int64_t size_;
  int64_t open_bytes_ = 0;
  const BitOp* op_ = nullptr;
  int64_t index_ = -1;
};

}  // namespace

absl::Status TooMuchBitWork(int64_t bytes, int64_t max_work_bytes) {
  return LimitExceeded(absl::StrCat("the ops touch ", bytes, " bytes, counting each as at least ",
                                    kMinBitOpBytes, ", over the limit of ", max_work_bytes,
                                    " (--max-bit-work-bytes); send fewer at a time"),
                       {.reason = "TOO_MUCH_WORK", .field = "ops", .needed = bytes});
}

absl::StatusOr<BitPlan> PlanBitScript(const BitScript& script, int64_t size_bits,
                                      const BitLimits& limits) {
  BitPlanner planner(size_bits, script.ops.size(), limits);
  if (script.open) WS_RETURN_IF_ERROR(planner.Open(*script.open));
  for (const BitOp& op : script.ops) WS_RETURN_IF_ERROR(planner.Add(op));
  return planner.Finish();
}

}  // namespace warpstring
