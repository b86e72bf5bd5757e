#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"
#include "client/cli/output.h"
#include "client/cli/pattern_list.h"
#include "client/cli/routing.h"
#include "client/cli/stray_bytes.h"
#include "warpstring/client.h"

namespace warpstring::cli {

// What a command looks for: the patterns of the command line, with their options.
class Query {
 public:
  // Reads the pattern files. Nothing is sent yet.
  static absl::StatusOr<Query> Create(const Arguments& arguments);

  const PatternList& list() const { return list_; }
  const StrayBytes& stray_bytes() const { return stray_bytes_; }

  // The patterns for lines in general, or for those that StrayBytes sends as bytes.
  v1::Patterns Message(bool as_bytes = false) const;
  // The same, to send by id. Not for a set on the server.
  const client::PatternSet& set(bool as_bytes) const { return as_bytes ? bytes_set_ : set_; }

  // An error names the pattern or the set that the server refused.
  absl::StatusOr<v1::SearchResponse> Search(const Client& client, v1::SearchRequest request,
                                            bool as_bytes,
                                            const client::CallOptions& options) const;
  // The same for all of a chunk's rows, as text.
  absl::StatusOr<v1::SearchResponse> Search(const Client& client, v1::SearchRequest request,
                                            const Chunk& chunk, const std::stop_token& stop) const;
  // The same for some of a chunk's rows. An error's row counts within the chunk.
  absl::StatusOr<v1::SearchResponse> Search(const Client& client, v1::SearchRequest request,
                                            const RowGroup& group,
                                            const std::stop_token& stop) const;

  // Says where the pattern that an error is about was given.
  absl::Status NamePattern(const absl::Status& error) const;

  // Asks the server whether, on bytes, a regex matches nothing in the middle of a character. Lines
  // on which a replacement would land there are then in doubt.
  absl::Status DoubtEmptyMatches(const Client& client);

  // Warns of patterns that may not mean what they seem to.
  void Warn(const Output& output) const;

  // Prints the regexes that only run on the CPU, and returns the exit status.
  absl::StatusOr<int> ListCpuPatterns(const Client& client, bool json, Output& output) const;

 private:
  Query(PatternList list, const MatchFlags& flags);

  PatternList list_;
  MatchFlags flags_;
  bool needs_upper_case_ = false;
  StrayBytes stray_bytes_;
  client::PatternSet set_;
  client::PatternSet bytes_set_;
};

}  // namespace warpstring::cli
