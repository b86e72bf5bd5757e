#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/chunk.h"
#include "client/cli/dedup/index.h"
#include "client/cli/json.h"
#include "client/cli/output.h"

namespace warpstring::cli::dedup {

// Which lines are duplicates of which, by their places alone.
class Clusters {
 public:
  // Call it for every row that the index has seen, in order, with what it said.
  void Add(const Chunk& chunk, int64_t row, const std::optional<Index::Match>& match);

  // A line for each kept line that has duplicates, in input order.
  void Write(bool json, bool with_files, Output& output);

 private:
  // Lines are counted from 0 through all files.
  struct File {
    int64_t first_line;
    std::string name;
  };
  struct Duplicate {
    int64_t line;
    Index::Match match;
  };

  const File& FileOf(int64_t line) const;
  void AppendPlace(int64_t line, bool with_file, std::string& out) const;
  void AppendPlace(int64_t line, JsonLine& json) const;

  int64_t lines_ = 0;
  std::vector<File> files_;
  std::deque<int64_t> kept_;
  std::deque<Duplicate> duplicates_;
};

}  // namespace warpstring::cli::dedup
