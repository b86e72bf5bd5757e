#include "server/rpc/uploads.h"

#include <algorithm>
#include <vector>

namespace warpstring {
namespace {

// Flow control lets this much in unasked, so waiting would save nothing.
constexpr int64_t kSmallUploadBytes = 64 << 10;
// After this long an upload holds up only its own client.
constexpr absl::Duration kFreshUploadTime = absl::Seconds(1);

}  // namespace

Uploads::Uploads(int64_t capacity, int64_t max_request_bytes, absl::Duration max_time)
    : capacity_(capacity), first_guess_(max_request_bytes / 2), max_time_(max_time) {}

void Uploads::Add(Upload& upload) {
  Sender& sender = upload.sender_;
  Lock lock(mutex_);
  if (bool full = !waiting_.empty(); sender.waiting_.empty() && MayBegin(sender, full)) {
    Begin(upload);
    lock.unlock();
    upload.OnTurn();
    return;
  }
  upload.state_ = Upload::State::kWaiting;
  if (sender.waiting_.empty()) waiting_.PushBack(sender);
  sender.waiting_.PushBack(upload);
  GiveTurns(lock);
}

bool Uploads::Arrive(Upload& upload, std::optional<int64_t> bytes) {
  Lock lock(mutex_);
  if (upload.state_ == Upload::State::kOutside) return false;
  End(upload);
  if (bytes) {
    const int64_t expected = Expected(upload.sender_);
    upload.sender_.expected_bytes_ = std::max(*bytes, expected - expected / 8);
  }
  GiveTurns(lock);
  return true;
}

bool Uploads::Withdraw(Upload& upload) {
  Lock lock(mutex_);
  if (upload.state_ != Upload::State::kWaiting) return false;
  StopWaiting(upload);
  GiveTurns(lock);
  return true;
}

void Uploads::Review(absl::Time now) {
  std::vector<Upload*> overdue;
  Lock lock(mutex_);
  for (Upload* upload = receiving_.first(); upload != nullptr; upload = receiving_.After(*upload)) {
    if (!upload->seen_) upload->seen_ = now;
    if (upload->state_ == Upload::State::kFresh && now - *upload->seen_ >= kFreshUploadTime) {
      upload->state_ = Upload::State::kSlow;
      fresh_bytes_ -= upload->bytes_;
    }
    // OnOverdue must not overtake OnTurn.
    if (now - *upload->seen_ >= max_time_ && giving_turns_ == 0) overdue.push_back(upload);
  }
  for (Upload* upload : overdue) End(*upload);
  GiveTurns(lock);
  for (Upload* upload : overdue) upload->OnOverdue();
}

int64_t Uploads::Expected(const Sender& sender) const {
  return std::min(sender.expected_bytes_.value_or(first_guess_), capacity_);
}

// A client's first upload may take any room, and its further ones only the first half. Once a first
// one finds none, it sets `full`, and the room that comes free is kept for it.
bool Uploads::MayBegin(const Sender& sender, bool& full) const {
  const int64_t bytes = Expected(sender);
  if (bytes <= kSmallUploadBytes) return true;
  if (full) return false;
  if (sender.receiving_bytes_ > 0) {
    return sender.receiving_bytes_ + bytes <= capacity_ / 4 &&
           fresh_bytes_ + bytes <= capacity_ / 2;
  }
  full = fresh_bytes_ + bytes > capacity_;
  return !full;
}

void Uploads::Begin(Upload& upload) {
  upload.state_ = Upload::State::kFresh;
  upload.bytes_ = Expected(upload.sender_);
  upload.sender_.receiving_bytes_ += upload.bytes_;
  fresh_bytes_ += upload.bytes_;
  receiving_.PushBack(upload);
}

void Uploads::End(Upload& upload) {
  if (upload.state_ == Upload::State::kFresh) fresh_bytes_ -= upload.bytes_;
  upload.sender_.receiving_bytes_ -= upload.bytes_;
  upload.state_ = Upload::State::kOutside;
  receiving_.Remove(upload);
}

void Uploads::StopWaiting(Upload& upload) {
  upload.state_ = Upload::State::kOutside;
  upload.sender_.waiting_.Remove(upload);
  if (upload.sender_.waiting_.empty()) waiting_.Remove(upload.sender_);
}

void Uploads::GiveTurns(Lock& lock) {
  std::vector<Upload*> begun;
  bool full = false;
  for (Sender* sender = waiting_.first(); sender != nullptr;) {
    if (!MayBegin(*sender, full)) {
      sender = waiting_.After(*sender);
      continue;
    }
    Sender* const next = waiting_.After(*sender);
    Upload& upload = *begun.emplace_back(sender->waiting_.first());
    StopWaiting(upload);
    Begin(upload);
    const bool has_more = !sender->waiting_.empty();
    if (has_more) waiting_.MoveToBack(*sender);
    if (next != nullptr || !has_more) sender = next;
  }
  if (!begun.empty()) {
    ++giving_turns_;
    lock.unlock();
    for (Upload* upload : begun) upload->OnTurn();
    lock.lock();
    --giving_turns_;
  }
  lock.unlock();
}

}  // namespace warpstring
