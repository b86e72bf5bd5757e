#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "warpstring/client_options.h"
#include "warpstring/v1/rows.pb.h"

namespace warpstring::client {

// Memory that this process shares with one server on the same machine. A request that names spans
// of it moves no data through gRPC. Destroying it unmaps it here, and the server lets go once the
// requests that use it have ended. Thread-safe. A moved-from region may only be destroyed or
// assigned to.
//
// The server may still write the output area of a call that was cancelled, timed out or lost, or
// that ended with INTERNAL, so do not use that area again.
class SharedRegion {
 public:
  // Makes a zeroed region and hands it to the server whose --shm-socket is `socket_path`. A server
  // with a GPU pins the pages, which is slow, so attach once and reuse it. The timeout is ten
  // seconds unless `options` give one. UNAVAILABLE if no server listens there, or it refuses.
  static absl::StatusOr<SharedRegion> Attach(const std::string& socket_path, int64_t bytes,
                                             const CallOptions& options = {});

  SharedRegion(SharedRegion&& other) noexcept;
  SharedRegion& operator=(SharedRegion&& other) noexcept;
  ~SharedRegion();

  // Starts on a page boundary, and stays where it is when the region is moved.
  absl::Span<char> bytes() const;

  // Names a part of bytes() in a request. The server checks the bounds.
  v1::SharedSpan Span(int64_t offset, int64_t size) const;

  // The bytes that `span` names. OUT_OF_RANGE unless they lie in this region.
  absl::StatusOr<absl::Span<const char>> View(const v1::SharedSpan& span) const;

  // One of a reply's shared_arrays, such as Array<uint64_t>(reply, "values"). It is empty if the
  // reply has no such array, as a field of the reply would be.
  template <typename T, typename Response>
  absl::StatusOr<absl::Span<const T>> Array(const Response& response,
                                            const std::string& name) const {
    const auto entry = response.shared_arrays().find(name);
    if (entry == response.shared_arrays().end()) return absl::Span<const T>();
    const absl::StatusOr<absl::Span<const char>> view = View(entry->second);
    if (!view.ok()) return view.status();
    if (view->empty()) return absl::Span<const T>();
    if (entry->second.offset() % alignof(T) != 0 || view->size() % sizeof(T) != 0) {
      return absl::InvalidArgumentError("the array `" + name + "` has elements of another size");
    }
    return absl::Span<const T>(reinterpret_cast<const T*>(view->data()), view->size() / sizeof(T));
  }

  // False once the server has closed the connection, as it does when it stops.
  bool IsAttached() const;

 private:
  struct State;

  explicit SharedRegion(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace warpstring::client
