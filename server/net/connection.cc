#include "server/net/connection.h"

#include "server/scheduler/account.h"

namespace warpstring {

Connection::Charge::Charge(std::shared_ptr<Connection> connection, int64_t bytes)
    : connection_(std::move(connection)), bytes_(bytes) {
  if (connection_ == nullptr) return;
  position_ = connection_->charged_.fetch_add(bytes);
  connection_->held_ += bytes;
  connection_->memory_->Take(bytes);
}

Connection::Charge::~Charge() {
  if (connection_ == nullptr) return;
  connection_->held_ -= bytes_;
  for (Snapshot* snapshot : {&connection_->at_sample_, &connection_->at_shedding_}) {
    if (position_ < snapshot->charged) snapshot->freed += bytes_;
  }
  connection_->memory_->Give(bytes_);
}

// One that holds nothing always may, so a call can say whose it is.
bool Connection::MayRead() const {
  const int64_t used = memory_->used();
  return used <= memory_->mark() || held_ == 0 ||
         WithinShare(held_ + siblings_held_, memory_->max_bytes() - used);
}

void Connection::Pause() {
  paused_ = true;
  memory_->RaiseAlarm();
}

// In this order, nothing is taken for held whose freeing would not be seen.
void Connection::Take(Snapshot& snapshot) {
  snapshot.freed = 0;
  snapshot.charged = charged_.load();
  snapshot.held = held_;
}

void Connection::ResumeIfAllowed() {
  if (!paused_ || !MayRead()) return;
  paused_ = false;
  if (const std::shared_ptr<Socket> socket = socket_.lock()) socket->Resume();
}

}  // namespace warpstring
