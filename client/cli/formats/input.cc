#include "client/cli/formats/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "client/cli/formats/compression.h"
#include "client/cli/formats/utf16.h"

namespace warpstring::cli {
namespace {

// A pipe's default of 64 KiB makes its two ends take turns far more often.
constexpr int kPipeBytes = 1 << 20;
constexpr size_t kLayerBytes = size_t{64} << 10;

}  // namespace

std::string DisplayName(const std::string& path) { return path == "-" ? "(standard input)" : path; }

absl::StatusOr<Input> Input::Open(const std::string& path, std::string name,
                                  const Decoding& decoding) {
  Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (file.get() < 0) return SystemError(name);
  Descriptor wake(eventfd(0, EFD_CLOEXEC));
  if (wake.get() < 0) return SystemError(name);
  fcntl(file.get(), F_SETPIPE_SZ, kPipeBytes);  // Fails harmlessly on other files.
  return Input(std::move(name), std::move(file), std::move(wake), decoding);
}

Input::Input(std::string name, Descriptor file, Descriptor wake, const Decoding& decoding)
    : name_(std::move(name)),
      file_(std::move(file)),
      wake_(std::move(wake)),
      refuses_others_(decoding.refuses_others) {
  if (decoding.unpacks) layers_[0].sniff = SniffCompression;
  if (decoding.converts_utf16) layers_[1].sniff = SniffUtf16;
}

bool Input::IsDirect() const {
  return std::ranges::all_of(layers_, [](const Layer& layer) {
    return layer.sniff == nullptr && layer.decoder == nullptr && layer.Unused().empty();
  });
}

FilePosition Input::Position() const {
  struct stat file = {};
  if (fstat(fd(), &file) != 0 || !S_ISREG(file.st_mode)) return {.done = bytes_read_};
  return {.done = lseek(fd(), 0, SEEK_CUR), .size = file.st_size};
}

Input::Count Input::ReadAt(size_t height, std::span<char> out, const Wait& wait) {
  if (height == 0) return ReadFile(out, wait);
  Layer& layer = layers_[height - 1];
  while (true) {
    if (layer.sniff != nullptr) Decide(layer);
    if (layer.sniff == nullptr) {
      if (const size_t size = Drain(layer, out); size > 0) return std::optional(size);
      if (!layer.error.ok()) return layer.error;
      if (layer.has_ended) return std::optional<size_t>(0);
      if (layer.decoder == nullptr) return ReadAt(height - 1, out, wait);
    }
    // Until there is something to give, `out` is free to take the bytes on their way here.
    Count count = ReadAt(height - 1, out.first(std::min(out.size(), kLayerBytes)), wait);
    if (!count.ok() || !count->has_value()) return count;
    layer.held.erase(0, std::exchange(layer.used, 0));
    layer.held.append(out.data(), **count);
    layer.has_ended = **count == 0;
  }
}

void Input::Decide(Layer& layer) const {
  Sniff sniff = layer.sniff(layer.held);
  if (sniff.needs_more && !layer.has_ended) return;
  layer.sniff = nullptr;
  layer.decoder = std::move(sniff.decoder);
  if (!sniff.refusal.empty() && refuses_others_) {
    layer.error = absl::FailedPreconditionError(name_ + ": " + sniff.refusal);
  }
}

size_t Input::Drain(Layer& layer, std::span<char> out) {
  if (!layer.error.ok()) return 0;
  if (layer.decoder == nullptr) {
    const size_t size = layer.held.copy(out.data(), out.size(), layer.used);
    layer.used += size;
    return size;
  }
  std::span<char> room = out;
  for (bool has_moved = true; has_moved && room.size() == out.size() && layer.error.ok();) {
    std::string_view unused = layer.Unused();
    layer.error = layer.decoder->Decode(unused, room);
    has_moved = unused.size() < layer.Unused().size();
    layer.used = layer.held.size() - unused.size();
  }
  if (room.size() == out.size() && layer.has_ended) {
    layer.error.Update(layer.decoder->CheckEnd(layer.Unused()));
  }
  return out.size() - room.size();
}

Input::Count Input::ReadFile(std::span<char> out, const Wait& wait) {
  while (true) {
    const absl::StatusOr<bool> ready = AwaitFile(wait);
    if (!ready.ok()) return ready.status();
    if (!*ready) return std::optional<size_t>();
    const ssize_t count = read(fd(), out.data(), out.size());
    if (count >= 0) {
      bytes_read_ += count;
      return std::optional<size_t>(count);
    }
    if (errno != EINTR && errno != EAGAIN) return SystemError(name_);
  }
}

absl::StatusOr<bool> Input::AwaitFile(const Wait& wait) const {
  const std::stop_callback wake(wait.stop, [this] { eventfd_write(wake_.get(), 1); });
  std::array<pollfd, 2> waits = {{{fd(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
  while (true) {
    int timeout_ms = -1;
    if (wait.deadline.has_value()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*wait.deadline - Clock::now());
      timeout_ms = std::max(0, static_cast<int>(left.count()));
    }
    const int ready = poll(waits.data(), waits.size(), timeout_ms);
    if (wait.stop.stop_requested()) return absl::CancelledError(name_ + ": reading was cancelled");
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) return SystemError(name_);
  }
}

}  // namespace warpstring::cli
