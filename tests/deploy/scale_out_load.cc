// Keeps replicas busy through the client library, with its default retries, and checks each answer.

#include <atomic>
#include <cstdint>
#include <iostream>
#include <limits>
#include <random>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "warpstring/client.h"

namespace warpstring {
namespace {

constexpr char kUsage[] = R"(usage: scale_out_load ADDRESS [CA_FILE SERVER_NAME TOKEN_FILE]

Calls until its standard input ends, and then prints how many calls were right, wrong and failed.
)";

struct Tally {
  std::atomic<int64_t> right = 0;
  std::atomic<int64_t> wrong = 0;
  std::atomic<int64_t> failed = 0;
};

std::string Letters(size_t count, std::minstd_rand& random) {
  std::string text(count, 'a');
  for (char& letter : text) letter = static_cast<char>('a' + random() % 25);
  return text;
}

// Some replies span many frames, so that a replica can die halfway through one.
absl::StatusOr<bool> CheckTransform(const Client& client, std::minstd_rand& random) {
  std::string text = Letters(random() % 8 == 0 ? 300'000 : 100, random);
  v1::TransformRequest request;
  request.mutable_input()->add_blobs(text);
  request.add_steps()->mutable_add_bytes()->set_delta(1);
  const absl::StatusOr<v1::TransformResponse> response = client.Transform(request);
  if (!response.ok()) return response.status();
  for (char& letter : text) ++letter;
  return response->output().blobs_size() == 1 && response->output().blobs(0) == text;
}

absl::StatusOr<bool> CheckSearch(const Client& client, const client::PatternSet& numbers,
                                 std::minstd_rand& random) {
  const uint32_t number = random() % 100;
  const uint32_t start = random() % 1000;
  v1::SearchRequest request;
  request.mutable_input()->add_texts(absl::StrCat(Letters(start, random), "<", number, ">"));
  const absl::StatusOr<v1::SearchResponse> response = client.Search(request, numbers);
  if (!response.ok()) return response.status();
  return response->pattern_ids_size() == 1 && response->pattern_ids(0) == number &&
         response->starts_size() == 1 && response->starts(0) == start;
}

void Work(const std::stop_token& stop, const Client& client, const client::PatternSet& numbers,
          int seed, Tally& tally) {
  std::minstd_rand random(seed);
  while (!stop.stop_requested()) {
    const absl::StatusOr<bool> right =
        random() % 2 == 0 ? CheckTransform(client, random) : CheckSearch(client, numbers, random);
    if (right.ok()) {
      ++(*right ? tally.right : tally.wrong);
    } else if (++tally.failed <= 10) {
      std::cerr << right.status().ToString() + "\n";
    }
    absl::SleepFor(absl::Milliseconds(2));  // Leaves a small machine time to start a replica.
  }
}

int Main(const std::vector<std::string>& words) {
  if (words.size() != 1 && words.size() != 4) {
    std::cerr << kUsage;
    return 2;
  }
  ClientOptions options = {.address = words[0]};
  if (words.size() == 4) {
    options.tls = client::TlsOptions{.ca_file = words[1], .server_name = words[2]};
    options.token_file = words[3];
  }
  const absl::StatusOr<Client> client = Client::Create(options);
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 2;
  }
  v1::Patterns patterns;
  for (int number = 0; number < 100; ++number) {
    patterns.add_literals(absl::StrCat("<", number, ">"));
  }
  const client::PatternSet numbers(patterns);

  Tally tally;
  std::vector<std::jthread> threads(6);
  int seed = 0;
  for (std::jthread& thread : threads) {
    thread = std::jthread(Work, *client, numbers, ++seed, std::ref(tally));
  }
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  threads.clear();
  std::cout << tally.right << ' ' << tally.wrong << ' ' << tally.failed << '\n';
  return 0;
}

}  // namespace
}  // namespace warpstring

int main(int argc, char** argv) { return warpstring::Main({argv + 1, argv + argc}); }
