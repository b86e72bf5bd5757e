#include "server/net/connections.h"

#include <mutex>
#include <utility>

#include "server/scheduler/account.h"

namespace warpstring {

std::shared_ptr<Connection> Connections::Add(std::weak_ptr<Connection::Socket> socket) {
  std::shared_ptr<Connection> displaced;
  std::unique_lock lock(mutex_);
  if (std::ssize(open_) >= max_count_) {
    if (strangers_.empty()) return nullptr;
    displaced = std::move(open_.extract(*strangers_.begin()).mapped());
    strangers_.erase(strangers_.begin());
  }
  auto connection = std::make_shared<Connection>(++last_id_, memory_, std::move(socket));
  open_.emplace(last_id_, connection);
  strangers_.insert(last_id_);
  lock.unlock();
  if (displaced != nullptr) displaced->Close();
  return connection;
}

void Connections::Remove(const Connection& connection) {
  const std::scoped_lock lock(mutex_);
  if (open_.erase(connection.id()) == 0 || strangers_.erase(connection.id()) > 0) return;
  if (--claims_[connection.client_] == 0) claims_.erase(connection.client_);
}

std::shared_ptr<Connection> Connections::Find(uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Connection>> Connections::All() const {
  std::vector<std::shared_ptr<Connection>> all;
  const std::scoped_lock lock(mutex_);
  all.reserve(open_.size());
  for (const auto& entry : open_) all.push_back(entry.second);
  return all;
}

bool Connections::Claim(Connection& connection, uint64_t client) {
  if (connection.claimed_) return true;
  const std::scoped_lock lock(mutex_);
  if (!strangers_.contains(connection.id())) return true;  // Claimed or closed meanwhile.
  const int64_t unclaimed = max_count_ - (std::ssize(open_) - std::ssize(strangers_));
  int& claims = claims_[client];
  if (!WithinShare(claims, unclaimed - 1)) return false;
  ++claims;
  strangers_.erase(connection.id());
  connection.client_ = client;
  connection.claimed_ = true;
  return true;
}

int64_t Connections::count() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(open_);
}

}  // namespace warpstring
