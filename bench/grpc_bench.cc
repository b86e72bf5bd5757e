// The rate of literal search through gRPC, until the client holds every match. Prints one JSON
// object.

#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/workload.h"
#include "warpstring/client.h"

namespace warpstring::bench {
namespace {

constexpr int kConnections = 8;
constexpr size_t kPasses = 2;  // Over the text in each run, so that its start and end matter less.

struct Load {
  std::string address;
  std::string text_path;
  std::string words_path;
  size_t request_bytes;
  unsigned clients;
};

// Whether the reply describes these rows, and not those of another request.
bool Belongs(const v1::SearchResponse& reply, const v1::Rows& input, const v1::Patterns& words) {
  const std::vector<std::string_view> rows = client::ViewRows(input).value();
  if (reply.row_count() != std::ssize(rows)) return false;
  for (int i = 0; i < reply.rows_size(); ++i) {
    const std::string& word = words.literals(static_cast<int>(reply.pattern_ids(i)));
    if (reply.rows(i) >= rows.size() || reply.ends(i) > rows[reply.rows(i)].size() ||
        rows[reply.rows(i)].substr(reply.starts(i), reply.ends(i) - reply.starts(i)) != word) {
      return false;
    }
  }
  return true;
}

void Run(const Load& load) {
  const Client server =
      Client::Create({.address = load.address, .connections = kConnections}).value();
  v1::Patterns words;
  for (const std::string& word : ReadLines(load.words_path)) words.add_literals(word);
  const client::PatternSet patterns(words);

  const std::string text = ReadFile(load.text_path);
  std::vector<v1::SearchRequest> requests;
  for (const std::string_view part : CutAtLines(text, load.request_bytes)) {
    *requests.emplace_back().mutable_input() = client::PackLines(std::string(part));
  }
  if (const auto first = server.Search(requests.front(), patterns); !first.ok()) {
    throw std::runtime_error(std::string(first.status().message()));
  }

  // The run that warms up checks each reply against its rows. The others must have its digest.
  std::string expected;
  std::atomic<int> failures = 0;
  const double rate = MedianRate(kPasses * text.size(), 5, [&] {
    std::vector<MatchDigest> digests(kPasses);
    const auto call = [&](unsigned /*client*/, size_t index) {
      const v1::SearchRequest& request = requests[index % requests.size()];
      const auto reply = server.Search(request, patterns);
      if (reply.ok() && (!expected.empty() || Belongs(*reply, request.input(), words))) {
        digests[index / requests.size()].Add(reply->pattern_ids(), reply->starts());
      } else {
        ++failures;
      }
    };
    const double seconds = TimeInParallel(load.clients, kPasses * requests.size(), call);
    if (expected.empty()) expected = digests.front().ToString();
    for (const MatchDigest& digest : digests) failures += digest.ToString() != expected ? 1 : 0;
    return seconds;
  });
  if (failures > 0) throw std::runtime_error("calls failed or gave wrong answers");
  const double calls =
      rate * 1e9 * static_cast<double>(requests.size()) / static_cast<double>(text.size());
  std::cout << nlohmann::json{{"rate", rate}, {"calls", calls}, {"digest", expected}} << '\n';
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc != 6) {
    std::cout << "usage: grpc-bench ADDRESS TEXT WORDS REQUEST_BYTES CLIENTS\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    warpstring::bench::Run({argv[1], argv[2], argv[3], std::stoul(argv[4]),
                            static_cast<unsigned>(std::stoul(argv[5]))});
  } catch (const std::exception& error) {
    std::cerr << "grpc-bench: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
