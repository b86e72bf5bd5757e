#include "server/patterns/pattern_set.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/types/span.h"
#include "kernels/core/columns.h"
#include "kernels/core/error.h"
#include "server/log/log.h"

namespace warpstring {
namespace {

void AppendString(std::string& preimage, std::string_view text) {
  AppendValue<uint64_t>(preimage, text.size());
  preimage.append(text);
}

void AppendRecord(std::string& preimage, std::string_view name,
                  absl::Span<const std::string> values) {
  if (values.empty()) return;
  AppendString(preimage, name);
  AppendValue<uint64_t>(preimage, values.size());
  for (const std::string& value : values) AppendString(preimage, value);
}

std::string NameOf(MatchKind kind) {
  switch (kind) {
    case MatchKind::kLeftmostFirst:
      return "leftmost_first";
    case MatchKind::kOverlapping:
      return "overlapping";
    case MatchKind::kLeftmostLongest:
      break;
  }
  return "leftmost_longest";
}

std::string Sha256Hex(std::string_view bytes) {
  // Fetched once: OpenSSL's look-up by name takes a lock, and longer than hashing a small set.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, algorithm, nullptr) != 1) {
    // Going on would give different sets one id, and clients each other's patterns.
    LogError("OpenSSL cannot compute SHA-256");
    std::abort();
  }
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

std::string SetId(const PatternSpec& spec) {
  std::string preimage;
  AppendRecord(preimage, spec.binary_literals ? "binary_literals" : "literals", spec.literals);
  AppendRecord(preimage, "labels", spec.labels);
  AppendRecord(preimage, "match_kind", {NameOf(spec.match_kind)});
  return Sha256Hex(preimage);
}

absl::StatusOr<PatternSetPtr> CompilePatterns(std::string id, PatternSpec spec) {
  const std::vector<std::string_view> literals(spec.literals.begin(), spec.literals.end());
  absl::StatusOr<std::shared_ptr<const LiteralSet>> compiled;
  try {
    compiled = CompileLiterals(literals, spec.match_kind);
  } catch (const std::bad_alloc&) {
    return MakeError(absl::StatusCode::kUnavailable, "the server ran out of memory; retry later",
                     {.reason = "OUT_OF_MEMORY"});
  }
  if (!compiled.ok()) return compiled.status();

  constexpr int64_t kBookkeepingBytes = 512;  // The ids, and the cache's nodes.
  int64_t bytes = kBookkeepingBytes + MemoryBytes(**compiled);
  for (const std::string& label : spec.labels)
    bytes += int64_t{sizeof(std::string)} + std::ssize(label);
  return std::make_shared<const PatternSet>(
      PatternSet{.id = std::move(id),
                 .literals = *std::move(compiled),
                 .labels = std::move(spec.labels),
                 .pattern_count = static_cast<int32_t>(literals.size()),
                 .memory_bytes = bytes});
}

}  // namespace warpstring
