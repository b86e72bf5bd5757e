#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/numbers.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"

namespace warpstring::cli {
namespace {

struct Algorithm {
  v1::HashAlgorithm id;
  int bits;                                   // Of its values and of its seed.
  std::array<std::string_view, 4> spellings;  // Lower-case letters and digits only.
};

constexpr auto kAlgorithms = std::to_array<Algorithm>({
    {v1::HASH_ALGORITHM_XXH3_64, 64, {"xxh364", "xxh3", "xxhash3", "xxhash364"}},
    {v1::HASH_ALGORITHM_XXH64, 64, {"xxh64", "xxhash64"}},
    {v1::HASH_ALGORITHM_MURMUR3_32, 32, {"murmur332", "murmur3", "murmurhash3", "murmurhash332"}},
});

absl::StatusOr<Algorithm> ParseAlgorithm(const std::string& text) {
  std::string name = absl::AsciiStrToLower(text);
  std::erase_if(name, [](char byte) { return byte == '-' || byte == '_' || byte == ' '; });
  for (const Algorithm& algorithm : kAlgorithms) {
    if (!name.empty() && std::ranges::count(algorithm.spellings, name) > 0) return algorithm;
  }
  return absl::InvalidArgumentError("--algorithm must be xxh3-64, xxh64 or murmur3-32, not '" +
                                    text + "'");
}

class HashCommand : public RowCommand {
 public:
  HashCommand(const Remote& remote, v1::HashRequest request, bool json)
      : remote_(remote),
        request_(std::move(request)),
        digits_(std::ranges::find(kAlgorithms, request_.algorithm(), &Algorithm::id)->bits / 4),
        json_(json) {}

  absl::Status Process(const Chunk& chunk, const std::stop_token& stop,
                       ChunkResult& result) const override {
    const absl::StatusOr<v1::HashResponse> response =
        remote_.client().Hash(remote_.WithSteps(request_), Remote::On(chunk, stop));
    if (!response.ok()) return response.status();
    if (response->values_size() != chunk.row_count) return MismatchedReply();

    int64_t line = chunk.first_line;
    for (const uint64_t value : response->values()) {
      if (json_) {
        JsonLine json(result.text);
        json.Bytes("file", chunk.file).Number("line", line++).Hex("hash", value, digits_).End();
      } else {
        AppendHex(value, digits_, result.text);
        result.text += '\n';
      }
    }
    return absl::OkStatus();
  }

 private:
  const Remote& remote_;
  v1::HashRequest request_;
  int digits_;
  bool json_;
};

}  // namespace

absl::StatusOr<v1::HashRequest> MakeHashRequest(const Arguments& arguments) {
  const absl::StatusOr<Algorithm> algorithm = ParseAlgorithm(arguments.algorithm);
  if (!algorithm.ok()) return algorithm.status();
  const uint64_t max_seed = std::numeric_limits<uint64_t>::max() >> (64 - algorithm->bits);
  const absl::StatusOr<uint64_t> seed = ParseNumberFlag("--seed", arguments.seed, 0, max_seed);
  if (!seed.ok()) return seed.status();
  v1::HashRequest request;
  request.set_algorithm(algorithm->id);
  request.set_seed(*seed);
  return request;
}

absl::StatusOr<int> RunHash(const Arguments& arguments, Output& output) {
  absl::StatusOr<v1::HashRequest> request = MakeHashRequest(arguments);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  HashCommand command(*remote, *std::move(request), arguments.json);
  return remote->Stream(arguments.files, command, output);
}

}  // namespace warpstring::cli
