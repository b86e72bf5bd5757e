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
#include "kernels/regex/regex.h"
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

template <typename Set>
absl::Status Keep(absl::StatusOr<std::shared_ptr<const Set>> compiled,
                  std::shared_ptr<const Set>& kept, int64_t& memory_bytes) {
  if (!compiled.ok()) return compiled.status();
  kept = *std::move(compiled);
  memory_bytes += MemoryBytes(*kept);
  return absl::OkStatus();
}

absl::Status CompileInto(const PatternSpec& spec, PatternSet& set) {
  const std::vector<std::string>& texts = spec.regexes.empty() ? spec.literals : spec.regexes;
  const std::vector<std::string_view> patterns(texts.begin(), texts.end());
  set.pattern_count = static_cast<int32_t>(patterns.size());
  if (spec.regexes.empty()) {
    const LiteralOptions options = {.kind = spec.match_kind,
                                    .ignore_case = spec.ignore_case,
                                    .whole_word = spec.whole_word,
                                    .binary = spec.binary_literals};
    return Keep(CompileLiterals(patterns, options), set.literals, set.memory_bytes);
  }
  const RegexOptions options = {
      .ignore_case = spec.ignore_case, .whole_word = spec.whole_word, .binary = spec.binary};
  return Keep(CompileRegexes(patterns, options), set.regexes, set.memory_bytes);
}

}  // namespace

std::string SetId(const PatternSpec& spec) {
  std::string preimage;
  AppendRecord(preimage, spec.binary_literals ? "binary_literals" : "literals", spec.literals);
  AppendRecord(preimage, "regexes", spec.regexes);
  AppendRecord(preimage, "labels", spec.labels);
  AppendRecord(preimage, "match_kind", {NameOf(spec.match_kind)});
  if (spec.ignore_case) AppendRecord(preimage, "ignore_case", {"true"});
  if (spec.whole_word) AppendRecord(preimage, "whole_word", {"true"});
  if (spec.binary) AppendRecord(preimage, "binary", {"true"});
  return Sha256Hex(preimage);
}

int64_t CompileCost(const PatternSpec& spec) {
  constexpr int64_t kCostOfARegexByte = 256;
  int64_t cost = 0;
  for (const std::string& literal : spec.literals) cost += std::ssize(literal);
  for (const std::string& regex : spec.regexes) cost += (std::ssize(regex) + 1) * kCostOfARegexByte;
  return cost;
}

absl::StatusOr<PatternSetPtr> CompilePatterns(std::string id, PatternSpec spec) {
  constexpr int64_t kBookkeepingBytes = 512;  // The ids, and the cache's nodes.
  PatternSet set = {.id = std::move(id),
                    .labels = std::move(spec.labels),
                    .match_kind = spec.match_kind,
                    .ignore_case = spec.ignore_case,
                    .whole_word = spec.whole_word,
                    .memory_bytes = kBookkeepingBytes};
  try {
    WS_RETURN_IF_ERROR(CompileInto(spec, set));
  } catch (const std::bad_alloc&) {
    return MakeError(absl::StatusCode::kUnavailable, "the server ran out of memory; retry later",
                     {.reason = "OUT_OF_MEMORY"});
  }
  for (const std::string& label : set.labels) {
    set.memory_bytes += int64_t{sizeof(std::string)} + std::ssize(label);
  }
  return std::make_shared<const PatternSet>(std::move(set));
}

}  // namespace warpstring
