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
  if (position_ < connection_->cut_) connection_->freed_before_cut_ += bytes_;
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

void Connection::ResumeIfAllowed() {
  if (!paused_ || !MayRead()) return;
  paused_ = false;
  if (const std::shared_ptr<Socket> socket = socket_.lock()) socket->Resume();
}

}  // namespace warpstring
