#include "server/rpc/uploads.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/scheduler/account.h"

namespace warpstring {
namespace {

// Flow control lets this much in unasked, so waiting would save nothing.
constexpr int64_t kSmallUploadBytes = 64 << 10;
// On a fast link it grows to let in this much of each call.
constexpr int64_t kMostUnaskedBytes = 4 << 20;
// Enough for the calls that a client library has in flight.
constexpr int64_t kLeastUnaskedCapacity = 32 << 20;
// After this long an upload holds up only its own client.
constexpr absl::Duration kFreshUploadTime = absl::Seconds(1);

}  // namespace

Uploads::Uploads(int64_t capacity, int64_t max_request_bytes, absl::Duration max_time)
    : capacity_(capacity),
      unasked_capacity_(std::max(capacity / 3, kLeastUnaskedCapacity)),
      first_guess_(max_request_bytes / 2),
      max_time_(max_time) {}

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
  ++sender.waiting_count_;
  GiveTurnsAndShed(sender, lock);
}

bool Uploads::Arrive(Upload& upload, std::optional<int64_t> bytes) {
  Lock lock(mutex_);
  if (upload.state_ == Upload::State::kOutside) return false;
  End(upload);
  Sender& sender = upload.sender_;
  if (bytes) {
    const auto fade = [&](int64_t peak) { return std::max(*bytes, peak - peak / 8); };
    sender.expected_bytes_ = fade(Expected(sender));
    sender.seen_bytes_ = fade(sender.seen_bytes_);
  }
  GiveTurnsAndShed(sender, lock);
  return true;
}

bool Uploads::Keep(Upload& upload) {
  const Lock lock(mutex_);
  upload.kept_ = upload.state_ != Upload::State::kOutside;
  return upload.kept_;
}

bool Uploads::Withdraw(Upload& upload) {
  Lock lock(mutex_);
  if (upload.state_ != Upload::State::kWaiting) return false;
  StopWaiting(upload);
  GiveTurns(lock);
  return true;
}

bool Uploads::Shed(uint64_t connection, bool all) {
  std::vector<Upload*> shed;
  bool has_any = false;
  const auto gather = [&](const Ring<Upload, &Upload::link_>& ring) {
    for (Upload* upload = ring.first(); upload != nullptr; upload = ring.After(*upload)) {
      if (upload->connection_ != connection) continue;
      has_any = true;
      if (!IsBusy(*upload)) shed.push_back(upload);
    }
  };
  Lock lock(mutex_);
  gather(receiving_);
  for (Sender* sender = waiting_.first(); sender != nullptr; sender = waiting_.After(*sender)) {
    gather(sender->waiting_);
  }
  if (!all) shed.erase(shed.begin(), shed.begin() + std::ssize(shed) / 2);
  for (Upload* upload : shed) {
    // Its retry must wait for room.
    upload->sender_.expected_bytes_ = Expected(upload->sender_);
    upload->state_ == Upload::State::kWaiting ? StopWaiting(*upload) : End(*upload);
  }
  GiveTurns(lock);
  for (Upload* upload : shed) upload->OnShed();
  return has_any;
}

void Uploads::Review(absl::Time now) {
  std::vector<Upload*> overdue;
  Lock lock(mutex_);
  for (Upload* upload = receiving_.first(); upload != nullptr; upload = receiving_.After(*upload)) {
    if (!upload->seen_) upload->seen_ = now;
    if (upload->state_ == Upload::State::kFresh && now - *upload->seen_ >= kFreshUploadTime) {
      upload->state_ = Upload::State::kApart;
      fresh_bytes_ -= upload->bytes_;
    }
    if (now - *upload->seen_ >= max_time_ && !IsBusy(*upload)) overdue.push_back(upload);
  }
  for (Upload* upload : overdue) End(*upload);
  GiveTurns(lock);
  for (Upload* upload : overdue) upload->OnOverdue();
}

int64_t Uploads::Expected(const Sender& sender) const {
  return std::min(sender.expected_bytes_.value_or(first_guess_), capacity_);
}

// A client's first upload may take any room, and its further ones only the first half. Once a first
// one finds none, it sets `full`, and the room that comes free is kept for it. A mere guess
// keeps no room and waits for none, or new clients that stall would hold up everyone. Should it be
// wrong for many at once, the connections' memory sheds some.
bool Uploads::MayBegin(const Sender& sender, bool& full) const {
  const int64_t bytes = Expected(sender);
  if (bytes <= kSmallUploadBytes) return true;
  if (!sender.expected_bytes_) {
    return sender.receiving_bytes_ == 0 || sender.receiving_bytes_ + bytes <= capacity_ / 4;
  }
  if (full) return false;
  if (sender.receiving_bytes_ > 0) {
    return sender.receiving_bytes_ + bytes <= capacity_ / 4 &&
           fresh_bytes_ + bytes <= capacity_ / 2;
  }
  full = fresh_bytes_ + bytes > capacity_;
  return !full;
}

// Nothing may end an upload before its OnTurn has returned, or once it is kept.
bool Uploads::IsBusy(const Upload& upload) const {
  return upload.kept_ || std::ranges::count(open_rounds_, upload.round_) > 0;
}

void Uploads::Begin(Upload& upload) {
  upload.state_ = upload.sender_.expected_bytes_ ? Upload::State::kFresh : Upload::State::kApart;
  upload.bytes_ = Expected(upload.sender_);
  upload.sender_.receiving_bytes_ += upload.bytes_;
  if (upload.state_ == Upload::State::kFresh) fresh_bytes_ += upload.bytes_;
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
  --upload.sender_.waiting_count_;
  CountUnasked(upload.sender_);
}

// A guess does not count, or a new client's first burst of small calls would be refused.
void Uploads::CountUnasked(Sender& sender) {
  const int64_t each =
      sender.seen_bytes_ > kSmallUploadBytes ? std::min(sender.seen_bytes_, kMostUnaskedBytes) : 0;
  const int64_t bytes = sender.waiting_count_ * each;
  unasked_bytes_ += bytes - std::exchange(sender.unasked_bytes_, bytes);
}

// The newest go, and a client always keeps one.
void Uploads::GiveTurnsAndShed(Sender& sender, Lock& lock) {
  std::vector<Upload*> shed;
  CountUnasked(sender);
  while (sender.waiting_count_ > 1 && sender.unasked_bytes_ > 0 &&
         !WithinShare(sender.unasked_bytes_, unasked_capacity_ - unasked_bytes_)) {
    StopWaiting(*shed.emplace_back(sender.waiting_.last()));
  }
  GiveTurns(lock);
  for (Upload* upload : shed) upload->OnNoRoom();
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
    const int64_t round = open_rounds_.emplace_back(++last_round_);
    for (Upload* upload : begun) upload->round_ = round;
    lock.unlock();
    for (Upload* upload : begun) upload->OnTurn();
    lock.lock();
    std::erase(open_rounds_, round);
  }
  lock.unlock();
}

}  // namespace warpstring
