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

constexpr int32_t kUsualHashCount = 260;
// Each takes 4 bytes of reply and 9 of output.
constexpr int64_t kMostMinHashValuesAtOnce = int64_t{2} << 20;
// A typical line gives ten times its size in output.
constexpr size_t kSignatureChunkBytes = size_t{256} << 10;

class MinHashCommand : public RowCommand {
 public:
  MinHashCommand(const Remote& remote, v1::MinHashRequest request, bool json)
      : remote_(remote), request_(remote.WithSteps(std::move(request))), json_(json) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const absl::StatusOr<v1::MinHashResponse> response =
        Send(remote_.client(), &Client::MinHash, request_, chunk, {.stop = stop});
    if (!response.ok()) return response.status();
    if (request_.band_size() > 0) return Append(chunk, "bands", response->bands(), result.text);
    return Append(chunk, "signature", response->signatures(), result.text);
  }

  int64_t MostLinesAtOnce() const override {
    return std::max<int64_t>(kMostMinHashValuesAtOnce / std::max(ValuesPerLine(), 1), 1);
  }

 private:
  int32_t ValuesPerLine() const {
    const int32_t count = request_.hash_count() > 0 ? request_.hash_count() : kUsualHashCount;
    return count / std::max(request_.band_size(), 1);
  }

  template <typename T>
  absl::Status Append(const Chunk& chunk, const char* key,
                      const google::protobuf::RepeatedField<T>& values, std::string& out) const {
    constexpr int kValueDigits = 2 * sizeof(T);
    const int32_t count = ValuesPerLine();
    if (values.size() != chunk.row_count * count) return MismatchedReply();
    for (int64_t row = 0; row < chunk.row_count; ++row) {
      const T* const line = values.data() + (row * count);
      if (json_) {
        JsonLine json(out);
        json.Bytes("file", chunk.file).Number("line", chunk.LineOf(row)).BeginArray(key);
        for (int32_t i = 0; i < count; ++i) json.Hex("", line[i], kValueDigits);
        json.EndArray().End();
        continue;
      }
      for (int32_t i = 0; i < count; ++i) {
        AppendHex(line[i], kValueDigits, out);
        out += i + 1 < count ? ' ' : '\n';
      }
    }
    return absl::OkStatus();
  }

  const Remote& remote_;
  v1::MinHashRequest request_;
  bool json_;
};

}  // namespace

absl::StatusOr<v1::MinHashRequest> MakeMinHashRequest(const Arguments& arguments) {
  v1::MinHashRequest request;
  NumberFlags numbers;
  request.set_words(arguments.shingles.words);
  request.set_shingle_size(
      numbers.Read<int32_t>("--shingle-size", arguments.shingles.size, 1).value_or(0));
  request.set_hash_count(
      numbers.Read<int32_t>("--hash-count", arguments.hash_count, 1).value_or(0));
  request.set_band_size(numbers.Read<int32_t>("--band-size", arguments.band_size, 1).value_or(0));
  if (const auto seed = numbers.Read<uint32_t>("--seed", arguments.seed, 0))
    request.set_seed(*seed);
  if (!numbers.status().ok()) return numbers.status();
  return request;
}

absl::StatusOr<int> RunMinHash(const Arguments& arguments, Output& output) {
  absl::StatusOr<v1::MinHashRequest> request = MakeMinHashRequest(arguments);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  const size_t chunk_bytes =
      request->band_size() > 1 ? ReadLimits().chunk_bytes : kSignatureChunkBytes;
  MinHashCommand command(*remote, *std::move(request), arguments.json);
  return remote->Stream(arguments, command, output, chunk_bytes);
}

}  // namespace warpstring::cli
