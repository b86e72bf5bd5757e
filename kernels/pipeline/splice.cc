#include "kernels/pipeline/splice.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace warpstring {
namespace {

// Most texts and gaps in dense edits are a few bytes, where a call costs more than the copy.
char* Copy(const void* from, int64_t bytes, char* to) {
  const auto* source = static_cast<const char*>(from);
  if (bytes > 3) {
    std::memcpy(to, source, bytes);
  } else if (bytes > 0) {
    to[0] = source[0];
    to[bytes / 2] = source[bytes / 2];
    to[bytes - 1] = source[bytes - 1];
  }
  return to + bytes;
}

char* Write(const Insert& insert, char* to) {
  const int64_t bytes = insert.bytes();
  if (bytes == 0) return to;
  Copy(insert.text, insert.text_bytes, to);
  for (int64_t done = insert.text_bytes; done < bytes; done *= 2) {
    Copy(to, std::min(done, bytes - done), to + done);
  }
  return to + bytes;
}

}  // namespace

bool HostSplicer::Apply(absl::Span<const HostEdit> edits) {
  if (edits.empty()) return true;
  const int32_t* offsets = rows_.offsets().data();
  int64_t bytes = int64_t{written_} + (offsets[edits.back().row] + edits.back().end - read_);
  for (const HostEdit& edit : edits) bytes += edit.insert.bytes() - (edit.end - edit.start);
  if (!MakeRoom(bytes)) return false;

  const uint8_t* in = rows_.data();
  char* const out = data_.data();
  for (const HostEdit& edit : edits) {
    if (edit.row >= std::ssize(offsets_)) StartRowsThrough(edit.row);
    const int32_t row_begin = offsets[edit.row];
    char* to = Copy(in + read_, row_begin + edit.start - read_, out + written_);
    written_ = static_cast<int32_t>(Write(edit.insert, to) - out);
    read_ = row_begin + edit.end;
  }
  return true;
}

void HostSplicer::Finish(int32_t row_count) && {
  const bool edited = !offsets_.empty();
  rows_.KeepFirst(row_count);
  const int32_t rest = row_count < std::ssize(offsets_) ? 0 : rows_.bytes() - read_;
  if (!run_.Claim(int64_t{written_} + rest) || !edited) return;
  StartRowsThrough(row_count);
  data_.resize(written_);
  data_.append(reinterpret_cast<const char*>(rows_.data()) + read_, rest);
  // A reply is charged by its size, so it must not keep a far larger buffer.
  if (data_.size() < data_.capacity() / 2) data_.shrink_to_fit();
  std::copy_n(offsets_.begin(), row_count + 1, rows_.mutable_offsets().begin());
  rows_.SetData(std::move(data_));
}

bool HostSplicer::MakeRoom(int64_t bytes) {
  if (!run_.Claim(bytes)) return false;
  if (offsets_.empty()) {
    offsets_.reserve(rows_.count() + 1);
    data_.reserve(rows_.bytes() + rows_.bytes() / 4);
  }
  data_.resize(bytes);
  return true;
}

void HostSplicer::StartRowsThrough(int32_t row) {
  const int32_t* offsets = rows_.offsets().data();
  for (auto next = std::ssize(offsets_); next <= row; ++next) {
    offsets_.push_back(written_ + (offsets[next] - read_));
  }
}

}  // namespace warpstring
