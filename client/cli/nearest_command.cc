#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/numbers.h"
#include "client/cli/read_whole.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"
#include "client/cli/send.h"
#include "client/lib/server_errors.h"

namespace warpstring::cli {
namespace {

constexpr int64_t kMostNeighboursAtOnce = int64_t{256} << 10;

// The candidates travel with each chunk, so it should be as large as lets all the chunks in flight
// end well within their timeout. A pair costs the product of its lengths, each taken as at
// least 32.
size_t NearestChunkBytes(const std::vector<std::string_view>& candidates, v1::Backend backend) {
  constexpr size_t kLeastCells = 32;
  constexpr size_t kShortLineBytes = 8;
  // A CPU takes as long for one short line as for the 16 that fill a vector.
  constexpr size_t kLeastBytes = 1024;
  size_t candidate_cells = 0;
  for (const std::string_view each : candidates)
    candidate_cells += std::max(each.size(), kLeastCells);
  const size_t work = size_t{1} << (backend == v1::BACKEND_CUDA ? 43 : 35);
  return std::clamp<size_t>(work / candidate_cells / kLeastCells * kShortLineBytes, kLeastBytes,
                            size_t{256} << 10);
}

class NearestCommand : public RowCommand {
 public:
  NearestCommand(const Remote& remote, v1::NearestRequest request, std::vector<int64_t> lines,
                 const Arguments& arguments)
      : remote_(remote),
        request_(remote.WithSteps(std::move(request))),
        candidates_(*client::ViewRows(request_.candidates())),
        candidate_lines_(std::move(lines)),
        candidate_file_(DisplayName(arguments.candidates)),
        json_(arguments.json) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const absl::StatusOr<v1::NearestResponse> response =
        Send(remote_.client(), &Client::Nearest, request_, chunk, {.stop = stop});
    if (!response.ok()) return AtCandidate(response.status());
    if (!Fits(*response, chunk)) return MismatchedReply();

    LineCursor cursor(chunk);
    int end = 0;
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      const int begin = end;
      while (end < response->rows_size() && response->rows(end) == row) ++end;
      if (json_) {
        AppendJson(chunk.file, cursor.Seek(row), *response, begin, end, result.text);
      } else {
        AppendText(cursor.Seek(row), *response, begin, end, result.text);
      }
    }
    return absl::OkStatus();
  }

  int64_t MostLinesAtOnce() const override {
    const int64_t each = std::clamp<int64_t>(request_.top_k(), 1, std::ssize(candidates_));
    return std::max<int64_t>(kMostNeighboursAtOnce / each, 1);
  }

  const std::vector<std::string_view>& candidates() const { return candidates_; }

 private:
  absl::Status AtCandidate(const absl::Status& error) const {
    if (!client::BlamesCandidates(error)) return error;
    const v1::ErrorDetail detail = *client::GetErrorDetail(error);
    std::string place = candidate_file_;
    if (detail.has_row() && detail.row() >= 0 && detail.row() < std::ssize(candidate_lines_)) {
      absl::StrAppend(&place, ":", candidate_lines_[detail.row()]);
    }
    return {error.code(), place + ": " + detail.message()};
  }

  bool Fits(const v1::NearestResponse& response, const Chunk& chunk) const {
    const auto& rows = response.rows();
    const auto& candidates = response.candidate_rows();
    return candidates.size() == rows.size() && response.distances_size() == rows.size() &&
           std::is_sorted(rows.begin(), rows.end()) &&
           (rows.empty() || *rows.rbegin() < chunk.row_count) &&
           std::all_of(candidates.begin(), candidates.end(),
                       [&](uint32_t candidate) { return candidate < candidates_.size(); });
  }

  void AppendText(const Line& line, const v1::NearestResponse& response, int begin, int end,
                  std::string& out) const {
    if (begin == end) out.append(line.Text()).append("\t\t\n");
    for (int i = begin; i < end; ++i) {
      out.append(line.Text()).append("\t");
      out.append(candidates_[response.candidate_rows(i)]).append("\t");
      AppendDecimal(response.distances(i), out);
      out += '\n';
    }
  }

  void AppendJson(std::string_view file, const Line& line, const v1::NearestResponse& response,
                  int begin, int end, std::string& out) const {
    JsonLine json(out);
    json.Bytes("file", file).Number("line", line.number).Bytes("text", line.Text());
    json.BeginArray("matches");
    for (int i = begin; i < end; ++i) {
      const uint32_t candidate = response.candidate_rows(i);
      json.BeginObject("").Number("line", candidate_lines_[candidate]);
      json.Bytes("text", candidates_[candidate]).Number("distance", response.distances(i));
      json.EndObject();
    }
    json.EndArray().End();
  }

  const Remote& remote_;
  const v1::NearestRequest request_;
  const std::vector<std::string_view> candidates_;  // In request_.
  const std::vector<int64_t> candidate_lines_;
  const std::string candidate_file_;
  const bool json_;
};

absl::StatusOr<v1::Rows> ReadCandidates(const std::string& path, std::vector<int64_t>* lines) {
  client::RowsBuilder builder;
  bool is_empty = true;
  absl::Status status = ReadWhole(path, {}, [&](const Chunk& chunk, FilePosition /*position*/) {
    LineCursor cursor(chunk);
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      const Line& line = cursor.Seek(row);
      if (line.Text().empty()) continue;
      builder.Add(line.Text());
      is_empty = false;
      if (lines != nullptr) lines->push_back(line.number);
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  if (is_empty) return absl::InvalidArgumentError(DisplayName(path) + ": there are no candidates");
  return builder.Build();
}

}  // namespace

absl::StatusOr<v1::NearestRequest> MakeNearestRequest(const Arguments& arguments,
                                                      std::vector<int64_t>* lines) {
  v1::NearestRequest request;
  NumberFlags numbers;
  request.set_top_k(numbers.Read<int32_t>("--top-k", arguments.top_k, 1).value_or(0));
  if (const auto most = numbers.Read<int32_t>("--max-distance", arguments.max_distance, 0)) {
    request.set_max_distance(*most);
  }
  if (!numbers.status().ok()) return numbers.status();
  if (arguments.candidates == "-" && std::ranges::count(arguments.files, "-") > 0) {
    return absl::InvalidArgumentError(
        "the candidates and the lines cannot both come from standard input");
  }
  absl::StatusOr<v1::Rows> candidates = ReadCandidates(arguments.candidates, lines);
  if (!candidates.ok()) return candidates.status();
  *request.mutable_candidates() = *std::move(candidates);
  return request;
}

absl::StatusOr<int> RunNearest(const Arguments& arguments, Output& output) {
  std::vector<int64_t> lines;
  absl::StatusOr<v1::NearestRequest> request = MakeNearestRequest(arguments, &lines);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const absl::StatusOr<v1::GetServerInfoResponse> info = remote->client().GetServerInfo();
  if (!info.ok()) return info.status();
  NearestCommand command(*remote, *std::move(request), std::move(lines), arguments);
  return remote->Stream(arguments, command, output,
                        NearestChunkBytes(command.candidates(), info->backend()));
}

}  // namespace warpstring::cli
