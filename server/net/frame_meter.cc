#include "server/net/frame_meter.h"

#include <algorithm>

namespace warpstring {
namespace {

constexpr uint8_t kDataFrame = 0;
constexpr uint8_t kHeadersFrame = 1;
constexpr uint8_t kResetFrame = 3;
constexpr uint8_t kEndFlag = 1;

// From this size on, gRPC's record of a piece is little beside the buffer that it keeps.
constexpr size_t kTinyPieceBytes = 256;
constexpr int64_t kPieceCost = 64;
constexpr int kPiecesInDebt = 64;

// gRPC may ignore a call, which then never ends. So beyond this many, their own records count.
constexpr size_t kFreeCalls = 1024;
constexpr int64_t kCallCost = 256;

}  // namespace

template <size_t N>
bool FrameMeter::Splitter<N>::TakeHeader(std::string_view& bytes) {
  if (body_left > 0) return false;
  if (filled == N) filled = 0;
  const size_t size = std::min(N - filled, bytes.size());
  std::copy_n(bytes.begin(), size, header.begin() + filled);
  bytes.remove_prefix(size);
  filled += size;
  return filled == N;
}

template <size_t N>
std::string_view FrameMeter::Splitter<N>::TakeBody(std::string_view& bytes) {
  const std::string_view body = bytes.substr(0, body_left);
  bytes.remove_prefix(body.size());
  body_left -= body.size();
  return body;
}

template <size_t N>
uint32_t FrameMeter::Splitter<N>::Number(size_t at, size_t size) const {
  uint32_t number = 0;
  for (size_t i = at; i < at + size; ++i) number = number << 8 | header[i];
  return number;
}

void FrameMeter::Messages::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    if (body_left == 0 && filled % header.size() == 0) ++begun;
    if (TakeHeader(bytes)) body_left = Number(1, 4);
    TakeBody(bytes);
  }
}

void FrameMeter::Frames::Add(std::string_view bytes, const auto& on_header, const auto& on_data) {
  while (!bytes.empty()) {
    if (TakeHeader(bytes)) {
      body_left = Number(0, 3);
      on_header();
    }
    const std::string_view piece = TakeBody(bytes);
    if (!piece.empty() && type() == kDataFrame) on_data(piece);
  }
}

void FrameMeter::Read(std::string_view bytes) {
  const auto on_header = [this] {
    if (read_.type() == kResetFrame) calls_.erase(read_.call());
    if (read_.type() != kHeadersFrame || read_.call() <= last_call_) return;
    last_call_ = read_.call();
    Call& call = calls_[last_call_];
    if (calls_.size() > kFreeCalls) call.itself.emplace(connection_, kCallCost);
  };
  read_.Add(bytes, on_header, [this](std::string_view piece) {
    const auto found = calls_.find(read_.call());
    if (found == calls_.end()) return;
    Call& call = found->second;
    call.requests.Add(piece);
    if (piece.size() >= kTinyPieceBytes || ++call.tiny_pieces < kPiecesInDebt) return;
    call.tiny_pieces = 0;
    call.debts.push_back({call.requests.begun, {connection_, kPiecesInDebt * kPieceCost}});
  });
}

// Each message has one reply, in order, and none comes before its message is freed.
void FrameMeter::Write(std::string_view bytes) {
  const auto on_header = [this] {
    const bool trailers = written_.type() == kHeadersFrame && (written_.flags() & kEndFlag) != 0;
    if (trailers || written_.type() == kResetFrame) ending_.push_back(written_.call());
  };
  written_.Add(bytes, on_header, [this](std::string_view piece) {
    const auto found = calls_.find(written_.call());
    if (found == calls_.end()) return;
    Call& call = found->second;
    call.replies.Add(piece);
    while (!call.debts.empty() && call.debts.front().message <= call.replies.begun) {
      call.debts.pop_front();
    }
  });
}

void FrameMeter::EndWrite() {
  for (const uint32_t call : ending_) calls_.erase(call);
  ending_.clear();
}

}  // namespace warpstring
