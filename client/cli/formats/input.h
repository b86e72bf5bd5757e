#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/descriptor.h"
#include "client/cli/formats/decoder.h"
#include "client/cli/formats/options.h"

namespace warpstring::cli {

// The name to show for a path, where "-" is standard input.
std::string DisplayName(const std::string& path);

// How far a file has been read, in its own bytes.
struct FilePosition {
  int64_t done = 0;
  int64_t size = 0;  // 0 for a pipe.
};

// The bytes of a file or a pipe, unpacked and converted from UTF-16.
class Input {
 public:
  using Clock = std::chrono::steady_clock;

  struct Wait {
    std::optional<Clock::time_point> deadline;
    std::stop_token stop;
  };

  // 0 at the end, and empty if the deadline came first.
  using Count = absl::StatusOr<std::optional<size_t>>;

  // "-" is standard input. Never waits, not even for a named pipe's writer.
  static absl::StatusOr<Input> Open(const std::string& path, std::string name,
                                    const Decoding& decoding);

  // Fills some of `out`, which must not be empty. The errors are CANCELLED after a stop request,
  // FAILED_PRECONDITION, which names the file, and DATA_LOSS, which leaves it to the caller to say
  // where.
  Count Read(std::span<char> out, const Wait& wait) { return ReadAt(layers_.size(), out, wait); }

  // Whether the next bytes are those at the descriptor's position, so that the caller may take
  // them from there.
  bool IsDirect() const;
  FilePosition Position() const;

  const std::string& name() const { return name_; }
  int fd() const { return file_.get(); }

 private:
  struct Layer {
    std::string_view Unused() const { return std::string_view(held).substr(used); }

    Sniff (*sniff)(std::string_view start) = nullptr;  // Null once it has decided.
    std::unique_ptr<Decoder> decoder;
    std::string held;  // From the layer below.
    size_t used = 0;
    bool has_ended = false;  // Of the layer below.
    absl::Status error;
  };

  Input(std::string name, Descriptor file, Descriptor wake, const Decoding& decoding);

  // Reads through the lowest `height` layers.
  Count ReadAt(size_t height, std::span<char> out, const Wait& wait);
  Count ReadFile(std::span<char> out, const Wait& wait);
  // Each does what it can with the bytes that the layer holds.
  void Decide(Layer& layer) const;
  static size_t Drain(Layer& layer, std::span<char> out);
  // False if the deadline came first.
  absl::StatusOr<bool> AwaitFile(const Wait& wait) const;

  std::string name_;
  Descriptor file_;
  Descriptor wake_;  // An eventfd, signalled by a stop request.
  bool refuses_others_;
  std::array<Layer, 2> layers_;
  int64_t bytes_read_ = 0;
};

}  // namespace warpstring::cli
