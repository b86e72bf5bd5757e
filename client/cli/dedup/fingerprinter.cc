#include "client/cli/dedup/fingerprinter.h"

#include <cmath>
#include <random>
#include <tuple>
#include <utility>

#include "client/cli/row_command.h"
#include "client/cli/send.h"
#include "client/lib/server_errors.h"

namespace warpstring::cli::dedup {
namespace {

// Their signatures take half of one of the library's slots of shared memory.
constexpr int64_t kRowsInCall = 4096;
constexpr uint32_t kUsualSeed = 42;
constexpr uint32_t kAllOnes = 0xFFFFFFFF;

int BandSizeFor(double threshold) {
  constexpr double kMostMisses = 0.01;
  int size = kHashCount / kBandCount;
  while (size > 1 && std::pow(1 - std::pow(threshold, size), kBandCount) > kMostMisses) --size;
  return size;
}

// The first two functions are h and its complement, so their values give the least and the
// greatest hash of a shingle.
bool HasOneShingle(const uint32_t* signature) { return signature[0] == ~signature[1]; }

// The least of many hashes has few high bits, so all bits are mixed into those that are kept.
uint32_t NibbleOf(uint32_t value) { return ((value ^ (value >> 15)) * 0x9E3779B1U) >> 28; }

uint64_t Absorb(uint64_t state, uint64_t value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15U;
  return state ^ (state >> 32);
}

}  // namespace

Fingerprinter::Fingerprinter(Client client, v1::MinHashRequest request, double threshold)
    : client_(std::move(client)),
      request_(std::move(request)),
      salt_request_(request_),
      band_size_(BandSizeFor(threshold)) {
  const uint32_t seed = request_.has_seed() ? request_.seed() : kUsualSeed;
  request_.add_a(1);
  request_.add_b(0);
  request_.add_a(kAllOnes);
  request_.add_b(kAllOnes);
  std::mt19937 random(seed);
  while (request_.a_size() < kHashCount) {
    request_.add_a(static_cast<uint32_t>(random()) | 1U);  // Odd, so that it loses no bit of h.
    request_.add_b(static_cast<uint32_t>(random()));
  }
  salt_request_.set_seed(~seed);
  salt_request_.add_a(1);
  salt_request_.add_b(0);
}

absl::Status Fingerprinter::Append(const Chunk& chunk, const std::stop_token& stop,
                                   std::string& out) const {
  const size_t old_size = out.size();
  Chunk rest = chunk;
  do {
    const int64_t first_row = chunk.row_count - rest.row_count;
    Chunk part = std::exchange(rest, {});
    if (part.row_count > kRowsInCall) std::tie(part, rest) = SplitChunk(part, kRowsInCall);
    if (absl::Status status = AppendPart(part, stop, out); !status.ok()) {
      out.resize(old_size);
      return client::ShiftRow(status, first_row);
    }
  } while (rest.row_count > 0);
  return absl::OkStatus();
}

// The whole signature of a line with one shingle follows from a hash of 32 bits, so among ten
// million different short lines, 10,000 would look equal to another. A second hash of the shingle
// keeps them apart.
absl::Status Fingerprinter::AppendPart(const Chunk& chunk, const std::stop_token& stop,
                                       std::string& out) const {
  const absl::StatusOr<v1::MinHashResponse> reply =
      Send(client_, &Client::MinHash, request_, chunk, {.stop = stop});
  if (!reply.ok()) return reply.status();
  if (reply->signatures_size() != chunk.row_count * kHashCount) return MismatchedReply();
  const auto signature = [&](int row) { return reply->signatures().data() + (row * kHashCount); };

  bool needs_salts = false;
  for (int row = 0; row < chunk.row_count; ++row) needs_salts |= HasOneShingle(signature(row));
  absl::StatusOr<v1::MinHashResponse> salts = v1::MinHashResponse();
  if (needs_salts) {
    salts = Send(client_, &Client::MinHash, salt_request_, chunk, {.stop = stop});
    if (!salts.ok()) return salts.status();
    if (salts->signatures_size() != chunk.row_count) return MismatchedReply();
  }
  for (int row = 0; row < chunk.row_count; ++row) {
    const uint32_t salt = HasOneShingle(signature(row)) ? salts->signatures(row) : 0;
    const Fingerprint fingerprint = Condense(signature(row), salt);
    out.append(reinterpret_cast<const char*>(&fingerprint), sizeof(fingerprint));
  }
  return absl::OkStatus();
}

Fingerprint Fingerprinter::Condense(const uint32_t* signature, uint32_t salt) const {
  Fingerprint fingerprint = {};
  constexpr int kHalf = kHashCount / 2;
  for (int i = 0; i < kHalf; ++i) {
    fingerprint.nibbles[i] = static_cast<uint8_t>(NibbleOf(signature[i] ^ salt) |
                                                  (NibbleOf(signature[kHalf + i] ^ salt) << 4));
  }
  uint64_t whole = 0;
  for (int band = 0; band < kBandCount; ++band) {
    const uint32_t* const values = signature + (band * (kHashCount / kBandCount));
    uint64_t state = uint64_t{salt} << 32;
    for (int i = 0; i < band_size_; ++i) state = Absorb(state, values[i]);
    fingerprint.keys[band] = static_cast<uint32_t>(state);
    for (int i = band_size_; i < kHashCount / kBandCount; ++i) state = Absorb(state, values[i]);
    whole = Absorb(whole, state);
  }
  fingerprint.keys.back() = static_cast<uint32_t>(whole);
  return fingerprint;
}

}  // namespace warpstring::cli::dedup
