#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "warpstring/client.h"

namespace warpstring::client {

// Answers on a loopback port with whatever its handlers return. They run on several threads.
class FakeServer {
 public:
  template <typename Request, typename Response>
  using Handler = std::function<absl::StatusOr<Response>(const Request&)>;

  // An empty one answers UNIMPLEMENTED.
  struct Handlers {
    Handler<v1::TransformRequest, v1::TransformResponse> transform;
    Handler<v1::SearchRequest, v1::SearchResponse> search;
    Handler<v1::HashRequest, v1::HashResponse> hash;
    Handler<v1::HashWindowsRequest, v1::HashWindowsResponse> hash_windows;
    Handler<v1::MultiplyRequest, v1::MultiplyResponse> multiply;
    Handler<v1::GetServerInfoRequest, v1::GetServerInfoResponse> get_server_info;
  };

  // Takes a free port unless `address` is given.
  explicit FakeServer(Handlers handlers, const std::string& address = "");
  ~FakeServer();

  const std::string& address() const { return address_; }
  // The far end of each connection that has made a call.
  std::set<std::string> Peers() const;
  void SetServing(bool serving);
  // From now on, refuses calls without this bearer token, and quotes their header as it does.
  void RequireToken(const std::string& token);

 private:
  class Service;

  std::unique_ptr<Service> service_;
  std::string address_;
};

// An error that carries `detail`, as the real server's do. Its code and message are filled in.
absl::Status ServerError(absl::StatusCode code, const std::string& message, v1::ErrorDetail detail);

}  // namespace warpstring::client
