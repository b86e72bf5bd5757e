#include "client/cli/chunk_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

namespace warpstring::cli {
namespace {

// How long whole lines wait for more: too short to notice, and enough for a fast pipe.
constexpr std::chrono::milliseconds kLinger(10);
// A pipe's default of 64 KiB makes its two ends take turns far more often.
constexpr int kPipeBytes = 1 << 20;
// How far back from a chunk's greatest size Reserve looks for the end of a line.
constexpr size_t kTailBytes = size_t{16} << 10;
// A byte order mark and a CR do not count against the row limit.
constexpr size_t kLineOverhead = kUtf8Bom.size() + 1;

// Binary data may start with the mark too, so the first line ending, or else the first character,
// must also be ASCII in a 16-bit unit.
bool LooksLikeUtf16(std::string_view start) {
  const bool little_endian = start.starts_with("\xFF\xFE");
  if (!little_endian && !start.starts_with("\xFE\xFF")) return false;
  const auto holds_unit = [&](size_t at, char ascii) {
    return at + 1 < start.size() && start[at + (little_endian ? 0 : 1)] == ascii &&
           start[at + (little_endian ? 1 : 0)] == '\0';
  };
  for (size_t at = 2; at < start.size(); at += 2) {
    if (holds_unit(at, '\n')) return true;
  }
  if (start.size() < 4 || start.find('\n') != std::string_view::npos) return false;
  const char first = start[little_endian ? 2 : 3];
  return first != '\0' && holds_unit(2, first);
}

}  // namespace

std::string DisplayName(const std::string& path) { return path == "-" ? "(standard input)" : path; }

absl::StatusOr<ChunkReader> ChunkReader::Open(const std::string& path, std::string name,
                                              const ReadLimits& limits) {
  Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (file.get() < 0) return SystemError(name);
  Descriptor wake(eventfd(0, EFD_CLOEXEC));
  if (wake.get() < 0) return SystemError(name);
  fcntl(file.get(), F_SETPIPE_SZ, kPipeBytes);  // Fails harmlessly on other files.
  return ChunkReader(std::move(name), std::move(file), std::move(wake), limits);
}

absl::StatusOr<Chunk> ChunkReader::Next(std::string& buffer, const std::stop_token& stop) {
  const size_t usual_bytes = std::max(limits_.chunk_bytes, partial_line_.size());
  if (buffer.capacity() > 2 * usual_bytes) std::string().swap(buffer);
  buffer.resize(usual_bytes);
  std::ranges::copy(partial_line_, buffer.begin());
  const absl::StatusOr<size_t> size = Fill(buffer, partial_line_.size(), stop);
  if (!size.ok()) return size.status();

  const std::string_view held(buffer.data(), *size);
  if (offset_ == 0 && LooksLikeUtf16(held)) {
    return absl::FailedPreconditionError(
        name_ + ": this is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
  }
  Chunk chunk = {.file = name_,
                 .bytes = at_end_ ? held : held.substr(0, held.rfind('\n') + 1),
                 .offset = offset_,
                 .first_line = next_line_.get()};
  if (offset_ == 0 && chunk.bytes.starts_with(kUtf8Bom)) chunk.bom_bytes = kUtf8Bom.size();
  chunk.row_count = CountLines(chunk.Rows());
  partial_line_ = held.substr(chunk.bytes.size());
  offset_ += std::ssize(chunk.bytes);
  next_line_ = Known(chunk.first_line + chunk.row_count);
  return chunk;
}

std::optional<ChunkReader::Extent> ChunkReader::Reserve() {
  struct stat file = {};
  if (offset_ == 0 || at_end_ || partial_line_.size() >= limits_.chunk_bytes ||
      fstat(file_.get(), &file) != 0 || !S_ISREG(file.st_mode)) {
    return std::nullopt;
  }
  const int64_t position = lseek(file_.get(), 0, SEEK_CUR) - std::ssize(partial_line_);
  const int64_t end = position + static_cast<int64_t>(limits_.chunk_bytes);
  if (position < 0 || end > file.st_size) return std::nullopt;
  std::string tail(std::min(kTailBytes, limits_.chunk_bytes), '\0');
  const int64_t tail_position = end - std::ssize(tail);
  if (pread(file_.get(), tail.data(), tail.size(), tail_position) != std::ssize(tail)) {
    return std::nullopt;
  }
  const size_t feed = tail.rfind('\n');
  if (feed == std::string::npos) return std::nullopt;
  const int64_t size = tail_position + static_cast<int64_t>(feed) + 1 - position;
  if (lseek(file_.get(), position + size, SEEK_SET) < 0) return std::nullopt;

  Extent extent = {.position = position,
                   .offset = offset_,
                   .size = static_cast<size_t>(size),
                   .first_line = next_line_};
  next_line_ = extent.next_line.get_future();
  partial_line_.clear();
  offset_ += size;
  return extent;
}

absl::StatusOr<Chunk> ChunkReader::Load(Extent extent, std::string& buffer) const {
  if (buffer.capacity() > 2 * limits_.chunk_bytes) std::string().swap(buffer);
  buffer.resize(limits_.chunk_bytes);
  absl::Status status;
  for (size_t size = 0; size < extent.size && status.ok();) {
    const ssize_t count =
        pread(file_.get(), &buffer[size], extent.size - size, extent.position + size);
    if (count > 0) size += count;
    if (count == 0) status = absl::FailedPreconditionError(name_ + ": the file has shrunk");
    if (count < 0 && errno != EINTR) status = SystemError(name_);
  }
  Chunk chunk = {.file = name_, .bytes = {buffer.data(), extent.size}, .offset = extent.offset};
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

absl::StatusOr<size_t> ChunkReader::Fill(std::string& buffer, size_t size,
                                         const std::stop_token& stop) {
  std::optional<Clock::time_point> send_by;  // Set once there is a whole line.
  while (!at_end_) {
    if (!send_by.has_value() && size > limits_.max_row_bytes + kLineOverhead) {
      return absl::ResourceExhaustedError(
          absl::StrCat(name_, ":", next_line_.get(), ": the line is longer than ",
                       limits_.max_row_bytes, " bytes, the server's --max-row-bytes"));
    }
    if (size == buffer.size()) {
      if (send_by.has_value()) break;
      buffer.resize(size + limits_.chunk_bytes);
    }
    const absl::StatusOr<bool> ready = AwaitInput(send_by, stop);
    if (!ready.ok()) return ready.status();
    if (!*ready) break;
    const ssize_t count = read(file_.get(), &buffer[size], buffer.size() - size);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count < 0) return SystemError(name_);
    if (!send_by.has_value() &&
        std::string_view(&buffer[size], count).find('\n') != std::string_view::npos) {
      send_by = Clock::now() + kLinger;
    }
    size += count;
    at_end_ = count == 0;
  }
  return size;
}

absl::StatusOr<bool> ChunkReader::AwaitInput(std::optional<Clock::time_point> deadline,
                                             const std::stop_token& stop) const {
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  std::array<pollfd, 2> waits = {{{file_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
  while (true) {
    int timeout_ms = -1;
    if (deadline.has_value()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
      timeout_ms = std::max(0, static_cast<int>(left.count()));
    }
    const int ready = poll(waits.data(), waits.size(), timeout_ms);
    if (stop.stop_requested()) return absl::CancelledError(name_ + ": reading was cancelled");
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) return SystemError(name_);
  }
}

bool ChunkReader::Reads(int fd) const {
  struct stat own = {};
  struct stat other = {};
  return fstat(file_.get(), &own) == 0 && fstat(fd, &other) == 0 && S_ISREG(own.st_mode) &&
         own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

}  // namespace warpstring::cli
