#pragma once

#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/chunk.h"
#include "client/cli/chunk_reader.h"
#include "client/cli/output.h"
#include "client/cli/row_command.h"
#include "warpstring/client.h"

namespace warpstring::cli {

// The rows of Transform's reply.
class ChangedRows {
 public:
  ChangedRows() = default;
  ChangedRows(const ChangedRows&) = delete;
  ChangedRows& operator=(const ChangedRows&) = delete;

  // Returns the call's error, or one of its own unless the reply has `count` rows.
  absl::Status Take(absl::StatusOr<v1::TransformResponse> response, int64_t count);

  const std::vector<std::string_view>& rows() const { return rows_; }

 private:
  v1::TransformResponse response_;
  std::vector<std::string_view> rows_;
};

// The server as the command line describes it: where it is, and the steps that it runs first.
class Remote {
 public:
  // Checks --step and the options of the files and the connection. Nothing is sent yet.
  static absl::StatusOr<Remote> Create(const Arguments& arguments);

  const Client& client() const { return client_; }

  // `request` with the steps.
  template <typename Request>
  Request WithSteps(Request request) const {
    for (const v1::Step& step : steps_) *request.add_steps() = step;
    return request;
  }

  // Whether the steps leave every character where it is, and every byte beyond ASCII as it is.
  bool StepsKeepLayout() const;

  absl::Status ApplySteps(const Chunk& chunk, const std::stop_token& stop,
                          ChangedRows& changed) const;

  // Streams the files through `command`, and returns the exit status.
  // A call without rows goes first, so that bad options are refused before any input is read.
  absl::StatusOr<int> Stream(const Arguments& arguments, RowCommand& command, Output& output,
                             size_t chunk_bytes = ReadLimits().chunk_bytes) const;

 private:
  Remote(Client client, std::vector<v1::Step> steps, InputOptions input);

  Client client_;
  std::vector<v1::Step> steps_;
  InputOptions input_;
};

}  // namespace warpstring::cli
