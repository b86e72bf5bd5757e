#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/output.h"
#include "client/cli/sketch/signature.h"
#include "warpstring/client.h"

namespace warpstring::cli::sketch {

// Sends sequences to the server in batches, several at a time, and writes a JSON list of their
// signatures. A sequence that a batch cannot hold goes on in the next, which repeats its last
// bases, so every k-mer is hashed exactly once. After an error, it does nothing more.
class Sketcher {
 public:
  // `output` must outlive it.
  Sketcher(Client client, Parameters parameters, size_t batch_bytes, Output& output);

  // Has the server check the parameters.
  absl::Status Check() const { return HashBatch({}).status(); }

  // The sequences that follow belong to a new signature.
  void BeginSignature(Label label);
  void BeginSequence();
  void AddBases(std::string_view bases);
  // Writes the rest of the list.
  void Finish();

  const absl::Status& status() const { return status_; }

 private:
  struct Start {
    int64_t row;
    Label label;
  };

  struct Batch {
    std::string lines;  // A sequence on each.
    int64_t rows = 0;
    size_t overlap = 0;  // How many bases at the start the batch before has too.
    std::vector<Start> starts;
    size_t label_bytes = 0;
    std::vector<v1::HashWindowsResponse> hashes;  // For each size of k-mer.
  };

  absl::StatusOr<Batch> HashBatch(Batch batch) const;
  void EndSequence();
  void Send();
  void TakeOldest();
  void Count(const Batch& batch, int64_t first_row, int64_t end_row);
  void WriteSignature();
  void Flush();

  const Client client_;
  const Parameters parameters_;
  const size_t most_overlap_;
  const size_t batch_bytes_;
  Output& output_;
  absl::Status status_;

  Batch batch_;
  std::optional<size_t> sequence_start_;  // In batch_.lines, while a sequence is open.
  std::optional<Signature> signature_;    // That of the latest rows that have been counted.
  int64_t written_ = 0;
  std::string text_ = "[";
  // Last, as its threads use the members above until it is destroyed.
  std::deque<std::future<absl::StatusOr<Batch>>> in_flight_;
};

}  // namespace warpstring::cli::sketch
