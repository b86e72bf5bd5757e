#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/bench/flags.h"
#include "client/cli/file_flags.h"

namespace warpstring::cli {

enum class Command : uint8_t {
  kHelp,
  kTransform,
  kSearch,
  kReplace,
  kExtract,
  kHash,
  kWindows,
  kSketch,
  kMinHash,
  kDedup,
  kNearest,
  kInfo,
  kHealth
};

// How `search`, `replace` and `extract` read their patterns.
struct MatchFlags {
  bool fixed_strings = false;
  bool ignore_case = false;
  bool whole_word = false;
  bool binary = false;
};

struct SearchFlags {
  bool invert = false;
  bool count = false;
  bool only_matching = false;
  bool line_number = false;
  bool byte_offset = false;
  bool files_with_matches = false;
  bool quiet = false;
  bool with_filename = false;
  bool recursive = false;
  bool cpu_patterns = false;
};

// How `minhash` and `dedup` cut a line into shingles.
struct ShingleFlags {
  std::optional<std::string> size;
  bool words = false;
};

struct SketchFlags {
  std::vector<std::string> ksizes;
  bool abundance = false;
  std::optional<std::string> name;
  bool name_from_first = false;
  bool singleton = false;
};

// Unset where the flag was not given, so that its variable counts.
struct AccessFlags {
  bool tls = false;
  std::optional<std::string> tls_ca;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;
  std::optional<std::string> tls_server_name;
  std::optional<std::string> token_file;
};

// The command line, with each value exactly as it was typed. The commands interpret them.
struct Arguments {
  Command command = Command::kHelp;
  std::string help;  // What --help or --version prints.

  std::string server;  // Empty for the library's default.
  std::string timeout = "60";
  AccessFlags access;
  std::optional<std::string> shm_socket;
  bool no_shm = false;
  bool json = false;

  std::vector<std::string> files;  // No files means "-", so it is empty only for search -r.
  FileFlags file_flags;
  std::string output = "-";
  bool no_progress = false;
  std::vector<std::string> steps;

  MatchFlags match;
  std::vector<std::string> patterns;
  std::vector<std::string> pattern_files;
  std::optional<std::string> set_name;

  SearchFlags search;
  std::string color = "auto";

  std::vector<std::string> replacements;
  std::vector<std::string> rewrites;
  std::optional<std::string> mask;
  std::vector<std::string> prefixes;
  std::optional<std::string> hex_digits;
  std::vector<std::string> groups;

  std::string algorithm = "xxh3-64";
  std::optional<std::string> seed;
  std::optional<std::string> key_file;

  std::string window_bytes;
  std::optional<std::string> base;
  std::optional<std::string> modulus;
  bool dna = false;
  std::optional<std::string> minimizer_span;
  std::optional<std::string> scaled;

  SketchFlags sketch;

  ShingleFlags shingles;
  std::optional<std::string> hash_count;
  std::optional<std::string> band_size;

  std::string threshold = "0.8";
  bool clusters = false;

  std::string candidates;
  std::optional<std::string> top_k;
  std::optional<std::string> max_distance;

  std::optional<bench::Flags> bench;  // Set if `command` is to be measured rather than run.
};

// `words` leaves out the program's name. Also reads WARPSTRING_SERVER.
absl::StatusOr<Arguments> ParseArguments(const std::vector<std::string>& words);

}  // namespace warpstring::cli
