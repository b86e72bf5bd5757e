// The rate of literal search through gRPC, until the client holds every match. Prints one JSON
// object.

#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/workload.h"
#include "warpstring/client.h"

namespace warpstring::bench {
namespace {

constexpr size_t kRequestBytes = 2'000'000;
constexpr int kConnections = 8;
constexpr int kCallsInFlight = 32;
constexpr size_t kPasses =
    4;  // Over the text in each run, so that its start and end matter little.

void Run(const std::string& address, const std::string& text_path, const std::string& words_path) {
  const Client server = Client::Create({.address = address, .connections = kConnections}).value();
  v1::Patterns words;
  for (const std::string& word : ReadLines(words_path)) words.add_literals(word);
  const client::PatternSet patterns(words);

  const std::string text = ReadFile(text_path);
  std::vector<v1::SearchRequest> requests;
  for (const std::string_view part : CutAtLines(text, kRequestBytes)) {
    *requests.emplace_back().mutable_input() = client::PackLines(std::string(part));
  }
  if (const auto first = server.Search(requests.front(), patterns); !first.ok()) {
    throw std::runtime_error(std::string(first.status().message()));
  }

  std::string digest_text;
  std::atomic<int> failures = 0;
  const double rate = MedianRate(kPasses * text.size(), 5, [&] {
    std::vector<MatchDigest> digests(kPasses);
    const double seconds = TimeInParallel(
        kCallsInFlight, kPasses * requests.size(), [&](unsigned /*thread*/, size_t call) {
          const auto reply = server.Search(requests[call % requests.size()], patterns);
          if (reply.ok()) {
            digests[call / requests.size()].Add(reply->pattern_ids(), reply->starts());
          } else {
            ++failures;
          }
        });
    if (digest_text.empty()) digest_text = digests.front().ToString();
    for (const MatchDigest& digest : digests) failures += digest.ToString() != digest_text ? 1 : 0;
    return seconds;
  });
  if (failures > 0) throw std::runtime_error("calls failed, or their answers varied");
  std::cout << nlohmann::json{{"rate", rate}, {"digest", digest_text}} << '\n';
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cout << "usage: grpc-bench ADDRESS TEXT WORDS\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  try {
    warpstring::bench::Run(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::cerr << "grpc-bench: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
