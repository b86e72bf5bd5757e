// Times the C++ library on one large column, as column_client.py times the Python package, and
// prints a line of JSON for each operation.
//
//   column-peer ADDRESS shm|grpc TEXT COLUMN_BYTES WORDS RUNS

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "bench/workload.h"
#include "warpstring/client.h"

namespace warpstring::bench {
namespace {

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << result.status() << "\n";
    std::_Exit(1);
  }
  return *std::move(result);
}

// The text's lines, with their endings, over and over for as long as they fit.
v1::Rows MakeColumn(const std::string& text, size_t bytes) {
  v1::Rows rows;
  std::string& data = *rows.mutable_packed()->mutable_data();
  data.reserve(bytes);
  while (data.size() < bytes) data.append(text, 0, bytes - data.size());
  data.resize(data.rfind('\n') + 1);
  std::vector<int32_t> offsets = {0};
  for (size_t end = 0; end < data.size(); offsets.push_back(static_cast<int32_t>(end))) {
    end = data.find('\n', end) + 1;
  }
  rows.mutable_packed()->mutable_offsets()->assign(reinterpret_cast<const char*>(offsets.data()),
                                                   offsets.size() * sizeof(int32_t));
  return rows;
}

template <typename Array>
std::string Sha256Of(const Array& array) {
  std::array<char, SHA256_DIGEST_LENGTH> digest = {};
  SHA256(reinterpret_cast<const unsigned char*>(array.data()), array.size() * sizeof(array[0]),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString({digest.data(), digest.size()});
}

// The request has the column only while it runs, so that there is one copy of it.
template <typename Request, typename Call, typename Digest>
void TimeOnColumn(const char* operation, Request request, v1::Rows& column, int runs,
                  const Call& call, const Digest& digest_of) {
  request.mutable_input()->Swap(&column);
  double best = std::numeric_limits<double>::infinity();
  std::string digest;
  for (int run = 1; run <= runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const auto response = OrExit(call(request));
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::min(best, seconds.count());
    if (run == runs) digest = digest_of(response);
  }
  request.mutable_input()->Swap(&column);
  std::cout << R"({"operation": ")" << operation << R"(", "seconds": )" << best << R"(, "bytes": )"
            << column.packed().data().size() << R"(, "digest": ")" << digest << "\"}\n";
}

void MeasureColumn(const Client& client, v1::Rows column, const std::string& words, int runs) {
  v1::Patterns patterns;
  for (const std::string& word : ReadLines(words)) patterns.add_literals(word);
  const client::PatternSet set(std::move(patterns));
  v1::SearchRequest contains;
  contains.set_report(v1::REPORT_ROWS);
  TimeOnColumn(
      "contains", contains, column, runs,
      [&](const auto& request) { return client.Search(request, set); },
      [](const v1::SearchResponse& response) { return Sha256Of(response.rows()); });

  TimeOnColumn(
      "hash", v1::HashRequest(), column, runs,
      [&](const auto& request) { return client.Hash(request); },
      [](const v1::HashResponse& response) { return Sha256Of(response.values()); });

  // It takes the longest, and all is warm by now.
  v1::TransformRequest upper;
  upper.add_steps()->mutable_upper();
  TimeOnColumn(
      "upper", upper, column, 1, [&](const auto& request) { return client.Transform(request); },
      [](const v1::TransformResponse& response) {
        const v1::Packed& rows = response.output().packed();
        return Sha256Of(rows.data()) + Sha256Of(rows.offsets());
      });
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  namespace bench = warpstring::bench;
  if (argc != 7) {
    std::cout << "usage: column-peer ADDRESS shm|grpc TEXT COLUMN_BYTES WORDS RUNS\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  warpstring::ClientOptions options = {.address = argv[1]};
  options.shared_memory.enabled = std::string_view(argv[2]) == "shm";
  const warpstring::Client client = bench::OrExit(warpstring::Client::Create(options));
  if (options.shared_memory.enabled) bench::OrExit(client.FindSharedMemory());
  bench::MeasureColumn(client, bench::MakeColumn(bench::ReadFile(argv[3]), std::stoull(argv[4])),
                       argv[5], std::stoi(argv[6]));
}
