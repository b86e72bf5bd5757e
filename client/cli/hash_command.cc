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
#include "client/cli/key_file.h"
#include "client/cli/numbers.h"
#include "client/cli/remote.h"
#include "client/cli/requests.h"
#include "client/cli/send.h"

namespace warpstring::cli {
namespace {

struct Algorithm {
  v1::HashAlgorithm id;
  int bits;  // Of a hash.
  uint64_t max_seed;
  std::array<std::string_view, 4> spellings;  // Lower-case letters and digits only.
};

constexpr uint64_t kWideSeed = std::numeric_limits<uint64_t>::max();
constexpr uint64_t kNarrowSeed = std::numeric_limits<uint32_t>::max();
constexpr uint64_t kSparkSeed = 42;

constexpr auto kAlgorithms = std::to_array<Algorithm>({
    {v1::HASH_ALGORITHM_XXH3_64, 64, kWideSeed, {"xxh364", "xxh3", "xxhash3", "xxhash364"}},
    {v1::HASH_ALGORITHM_XXH64, 64, kWideSeed, {"xxh64", "xxhash64"}},
    {v1::HASH_ALGORITHM_MURMUR3_32,
     32,
     kNarrowSeed,
     {"murmur332", "murmur3", "murmurhash3", "murmurhash332"}},
    {v1::HASH_ALGORITHM_MURMUR3_128, 128, kNarrowSeed, {"murmur3128", "murmurhash3128"}},
    {v1::HASH_ALGORITHM_SPARK_MURMUR3, 32, kNarrowSeed, {"sparkmurmur3", "spark"}},
    {v1::HASH_ALGORITHM_CRC32C, 32, 0, {"crc32c"}},
    {v1::HASH_ALGORITHM_MD5, 128, 0, {"md5"}},
    {v1::HASH_ALGORITHM_SHA256, 256, 0, {"sha256"}},
    {v1::HASH_ALGORITHM_HMAC_SHA256, 256, 0, {"hmacsha256"}},
});

absl::StatusOr<Algorithm> ParseAlgorithm(const std::string& text) {
  std::string name = absl::AsciiStrToLower(text);
  std::erase_if(name, [](char byte) { return byte == '-' || byte == '_' || byte == ' '; });
  for (const Algorithm& algorithm : kAlgorithms) {
    if (!name.empty() && std::ranges::count(algorithm.spellings, name) > 0) return algorithm;
  }
  return absl::InvalidArgumentError(
      "--algorithm must be xxh3-64, xxh64, murmur3-32, murmur3-128, spark-murmur3, crc32c, md5, "
      "sha256 or hmac-sha256, not '" +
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
        Send(remote_.client(), &Client::Hash, remote_.WithSteps(request_), chunk, {.stop = stop});
    if (!response.ok()) return response.status();
    const std::string_view digests = response->digests();
    const int64_t digest_bytes = digits_ > 16 ? digits_ / 2 : 0;
    if (std::ssize(digests) != digest_bytes * chunk.row_count ||
        response->values_size() != (digest_bytes > 0 ? 0 : chunk.row_count)) {
      return MismatchedReply();
    }

    std::string hash;
    for (int row = 0; row < chunk.row_count; ++row) {
      std::string& out = json_ ? hash : result.text;
      if (digest_bytes > 0) {
        AppendHexBytes(digests.substr(row * digest_bytes, digest_bytes), out);
      } else {
        AppendHex(response->values(row), digits_, out);
      }
      if (json_) {
        JsonLine json(result.text);
        json.Bytes("file", chunk.file).Number("line", chunk.LineOf(row));
        json.Bytes("hash", hash).End();
        hash.clear();
      } else {
        result.text += '\n';
      }
    }
    return absl::OkStatus();
  }

  int64_t MostLinesAtOnce() const override { return (int64_t{32} << 20) / digits_; }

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
  v1::HashRequest request;
  request.set_algorithm(algorithm->id);
  if (algorithm->max_seed == 0 && arguments.seed.has_value()) {
    return absl::InvalidArgumentError(arguments.algorithm + " takes no --seed");
  }
  NumberFlags numbers;
  request.set_seed(
      numbers.Read<uint64_t>("--seed", arguments.seed, 0, algorithm->max_seed)
          .value_or(algorithm->id == v1::HASH_ALGORITHM_SPARK_MURMUR3 ? kSparkSeed : 0));
  if (!numbers.status().ok()) return numbers.status();

  const bool needs_key = algorithm->id == v1::HASH_ALGORITHM_HMAC_SHA256;
  if (needs_key != arguments.key_file.has_value()) {
    return absl::InvalidArgumentError(needs_key ? "hmac-sha256 needs --key-file"
                                                : "--key-file is only for --algorithm hmac-sha256");
  }
  if (needs_key) {
    absl::StatusOr<std::string> key = ReadKeyFile(*arguments.key_file);
    if (!key.ok()) return key.status();
    request.set_key(*std::move(key));
  }
  return request;
}

absl::StatusOr<int> RunHash(const Arguments& arguments, Output& output) {
  absl::StatusOr<v1::HashRequest> request = MakeHashRequest(arguments);
  if (!request.ok()) return request.status();
  const absl::StatusOr<Remote> remote = Remote::Create(arguments);
  if (!remote.ok()) return remote.status();
  HashCommand command(*remote, *std::move(request), arguments.json);
  return remote->Stream(arguments, command, output);
}

}  // namespace warpstring::cli
