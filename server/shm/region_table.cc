#include "server/shm/region_table.h"

#include <openssl/rand.h>

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"

namespace warpstring {
namespace {

absl::Status CheckRoom(int64_t wanted, int64_t used, int64_t limit, const char* what,
                       const char* flag) {
  if (wanted <= limit - used) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("no room for ", wanted, " more beside ", used, " ",
                                             what, "; the limit is ", limit, " (", flag, ")"));
}

}  // namespace

RegionTable::RegionTable(ShmOptions options, Pinner pin)
    : options_(std::move(options)), pin_(std::move(pin)) {}

RegionTable::~RegionTable() {
  const std::scoped_lock lock(mutex_);
  by_id_.clear();
}

absl::StatusOr<std::string> RegionTable::Attach(const ShmClient& client, int file) {
  const absl::StatusOr<int64_t> size = SizeOfSealedFile(file);
  if (!size.ok()) return size.status();
  std::string id(kIdBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(id.data()), kIdBytes) != 1) {
    return absl::InternalError("OpenSSL has no random bytes");
  }
  WS_RETURN_IF_ERROR(Charge(client, *size));
  absl::StatusOr<std::unique_ptr<Region>> mapped = Region::Map(file, *size, pin_);
  if (!mapped.ok()) {
    Refund(client, *size);
    return mapped.status();
  }
  RegionPtr region(mapped->release(), [this, client, bytes = *size](const Region* unused) {
    worker_.Post([this, client, bytes, unused] {
      delete unused;
      Refund(client, bytes);
    });
  });
  const std::scoped_lock lock(mutex_);
  by_id_.emplace(id, std::move(region));
  return id;
}

void RegionTable::Detach(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  by_id_.erase(id);
}

RegionPtr RegionTable::Find(std::string_view id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

ShmUsage RegionTable::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

absl::Status RegionTable::Charge(const ShmClient& client, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_client_.find(client);
  const ShmUsage own = found == by_client_.end() ? ShmUsage() : found->second;
  WS_RETURN_IF_ERROR(
      CheckRoom(bytes, usage_.bytes, options_.max_bytes, "bytes in all", "--max-shm-bytes"));
  WS_RETURN_IF_ERROR(CheckRoom(bytes, own.bytes, options_.client_bytes(), "bytes of this client",
                               "--max-client-shm-bytes"));
  WS_RETURN_IF_ERROR(
      CheckRoom(1, usage_.regions, options_.max_regions, "regions in all", "--max-shm-regions"));
  WS_RETURN_IF_ERROR(CheckRoom(1, own.regions, options_.client_regions(), "regions of this client",
                               "half of --max-shm-regions"));
  by_client_[client] = {.regions = own.regions + 1, .bytes = own.bytes + bytes};
  ++usage_.regions;
  usage_.bytes += bytes;
  return absl::OkStatus();
}

void RegionTable::Refund(const ShmClient& client, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  --usage_.regions;
  usage_.bytes -= bytes;
  ShmUsage& own = by_client_.at(client);
  own.bytes -= bytes;
  if (--own.regions == 0) by_client_.erase(client);
}

}  // namespace warpstring
