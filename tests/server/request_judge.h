#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/backend/backend.h"

namespace warpstring {

struct RequestVerdict {
  std::string operation;  // As StreamRequest names it, or edit_bits. Empty if there is none.
  absl::Status answer;
  std::string fault;  // Empty unless the server did wrong.
};

// Takes the inputs of request_mutator.h from their bytes through to the CPU back end. It compares
// the server's own wire readers with protobuf's parser, and each result with that of a second run,
// in tiny pieces or on the device.
class RequestJudge {
 public:
  explicit RequestJudge(std::unique_ptr<Backend> device = nullptr);
  ~RequestJudge();

  RequestVerdict Judge(std::string_view input);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace warpstring
