#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/net/connection.h"

namespace warpstring {

// Charges a connection for messages that come in tiny pieces. gRPC copies those out of the buffers
// that are counted, and keeps a record of each that is larger than the piece. So this follows the
// HTTP/2 frames in both directions, and holds a charge until the message has its reply or its call
// has ended. It trusts gRPC to close a connection that breaks the protocol. Not thread-safe.
class FrameMeter {
 public:
  explicit FrameMeter(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  // All that gRPC reads, cut as gRPC gets it.
  void Read(std::string_view bytes);

  // All that it writes, and then the end of each write.
  void Write(std::string_view bytes);
  void EndWrite();

 private:
  // Finds the parts of items that each have a header of N bytes with their size.
  template <size_t N>
  struct Splitter {
    // Takes from `bytes` until the header is whole. Returns whether this has completed it.
    bool TakeHeader(std::string_view& bytes);
    std::string_view TakeBody(std::string_view& bytes);
    uint32_t Number(size_t at, size_t size) const;

    std::array<uint8_t, N> header = {};
    size_t filled = 0;
    uint32_t body_left = 0;
  };

  struct Messages : Splitter<5> {
    void Add(std::string_view bytes);

    int64_t begun = 0;
  };

  struct Frames : Splitter<9> {
    // Calls `on_header()` for each frame, and `on_data(piece)` for each piece of a DATA frame.
    void Add(std::string_view bytes, const auto& on_header, const auto& on_data);

    uint8_t type() const { return header[3]; }
    uint8_t flags() const { return header[4]; }
    uint32_t call() const { return Number(5, 4) & 0x7fff'ffff; }
  };

  struct Debt {
    int64_t message = 0;  // From 1.
    Connection::Charge charge;
  };

  struct Call {
    Messages requests;
    Messages replies;
    int tiny_pieces = 0;  // That are in no debt yet.
    std::list<Debt> debts;
    std::optional<Connection::Charge> itself;
  };

  const std::shared_ptr<Connection> connection_;
  Frames read_ = {{.body_left = 24}};  // The client's greeting is passed over.
  Frames written_;
  uint32_t last_call_ = 0;
  std::unordered_map<uint32_t, Call> calls_;
  std::vector<uint32_t> ending_;  // With the write that is under way.
};

}  // namespace warpstring
