#include "client/lib/split_call.h"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "client/lib/server_errors.h"

namespace warpstring::client {
namespace {

// Each worker cuts a piece, sends it, and waits for its turn to add the reply. So the replies that
// wait are bounded, and one in a slot is copied once, straight into the result.
class SplitCall {
 public:
  SplitCall(const RowSlice& rows, const PieceSender& sender, PieceSize& size, Join& join,
            std::stop_source& stop)
      : weight_(rows.weight()),
        sender_(sender),
        size_(size),
        join_(join),
        stop_(stop),
        rest_(rows) {}

  absl::Status Run(int calls_in_flight) {
    const int64_t workers = std::min<int64_t>(calls_in_flight, ((weight_ - 1) / size_.get()) + 1);
    {
      std::vector<std::jthread> helpers;
      for (int64_t i = 1; i < workers; ++i) helpers.emplace_back([this] { Work(); });
      Work();
    }
    return status_;
  }

 private:
  struct Task {
    int64_t turn;
    RowSlice rows;
  };

  void Work() {
    while (const std::optional<Task> task = Cut()) {
      Complete(*task);
      const std::scoped_lock lock(turn_mutex_);
      ++turn_;
      turn_passed_.notify_all();
    }
  }

  // Input with no rows is still one piece.
  std::optional<Task> Cut() {
    const std::scoped_lock lock(cut_mutex_);
    if (has_failed_ || (rest_.empty() && next_turn_ > 0)) return std::nullopt;
    return Task{next_turn_++, rest_.TakeFront(size_.get())};
  }

  // Returns in the task's turn.
  void Complete(const Task& task) {
    RowSlice unsent = task.rows;
    int64_t max_weight = unsent.weight();
    while (true) {
      RowSlice after = unsent;
      const RowSlice piece = after.TakeFront(max_weight);
      const Delivery delivery = sender_.Send(piece);
      if (delivery.smaller_weight.has_value()) {
        size_.Shrink(*delivery.smaller_weight);
        max_weight = std::min(*delivery.smaller_weight, size_.get());
        continue;
      }
      if (delivery.status.ok()) size_.NoteSuccess(piece.weight());
      AwaitTurn(task.turn);
      if (!Add(piece, delivery) || after.empty()) return;
      unsent = after;
      max_weight = size_.get();
    }
  }

  void AwaitTurn(int64_t turn) {
    std::unique_lock lock(turn_mutex_);
    turn_passed_.wait(lock, [&] { return turn_ == turn; });
  }

  // False once the call has failed.
  bool Add(const RowSlice& piece, const Delivery& delivery) {
    if (!status_.ok()) return false;
    added_weight_ += piece.weight();
    const double progress =
        added_weight_ == weight_ ? 1 : static_cast<double>(added_weight_) / weight_;
    if (delivery.status.ok()) {
      status_ = join_.Add(delivery.Reply(piece), progress);
    } else {
      status_ = ShiftRow(delivery.status, BlamesCandidates(delivery.status) ? 0 : join_.rows());
    }
    if (status_.ok()) return true;
    stop_.request_stop();
    const std::scoped_lock lock(cut_mutex_);
    has_failed_ = true;
    return false;
  }

  const int64_t weight_;
  const PieceSender& sender_;
  PieceSize& size_;
  Join& join_;
  std::stop_source& stop_;

  std::mutex cut_mutex_;  // Guards the next three.
  RowSlice rest_;
  int64_t next_turn_ = 0;
  bool has_failed_ = false;

  std::mutex turn_mutex_;
  std::condition_variable turn_passed_;
  int64_t turn_ = 0;  // Guarded by turn_mutex_.

  // Only the worker whose turn it is touches these, and join_.
  int64_t added_weight_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status SendInPieces(const RowSlice& rows, const PieceSender& sender, int calls_in_flight,
                          PieceSize& size, Join& join, std::stop_source& stop) {
  return SplitCall(rows, sender, size, join, stop).Run(calls_in_flight);
}

}  // namespace warpstring::client
