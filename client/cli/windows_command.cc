#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/numbers.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"
#include "client/cli/send.h"

namespace warpstring::cli {
namespace {

// Each byte of input becomes 12 of reply and 17 or more of output.
constexpr size_t kChunkBytes = size_t{256} << 10;
// A selection that keeps so few windows that chunks can have their usual size.
constexpr int kSparse = 16;
constexpr int kDigits = 16;

bool Fits(const v1::HashWindowsResponse& response, const Chunk& chunk) {
  const auto& offsets = response.row_offsets();
  return offsets.size() == chunk.row_count + 1 && std::is_sorted(offsets.begin(), offsets.end()) &&
         std::cmp_equal(*offsets.rbegin(), response.values_size()) &&
         response.positions_size() == response.values_size();
}

void AppendText(const v1::HashWindowsResponse& response, int begin, int end, std::string& out) {
  for (int i = begin; i < end; ++i) {
    if (i > begin) out += ' ';
    AppendHex(response.values(i), kDigits, out);
  }
  out += '\n';
}

void AppendArrays(const v1::HashWindowsResponse& response, int begin, int end, JsonLine& json) {
  json.BeginArray("positions");
  for (int i = begin; i < end; ++i) json.Number("", response.positions(i));
  json.EndArray().BeginArray("hashes");
  for (int i = begin; i < end; ++i) json.Hex("", response.values(i), kDigits);
  json.EndArray();
}

class WindowsCommand : public RowCommand {
 public:
  WindowsCommand(const Remote& remote, v1::HashWindowsRequest request, bool json)
      : remote_(remote), request_(std::move(request)), json_(json) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const absl::StatusOr<v1::HashWindowsResponse> response = Send(
        remote_.client(), &Client::HashWindows, remote_.WithSteps(request_), chunk, {.stop = stop});
    if (!response.ok()) return response.status();
    if (!Fits(*response, chunk)) return MismatchedReply();

    for (int row = 0; row < chunk.row_count; ++row) {
      const auto begin = static_cast<int>(response->row_offsets(row));
      const auto end = static_cast<int>(response->row_offsets(row + 1));
      if (json_) {
        JsonLine json(result.text);
        json.Bytes("file", chunk.file).Number("line", chunk.LineOf(row));
        AppendArrays(*response, begin, end, json);
        json.End();
      } else {
        AppendText(*response, begin, end, result.text);
      }
    }
    return absl::OkStatus();
  }

 private:
  const Remote& remote_;
  v1::HashWindowsRequest request_;
  bool json_;
};

}  // namespace

absl::StatusOr<v1::HashWindowsRequest> MakeWindowsRequest(const Arguments& arguments) {
  v1::HashWindowsRequest request;
  NumberFlags numbers;
  request.set_window_bytes(
      numbers.Read<int32_t>("--window-bytes", arguments.window_bytes, 1).value_or(0));
  if (const auto base = numbers.Read<uint64_t>("--base", arguments.base, 1)) {
    request.mutable_polynomial()->set_base(*base);
  }
  if (const auto modulus =
          numbers.Read<uint64_t>("--modulus", arguments.modulus, 2, uint64_t{1} << 63)) {
    request.mutable_polynomial()->set_modulus(*modulus);
  }
  if (arguments.dna) request.mutable_dna();
  if (const auto seed = numbers.Read<uint32_t>("--seed", arguments.seed, 0)) {
    request.mutable_dna()->set_seed(*seed);
  }
  if (const auto span = numbers.Read<int32_t>("--minimizer-span", arguments.minimizer_span, 1)) {
    request.set_minimizer_span(*span);
  }
  if (const auto scaled = numbers.Read<int64_t>("--scaled", arguments.scaled, 1)) {
    request.set_scaled(*scaled);
  }
  if (!numbers.status().ok()) return numbers.status();
  return request;
}

absl::StatusOr<int> RunWindows(const Arguments& arguments, Output& output) {
  absl::StatusOr<v1::HashWindowsRequest> request = MakeWindowsRequest(arguments);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const bool is_sparse = request->minimizer_span() >= kSparse || request->scaled() >= kSparse;
  WindowsCommand command(*remote, *std::move(request), arguments.json);
  return remote->Stream(arguments, command, output,
                        is_sparse ? ReadLimits().chunk_bytes : kChunkBytes);
}

}  // namespace warpstring::cli
