#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "warpstring/client_options.h"
#include "warpstring/error_detail.h"
#include "warpstring/pattern_set.h"
#include "warpstring/rows.h"
#include "warpstring/shared_region.h"
#include "warpstring/v1/arithmetic.pb.h"
#include "warpstring/v1/distance.pb.h"
#include "warpstring/v1/hash.pb.h"
#include "warpstring/v1/min_hash.pb.h"
#include "warpstring/v1/search.pb.h"
#include "warpstring/v1/server_info.pb.h"
#include "warpstring/v1/transform.pb.h"

namespace warpstring {
namespace client {

class Dispatcher;

enum class Health : uint8_t { kServing, kNotServing };

}  // namespace client

// Calls a Warpstring server, or several replicas in turn. Thread-safe, and cheap to copy: copies
// share their connections.
//
// Each call blocks until it has a whole reply or an error. Large input is cut between rows, the
// pieces travel side by side, through shared memory where the server offers it, and their replies
// are joined into the one that a single call would give. A request that names a SharedSpan is sent
// as it is.
//
// A busy, draining or lost replica is retried as ClientOptions::retry says, so UNAVAILABLE means
// that the attempts or the time ran out. A client that has never had a connection does not retry:
// a wrong address, CA or name is reported at once.
// client::GetErrorDetail gives the row and the reason of an error that came from the server.
class Client {
 public:
  // Checks the options and reads the files that they name. The first call connects, and later ones
  // reconnect as needed.
  static absl::StatusOr<Client> Create(const ClientOptions& options = {});

  absl::StatusOr<v1::TransformResponse> Transform(const v1::TransformRequest& request,
                                                  const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::SearchResponse> Search(const v1::SearchRequest& request,
                                            const client::CallOptions& options = {}) const;

  // Searches for `patterns`, sending only their id where the server has them already.
  // `request.patterns` must be unset.
  absl::StatusOr<v1::SearchResponse> Search(const v1::SearchRequest& request,
                                            const client::PatternSet& patterns,
                                            const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::HashResponse> Hash(const v1::HashRequest& request,
                                        const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::HashWindowsResponse> HashWindows(
      const v1::HashWindowsRequest& request, const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::MinHashResponse> MinHash(const v1::MinHashRequest& request,
                                              const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::EditDistanceResponse> EditDistance(
      const v1::EditDistanceRequest& request, const client::CallOptions& options = {}) const;

  // Every piece of the input travels with the candidates. If those are too many for one request,
  // they are cut too.
  absl::StatusOr<v1::NearestResponse> Nearest(const v1::NearestRequest& request,
                                              const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::MultiplyResponse> Multiply(const v1::MultiplyRequest& request,
                                                const client::CallOptions& options = {}) const;

  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(
      const client::CallOptions& options = {}) const;

  // Asks grpc.health.v1 about the server as a whole. One that is draining is kNotServing. Of
  // several replicas, it asks one that is serving, if there is any.
  absl::StatusOr<client::Health> CheckHealth(const client::CallOptions& options = {}) const;

  // Tries shared memory now. Gives the socket that took a region, which also suits
  // SharedRegion::Attach, or an error that says why large input goes through gRPC.
  absl::StatusOr<std::string> FindSharedMemory(const client::CallOptions& options = {}) const;

 private:
  friend class BitBuffer;

  explicit Client(std::shared_ptr<client::Dispatcher> dispatcher)
      : dispatcher_(std::move(dispatcher)) {}

  std::shared_ptr<client::Dispatcher> dispatcher_;
};

}  // namespace warpstring
