#include "client/cli/sketch/signature.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/json.h"
#include "client/cli/numbers.h"

namespace warpstring::cli::sketch {
namespace {

using SortedCounts = std::vector<std::pair<uint64_t, int64_t>>;

uint64_t MaxHash(int64_t scaled) {
  if (scaled == 1) return std::numeric_limits<uint64_t>::max();
  return static_cast<uint64_t>(std::ldexp(1.0, 64) / static_cast<double>(scaled));
}

// sourmash identifies a sketch by the MD5 of its k and its hashes in decimal. Empty on failure.
std::string Md5Sum(int32_t ksize, const SortedCounts& counts) {
  std::string text = absl::StrCat(ksize);
  for (const auto& entry : counts) absl::StrAppend(&text, entry.first);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
  unsigned int size = 0;
  std::string hex;
  if (EVP_Digest(text.data(), text.size(), digest.data(), &size, EVP_md5(), nullptr) == 1) {
    AppendHexBytes({reinterpret_cast<const char*>(digest.data()), size}, hex);
  }
  return hex;
}

}  // namespace

absl::Status Signature::AppendJson(const Parameters& parameters, std::string& out) const {
  JsonLine json(out);
  json.Bytes("class", "sourmash_signature").Bytes("email", "");
  json.Bytes("hash_function", "0.murmur64").Bytes("filename", label.filename);
  if (label.name.has_value()) json.Bytes("name", *label.name);
  json.Bytes("license", "CC0").BeginArray("signatures");
  for (size_t i = 0; i < counts.size(); ++i) {
    SortedCounts sorted(counts[i].begin(), counts[i].end());
    std::ranges::sort(sorted);
    const std::string md5sum = Md5Sum(parameters.ksizes[i], sorted);
    if (md5sum.empty()) {
      return absl::FailedPreconditionError("OpenSSL offers no MD5 here, which a signature needs");
    }
    json.BeginObject("").Number("num", 0).Number("ksize", parameters.ksizes[i]);
    json.Number("seed", parameters.seed).Unsigned("max_hash", MaxHash(parameters.scaled));
    json.BeginArray("mins");
    for (const auto& entry : sorted) json.Unsigned("", entry.first);
    json.EndArray().Bytes("md5sum", md5sum);
    if (parameters.abundance) {
      json.BeginArray("abundances");
      for (const auto& entry : sorted) json.Number("", entry.second);
      json.EndArray();
    }
    json.Bytes("molecule", "DNA").EndObject();
  }
  json.EndArray().Real("version", 0.4).EndObject();
  return absl::OkStatus();
}

}  // namespace warpstring::cli::sketch
