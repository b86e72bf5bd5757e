#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cli/chunk.h"
#include "warpstring/client.h"

namespace warpstring::cli {

// Calls a method of Client, or a function like one, with the chunk's rows as the input. Lines go as
// they are. Fields are packed, as they may hold line breaks.
template <typename Method, typename Request>
std::invoke_result_t<Method, const Client&, Request, const client::CallOptions&> Send(
    const Client& client, Method method, Request request, const Chunk& chunk,
    client::CallOptions options) {
  if (chunk.format == nullptr) {
    options.lines = chunk.Body();
  } else {
    client::RowsBuilder builder;
    for (const Record& record : chunk.records) builder.Add(record.text);
    absl::StatusOr<v1::Rows> rows = builder.Build();
    if (!rows.ok()) return rows.status();
    *request.mutable_input() = *std::move(rows);
  }
  return std::invoke(method, client, std::move(request), options);
}

}  // namespace warpstring::cli
