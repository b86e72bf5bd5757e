#pragma once

#include <array>
#include <optional>
#include <string>

namespace warpstring::cli::bench {

// The options that `bench` adds to those of its operation, as they were typed.
struct Flags {
  std::optional<std::string> request_bytes;
  std::optional<std::string> row_bytes;
  std::optional<std::string> concurrency;
  std::optional<std::string> rate;
  std::optional<std::string> connections;
  std::optional<std::string> transport;
  std::optional<std::string> seconds;
  std::optional<std::string> warm_up;
  std::optional<std::string> threads;
  std::optional<std::string> report;
  std::optional<std::string> match_kind;
};

struct Flag {
  const char* name;
  const char* value_name;
  std::optional<std::string> Flags::* value;
  const char* help;
};

inline constexpr auto kFlags = std::to_array<Flag>({
    {"--request-bytes", "SIZE", &Flags::request_bytes,
     "Whole rows up to this size in a request, at least one (default: 2MB)"},
    {"--row-bytes", "SIZE", &Flags::row_bytes, "Rows of this size, in place of lines"},
    {"--concurrency", "N", &Flags::concurrency,
     "Calls in flight; with --rate, the most (default: 16; with --rate, 256 unless shm)"},
    {"--rate", "N", &Flags::rate, "Requests a second (default: each follows a reply)"},
    {"--connections", "N", &Flags::connections, "At most one for each call in flight (default: 8)"},
    {"--transport", "NAME", &Flags::transport, "grpc (default), stream or shm"},
    {"--seconds", "S", &Flags::seconds, "How long to measure (default: 5)"},
    {"--warm-up", "S", &Flags::warm_up, "Seconds of load before that (default: 1)"},
    {"--threads", "N", &Flags::threads, "That make the calls (default: up to half the cores)"},
    {"--report", "NAME", &Flags::report,
     "For search and extract: matches (default), rows, row-patterns, first-pattern, row-counts or "
     "pattern-counts"},
    {"--match-kind", "NAME", &Flags::match_kind,
     "For search -F: leftmost-longest (default), leftmost-first or overlapping"},
});

inline constexpr char kSummary[] = "Measure a server's throughput and latency on your own file";
inline constexpr char kUsage[] =
    "warpstring bench search|extract|replace|transform|hash|windows|minhash|nearest [OPTIONS] FILE";
inline constexpr char kFooter[] =
    R"(Each operation takes its usual options: see warpstring bench search --help.
Exit status: 0, or 2 if any call failed or gave a different answer.

Examples:
  warpstring bench search -F -f words.txt server.log
  warpstring bench replace -f regexes.txt --mask '*' server.log
  warpstring bench minhash --band-size 13 --transport shm documents.txt
  warpstring bench hash --request-bytes 256 --rate 10000 --json keys.txt)";

}  // namespace warpstring::cli::bench
