#include "client/cli/chunk_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "absl/strings/str_cat.h"
#include "client/cli/formats/guess.h"

namespace warpstring::cli {
namespace {

// How long whole lines wait for more: too short to notice, and enough for a fast pipe.
constexpr std::chrono::milliseconds kLinger(10);
// How far back from a chunk's greatest size Reserve looks for the end of a line.
constexpr size_t kTailBytes = size_t{16} << 10;
// A byte order mark and a CR do not count against the row limit.
constexpr size_t kLineOverhead = kUtf8Bom.size() + 1;

}  // namespace

absl::StatusOr<ChunkReader> ChunkReader::Open(const std::string& path, std::string name,
                                              const ReadLimits& limits,
                                              const InputOptions& options) {
  absl::StatusOr<Input> input = Input::Open(path, std::move(name), options.decoding);
  if (!input.ok()) return input.status();
  return ChunkReader(*std::move(input), limits, options);
}

ChunkReader::ChunkReader(Input input, const ReadLimits& limits, const InputOptions& options)
    : input_(std::move(input)), limits_(limits), options_(options) {
  if (IsAlwaysLines(input_.name(), options)) layout_ = Layout();
}

absl::StatusOr<Chunk> ChunkReader::Next(std::string& buffer, const std::stop_token& stop) {
  const size_t usual_bytes = std::max(limits_.chunk_bytes, partial_row_.size());
  if (buffer.capacity() > 2 * usual_bytes) std::string().swap(buffer);
  buffer.resize(usual_bytes);
  std::ranges::copy(partial_row_, buffer.begin());

  Chunk chunk = {.file = input_.name(), .offset = offset_};
  std::string_view held = partial_row_;
  while (true) {
    const size_t size = Fill(buffer, held.size(), stop);
    if (absl::IsCancelled(failure_)) return failure_;
    held = {buffer.data(), size};
    const absl::StatusOr<size_t> whole = Cut(held);
    if (!whole.ok()) return whole.status();
    chunk.bytes = held.substr(0, *whole);
    if (*whole > 0 || at_end_) break;
    if (absl::IsDataLoss(failure_)) {
      const int64_t line = next_line_.get() + std::ranges::count(held, '\n');
      return absl::FailedPreconditionError(
          AtLine(input_.name(), line, std::string(failure_.message())));
    }
    if (!failure_.ok()) return failure_;
    if (IsTooLong(size)) return TooLong();
    // Each turn looks at a long record from its start again, so there must be few.
    if (size == buffer.size())
      buffer.resize(size + std::min(size, limits_.max_record_bytes / 4 + 1));
  }
  chunk.first_line = next_line_.get();
  chunk.bom_bytes = BomBytes(chunk.bytes);
  chunk.head_bytes = offset_ == 0 ? layout_->head_bytes : 0;
  chunk.format = format();
  chunk.row_count = CountLines(chunk.bytes.substr(chunk.bom_bytes));
  partial_row_ = held.substr(chunk.bytes.size());
  offset_ += std::ssize(chunk.bytes);
  next_line_ = Known(chunk.first_line + chunk.row_count);
  return chunk;
}

absl::StatusOr<size_t> ChunkReader::Cut(std::string_view held) {
  size_t start = BomBytes(held);
  if (!layout_.has_value()) {
    FoundLayout found = FindLayout(input_.name(), held.substr(start), at_end_, options_);
    if (!found.ok()) return found.status();
    layout_ = *std::move(found);
    if (!layout_.has_value()) return 0;
  }
  if (at_end_) return held.size();
  if (format() == nullptr) return held.rfind('\n') + 1;
  if (offset_ == 0) start += layout_->head_bytes;
  const size_t records = format()->WholeRecords(held.substr(start));
  return records > 0 || (offset_ == 0 && layout_->head_bytes > 0) ? start + records : 0;
}

size_t ChunkReader::BomBytes(std::string_view held) const {
  return offset_ == 0 && held.starts_with(kUtf8Bom) ? kUtf8Bom.size() : 0;
}

bool ChunkReader::IsTooLong(size_t size) const {
  const bool has_lines = layout_.has_value() && format() == nullptr;
  return size > (has_lines ? limits_.max_row_bytes + kLineOverhead : limits_.max_record_bytes);
}

absl::Status ChunkReader::TooLong() const {
  std::string cause =
      absl::StrCat("the record is longer than ", limits_.max_record_bytes, " bytes");
  if (format() != nullptr) {
    cause += format()->EndlessRecordHint();
  } else if (layout_.has_value()) {
    cause = absl::StrCat("the line is longer than ", limits_.max_row_bytes,
                         " bytes, the server's --max-row-bytes");
  }
  return absl::ResourceExhaustedError(AtLine(input_.name(), next_line_.get(), cause));
}

std::optional<ChunkReader::Extent> ChunkReader::Reserve() {
  struct stat file = {};
  if (offset_ == 0 || at_end_ || !failure_.ok() || partial_row_.size() >= limits_.chunk_bytes ||
      !input_.IsDirect() || (format() != nullptr && !format()->HasOneLineRecords()) ||
      fstat(input_.fd(), &file) != 0 || !S_ISREG(file.st_mode)) {
    return std::nullopt;
  }
  const int64_t position = lseek(input_.fd(), 0, SEEK_CUR) - std::ssize(partial_row_);
  const int64_t end = position + static_cast<int64_t>(limits_.chunk_bytes);
  if (position < 0 || end > file.st_size) return std::nullopt;
  std::string tail(std::min(kTailBytes, limits_.chunk_bytes), '\0');
  const int64_t tail_position = end - std::ssize(tail);
  if (pread(input_.fd(), tail.data(), tail.size(), tail_position) != std::ssize(tail)) {
    return std::nullopt;
  }
  const size_t feed = tail.rfind('\n');
  if (feed == std::string::npos) return std::nullopt;
  const int64_t size = tail_position + static_cast<int64_t>(feed) + 1 - position;
  if (lseek(input_.fd(), position + size, SEEK_SET) < 0) return std::nullopt;

  Extent extent = {.position = position,
                   .offset = offset_,
                   .size = static_cast<size_t>(size),
                   .first_line = next_line_};
  next_line_ = extent.next_line.get_future();
  partial_row_.clear();
  offset_ += size;
  return extent;
}

absl::StatusOr<Chunk> ChunkReader::Load(Extent extent, std::string& buffer) const {
  if (buffer.capacity() > 2 * limits_.chunk_bytes) std::string().swap(buffer);
  buffer.resize(limits_.chunk_bytes);
  const std::string& name = input_.name();
  absl::Status status;
  for (size_t size = 0; size < extent.size && status.ok();) {
    const ssize_t count =
        pread(input_.fd(), &buffer[size], extent.size - size, extent.position + size);
    if (count > 0) size += count;
    if (count == 0) status = absl::FailedPreconditionError(name + ": the file has shrunk");
    if (count < 0 && errno != EINTR) status = SystemError(name);
  }
  Chunk chunk = {.file = name,
                 .bytes = {buffer.data(), extent.size},
                 .offset = extent.offset,
                 .format = format()};
  chunk.row_count = CountLines(chunk.bytes);
  chunk.first_line = extent.first_line.get();
  extent.next_line.set_value(chunk.first_line + chunk.row_count);
  if (!status.ok()) return status;
  return chunk;
}

std::shared_future<int64_t> ChunkReader::Known(int64_t line) {
  std::promise<int64_t> promise;
  promise.set_value(line);
  return promise.get_future();
}

size_t ChunkReader::Fill(std::string& buffer, size_t size, const std::stop_token& stop) {
  Input::Wait wait = {.stop = stop};  // It gets a deadline once there is an LF.
  while (!at_end_ && failure_.ok()) {
    if (!wait.deadline.has_value() && IsTooLong(size)) break;
    if (size == buffer.size()) {
      if (wait.deadline.has_value()) break;
      buffer.resize(size + limits_.chunk_bytes);
    }
    const Input::Count count = input_.Read(std::span(buffer).subspan(size), wait);
    failure_ = count.status();
    if (!count.ok() || !count->has_value()) break;
    if (!wait.deadline.has_value() &&
        std::string_view(&buffer[size], **count).find('\n') != std::string_view::npos) {
      wait.deadline = Input::Clock::now() + kLinger;
    }
    size += **count;
    at_end_ = **count == 0;
  }
  return size;
}

bool ChunkReader::Reads(int fd) const {
  struct stat own = {};
  struct stat other = {};
  return fstat(input_.fd(), &own) == 0 && fstat(fd, &other) == 0 && S_ISREG(own.st_mode) &&
         own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

}  // namespace warpstring::cli
