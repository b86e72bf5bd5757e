#include "kernels/core/output_area.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

// Two copies on the host, one of them into fresh memory.
constexpr std::chrono::nanoseconds kDetourPerByte{1};

int64_t LeadBytes(ColumnKind kind) { return kind == ColumnKind::kOffsets ? sizeof(uint32_t) : 0; }

}  // namespace

OutputArea::OutputArea(absl::Span<char> memory, absl::Span<const ColumnKind> layout, int pieces)
    : memory_(memory), layout_(layout.begin(), layout.end()), entries_(pieces) {
  for (const ColumnKind kind : layout_) totals_.push_back({.bytes = LeadBytes(kind)});
}

std::optional<OutputArea::Places> OutputArea::Claim(int piece, const Parts& parts) {
  std::unique_lock lock(mutex_);
  Count(piece, parts);
  if (piece >= counted_) {
    lock.unlock();
    auto end = std::chrono::steady_clock::now();
    for (const Part& part : parts) end += part.bytes * kDetourPerByte;
    while (piece >= counted_ && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    lock.lock();
  }
  return PlacesOf(piece);
}

int64_t OutputArea::Put(int piece, int64_t rows, Columns columns) {
  Parts parts;
  for (size_t c = 0; c < layout_.size(); ++c) {
    parts.push_back({.bytes = std::ssize(columns[c]) - LeadBytes(layout_[c]),
                     .advance = layout_[c] == ColumnKind::kOffsets
                                    ? Values<uint32_t>(columns[c]).back()
                                : layout_[c] == ColumnKind::kRowNumbers ? rows
                                                                        : 0});
  }
  std::unique_lock lock(mutex_);
  Count(piece, parts);
  entries_[piece].waiting = std::move(columns);
  if (piece < counted_) placeable_.push_back(piece);

  int64_t freed = 0;
  while (!placeable_.empty()) {
    const int next = placeable_.back();
    placeable_.pop_back();
    const std::optional<Places> places = PlacesOf(next);
    if (!places && !too_small_) continue;  // Its array has outgrown its share, so Finish writes it.
    for (const Part& part : *entries_[next].parts) freed += part.bytes;
    Columns taken = std::exchange(entries_[next].waiting, {});
    lock.unlock();
    if (places) Write(taken, *places);
    taken.clear();
    lock.lock();
  }
  return freed;
}

absl::StatusOr<std::vector<absl::Span<char>>> OutputArea::Finish() {
  const std::lock_guard lock(mutex_);
  if (changed_) {
    return InvalidArgument("the shared input changed while the request ran",
                           {.reason = "INPUT_CHANGED", .field = "input.packed.shared_data"});
  }
  const Starts packed = PackedStarts();
  if (too_small_) return TooSmall(packed.back());
  if (!PlacesOf(counted_ - 1)) Pack(packed);
  for (int piece = 0; piece < counted_; ++piece) {
    if (!entries_[piece].waiting.empty()) Write(entries_[piece].waiting, *PlacesOf(piece));
  }
  std::vector<absl::Span<char>> arrays;
  for (size_t c = 0; c < layout_.size(); ++c) {
    arrays.push_back(memory_.subspan(starts_[c], totals_[c].bytes));
    std::fill_n(arrays.back().data(), LeadBytes(layout_[c]), 0);
  }
  return arrays;
}

absl::Status OutputArea::TooSmall(int64_t needed) const {
  return LimitExceeded(absl::StrCat("shared_output has ", memory_.size(),
                                    " bytes, but the result needs at least ", needed),
                       {.reason = "OUTPUT_TOO_SMALL", .field = "shared_output", .needed = needed});
}

void OutputArea::Count(int piece, const Parts& parts) {
  if (entries_[piece].parts) {
    changed_ |= *entries_[piece].parts != parts;
    return;
  }
  entries_[piece].parts = parts;
  for (; counted_ < std::ssize(entries_) && entries_[counted_].parts; ++counted_) {
    Entry& entry = entries_[counted_];
    entry.before = totals_;
    for (size_t c = 0; c < layout_.size(); ++c) {
      totals_[c].bytes += (*entry.parts)[c].bytes;
      totals_[c].advance += (*entry.parts)[c].advance;
    }
    if (counted_ == 0) ShareOut(totals_);
    if (!entry.waiting.empty()) placeable_.push_back(counted_.load());
  }
  too_small_ = PackedStarts().back() > std::ssize(memory_);
}

void OutputArea::ShareOut(const Parts& first) {
  const int64_t size = std::ssize(memory_);
  int64_t total = 0;
  for (const Part& part : first) total += part.bytes;
  int64_t sum = 0;
  for (size_t c = 0; c <= first.size(); ++c) {
    const double share = total > 0 ? static_cast<double>(sum) / static_cast<double>(total)
                                   : static_cast<double>(c) / static_cast<double>(first.size());
    starts_.push_back(
        std::min(Aligned(static_cast<int64_t>(share * static_cast<double>(size))), size));
    if (c < first.size()) sum += first[c].bytes;
  }
}

std::optional<OutputArea::Places> OutputArea::PlacesOf(int piece) const {
  if (piece >= counted_ || too_small_ || changed_) return std::nullopt;
  const Entry& entry = entries_[piece];
  Places places;
  for (size_t c = 0; c < layout_.size(); ++c) {
    const int64_t start = starts_[c] + entry.before[c].bytes;
    if (start + (*entry.parts)[c].bytes > starts_[c + 1]) return std::nullopt;
    places.push_back({memory_.data() + start, static_cast<uint32_t>(entry.before[c].advance)});
  }
  return places;
}

OutputArea::Starts OutputArea::PackedStarts() const {
  Starts starts;
  int64_t end = 0;
  for (const Part& total : totals_) {
    starts.push_back(total.bytes > 0 ? Aligned(end) : end);
    end = starts.back() + total.bytes;
  }
  starts.push_back(end);
  return starts;
}

// No array lands on one that has yet to move: those that move down go first, from the lowest, and
// then those that move up, from the highest.
void OutputArea::Pack(const Starts& starts) {
  const auto move = [&](int c) {
    std::memmove(memory_.data() + starts[c], memory_.data() + starts_[c],
                 std::min(totals_[c].bytes, starts_[c + 1] - starts_[c]));
  };
  const auto count = static_cast<int>(layout_.size());
  for (int c = 0; c < count; ++c) {
    if (starts[c] < starts_[c]) move(c);
  }
  for (int c = count - 1; c >= 0; --c) {
    if (starts[c] > starts_[c]) move(c);
  }
  starts_ = starts;
}

int64_t OutputArea::Aligned(int64_t offset) const {
  return offset +
         static_cast<int64_t>(-(reinterpret_cast<uintptr_t>(memory_.data()) + offset) % kAlignment);
}

void OutputArea::Write(const Columns& columns, const Places& places) const {
  for (size_t c = 0; c < layout_.size(); ++c) {
    const int64_t lead = LeadBytes(layout_[c]);
    const auto [target, raise] = places[c];
    if (raise == 0) {
      std::copy(columns[c].begin() + lead, columns[c].end(), target);
    } else {
      std::ranges::transform(Values<uint32_t>(columns[c]).subspan(lead / sizeof(uint32_t)),
                             reinterpret_cast<uint32_t*>(target),
                             [by = raise](uint32_t value) { return value + by; });
    }
  }
}

}  // namespace warpstring
