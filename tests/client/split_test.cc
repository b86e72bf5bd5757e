// However the library cuts and carries a request, the real server's answer to the whole of it is
// what comes back.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/util/message_differencer.h"
#include "server/app/server.h"
#include "tests/client/scratch.h"
#include "warpstring/client.h"

namespace warpstring::client {
namespace {

using testing::HasSubstr;

// Listens on Unix sockets in a folder, so that a successor can take its place.
class LocalServer {
 public:
  explicit LocalServer(const Scratch& folder,
                       const std::function<void(ServerOptions&)>& adjust = nullptr) {
    ServerOptions options;
    options.listen = {Address::Parse("unix:" + folder.Path("grpc")).value()};
    options.metrics_listen = {.host = "127.0.0.1"};
    options.shm.socket = folder.Path("shm");
    if (adjust != nullptr) adjust(options);
    server_ = Server::Start(options, {.cpu = MakeCpuBackend({.threads = 2})}, [] {}).value();
  }
  ~LocalServer() { server_->Stop(std::chrono::steady_clock::now() + std::chrono::seconds(1)); }

 private:
  std::unique_ptr<Server> server_;
};

Client Connect(const Scratch& folder, int64_t piece_bytes, bool shared) {
  return Client::Create(
             {.address = "unix:" + folder.Path("grpc"),
              .split = {.piece_bytes = piece_bytes, .calls_in_flight = 3},
              .shared_memory = {.enabled = shared, .min_input_bytes = 0, .attach_after_bytes = 0}})
      .value();
}

// Its requests are small enough to be sent as they are.
Client ConnectWhole(const Scratch& folder) {
  return Client::Create({.address = "unix:" + folder.Path("grpc"),
                         .shared_memory = {.enabled = false, .min_input_bytes = 1 << 30}})
      .value();
}

std::vector<std::string> RandomRows(std::mt19937& random, int count) {
  std::vector<std::string> rows(count);
  for (std::string& row : rows) {
    const unsigned size = random() % 20 == 0 ? 100 : random() % 3 * (random() % 12);
    while (row.size() < size) row += "abc\r"[random() % 4];
    if (random() % 8 == 0) row += "é";
  }
  return rows;
}

std::vector<v1::Rows> InEveryForm(const std::vector<std::string>& rows) {
  std::vector<v1::Rows> forms(2);
  RowsBuilder builder;
  builder.Add("no part of the input");
  std::string lines;
  std::string fixed;
  for (const std::string& row : rows) {
    forms[0].add_texts(row);
    forms[1].add_blobs(row);
    builder.Add(row);
    lines += row + (row.size() % 2 == 0 ? "\n" : "\r\n");
    fixed += (row + "000000").substr(0, 6);
  }
  forms.push_back(builder.Build().value());
  forms.back().mutable_packed()->mutable_offsets()->erase(0, sizeof(int32_t));
  forms.back().mutable_packed()->mutable_data()->append("nor this");
  forms.push_back(PackLines(rows.empty() ? "" : lines + "ab"));
  forms.push_back(PackLines(fixed));
  forms.back().mutable_packed()->set_row_bytes(6);
  return forms;
}

template <typename Response>
void ExpectSame(absl::StatusOr<Response> actual, absl::StatusOr<Response> expected) {
  ASSERT_TRUE(expected.ok()) << expected.status();
  ASSERT_TRUE(actual.ok()) << actual.status();
  EXPECT_EQ(actual->execution().backend(), expected->execution().backend());
  actual->clear_execution();
  expected->clear_execution();
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(*actual, *expected))
      << actual->ShortDebugString().substr(0, 500) << "\nis not\n"
      << expected->ShortDebugString().substr(0, 500);
}

void CompareOperations(const Client& split, const Client& whole, const v1::Rows& input) {
  v1::TransformRequest transform;
  *transform.mutable_input() = input;
  transform.add_steps()->mutable_encode()->set_encoding(v1::ENCODING_HEX);
  ExpectSame(split.Transform(transform), whole.Transform(transform));

  v1::HashRequest hash;
  *hash.mutable_input() = input;
  hash.set_algorithm(v1::HASH_ALGORITHM_XXH64);
  hash.set_seed(7);
  ExpectSame(split.Hash(hash), whole.Hash(hash));

  hash.set_algorithm(v1::HASH_ALGORITHM_HMAC_SHA256);
  hash.clear_seed();
  hash.set_key("key");
  ExpectSame(split.Hash(hash), whole.Hash(hash));

  v1::MinHashRequest min_hash;
  *min_hash.mutable_input() = input;
  min_hash.set_shingle_size(2);
  min_hash.set_hash_count(3);
  min_hash.set_seed(0);
  for (const int band_size : {0, 3}) {
    min_hash.set_band_size(band_size);
    ExpectSame(split.MinHash(min_hash), whole.MinHash(min_hash));
  }

  v1::HashWindowsRequest windows;
  *windows.mutable_input() = input;
  windows.set_window_bytes(3);
  windows.mutable_polynomial()->set_modulus(101);
  ExpectSame(split.HashWindows(windows), whole.HashWindows(windows));
  windows.mutable_dna();
  windows.set_minimizer_span(2);
  ExpectSame(split.HashWindows(windows), whole.HashWindows(windows));

  v1::SearchRequest search;
  *search.mutable_input() = input;
  search.add_steps()->mutable_upper()->set_ascii_only(true);
  search.mutable_patterns()->set_match_kind(v1::MATCH_KIND_OVERLAPPING);
  for (const char* literal : {"CCAB", "AB", "Z", "BAAB", "B\r", "é"}) {
    search.mutable_patterns()->add_literals(literal);
    search.mutable_patterns()->add_labels(std::string("label ") + literal);
  }
  for (int report = v1::Report_MIN; report <= v1::Report_MAX; ++report) {
    SCOPED_TRACE(report);
    search.set_report(static_cast<v1::Report>(report));
    ExpectSame(split.Search(search), whole.Search(search));
  }
}

void Compare(const Client& split, const Client& whole, int count) {
  std::mt19937 random(count);
  int form = 0;
  for (const v1::Rows& input : InEveryForm(RandomRows(random, count))) {
    SCOPED_TRACE(testing::Message() << count << " rows in form " << form++);
    CompareOperations(split, whole, input);
  }
  v1::MultiplyRequest multiply;
  for (int i = 0; i < 3 * count; ++i) {
    multiply.add_left(static_cast<int32_t>(random()));
    multiply.add_right(static_cast<int32_t>(random()));
  }
  ExpectSame(split.Multiply(multiply), whole.Multiply(multiply));
}

// The parameter says whether shared memory is used.
class SplitTest : public testing::TestWithParam<bool> {
 protected:
  Scratch folder_;
  LocalServer server_{folder_};
  Client whole_ = ConnectWhole(folder_);
};

TEST_P(SplitTest, PiecesGiveTheSameAnswers) {
  for (const auto& [piece_bytes, rows] :
       {std::pair(1, 0), {1, 1}, {1, 9}, {700, 300}, {9000, 99}}) {
    const Client split = Connect(folder_, piece_bytes, GetParam());
    EXPECT_EQ(split.FindSharedMemory().ok(), GetParam());
    Compare(split, whole_, rows);
  }
}

TEST_P(SplitTest, TinyLimitsChangeNoAnswer) {
  const Scratch folder;
  const LocalServer limited(folder, [](ServerOptions& options) {
    options.max_request_bytes = 1000;
    options.shm.max_request_bytes = 1500;
    options.shm.max_regions = 4;
    options.scheduler.max_response_bytes = 1400;
  });
  Compare(Connect(folder, 1 << 16, GetParam()), whole_, 300);
}

TEST_P(SplitTest, ARowOrAResultLargerThanASlotIsNoError) {
  const std::vector<std::string> rows = {"a", std::string(900, 'a'), "b", std::string(5000, 'b')};
  const Client split = Connect(folder_, 1024, GetParam());
  for (const v1::Rows& input : InEveryForm(rows)) CompareOperations(split, whole_, input);
}

// Against a server that takes neither side whole.
TEST_P(SplitTest, BothSidesOfADistanceAreCut) {
  const Scratch folder;
  const LocalServer limited(folder, [](ServerOptions& options) {
    options.max_request_bytes = options.shm.max_request_bytes = 1000;
  });
  const Client split = Connect(folder, 1 << 16, GetParam());
  std::mt19937 random(8);
  const std::vector<v1::Rows> lefts = InEveryForm(RandomRows(random, 200));
  const std::vector<v1::Rows> rights = InEveryForm(RandomRows(random, 200));
  for (size_t form = 0; form < lefts.size(); ++form) {
    SCOPED_TRACE(form);
    v1::EditDistanceRequest distance;
    *distance.mutable_left() = lefts[form];
    *distance.mutable_right() = rights[form];
    ExpectSame(split.EditDistance(distance), whole_.EditDistance(distance));
    *distance.mutable_right() = PackLines("abcab\n");
    ExpectSame(split.EditDistance(distance), whole_.EditDistance(distance));
    *distance.mutable_right() = PackLines("a\nb");
    EXPECT_EQ(GetErrorDetail(split.EditDistance(distance).status()).value().reason(),
              "LENGTH_MISMATCH");

    v1::NearestRequest nearest;
    *nearest.mutable_input() = lefts[form];
    *nearest.mutable_candidates() = rights[(form + 1) % rights.size()];
    nearest.set_top_k(3);
    nearest.set_max_distance(2);
    ExpectSame(split.Nearest(nearest), whole_.Nearest(nearest));
  }
}

TEST_P(SplitTest, ABadCandidateIsCountedAmongTheCandidates) {
  const Scratch folder;
  const LocalServer limited(folder, [](ServerOptions& options) {
    options.max_request_bytes = options.shm.max_request_bytes = 1000;
  });
  v1::NearestRequest request;
  request.add_steps()->mutable_decode()->set_encoding(v1::ENCODING_HEX);
  for (int row = 0; row < 400; ++row) {
    request.mutable_input()->add_texts("41");
    request.mutable_candidates()->add_texts(row == 333 ? "4x" : "4142");
  }
  const absl::Status status = Connect(folder, 100, GetParam()).Nearest(request).status();
  EXPECT_EQ(GetErrorDetail(status).value().row(), 333);
  EXPECT_EQ(status, whole_.Nearest(request).status());
}

TEST_P(SplitTest, RegexesAndTheirOptionsSurviveCutting) {
  std::mt19937 random(5);
  const Client split = Connect(folder_, 500, GetParam());
  v1::SearchRequest search;
  v1::Patterns& patterns = *search.mutable_patterns();
  patterns.set_ignore_case(true);
  for (const char* regex : {"A+b", "É$", R"(bb\C)", "c*"}) patterns.add_regexes(regex);
  v1::Replace& replace = *search.add_steps()->mutable_replace();
  replace.mutable_patterns()->add_regexes("b[ac]");
  replace.add_replacements()->set_mask("\U0001F600");
  search.set_position_unit(v1::POSITION_UNIT_UTF16);
  v1::TransformRequest transform;
  *transform.mutable_steps() = search.steps();
  for (const v1::Rows& input : InEveryForm(RandomRows(random, 100))) {
    *transform.mutable_input() = *search.mutable_input() = input;
    ExpectSame(split.Search(search), whole_.Search(search));
    ExpectSame(split.Transform(transform), whole_.Transform(transform));
  }
}

TEST_P(SplitTest, GroupsAndRewritesSurviveCutting) {
  std::mt19937 random(6);
  const Client split = Connect(folder_, 200, GetParam());
  v1::SearchRequest search;
  search.set_groups(true);
  for (const char* regex : {"(?P<accent>é)", "(?P<run>aa+)(b)?", "bbc", "(?P<absent>x)"}) {
    search.mutable_patterns()->add_regexes(regex);
  }
  v1::TransformRequest transform;
  v1::Replace& replace = *transform.add_steps()->mutable_replace();
  for (const char* regex : {"(a)(b*)", "c(c?)"}) replace.mutable_patterns()->add_regexes(regex);
  replace.add_replacements()->set_rewrite(R"(\2-\1)");
  replace.add_replacements()->mutable_pseudonym()->set_key("key");
  replace.mutable_replacements(1)->set_group(1);
  std::vector<std::string> late = RandomRows(random, 60);
  late.insert(late.begin(), 60, "no match");
  for (const std::vector<std::string>& rows : {late, {"none"}, {}}) {
    for (const v1::Rows& input : InEveryForm(rows)) {
      *transform.mutable_input() = *search.mutable_input() = input;
      for (const v1::Report report : {v1::REPORT_MATCHES, v1::REPORT_FIRST_PATTERN}) {
        search.set_report(report);
        ExpectSame(split.Search(search), whole_.Search(search));
      }
      ExpectSame(split.Transform(transform), whole_.Transform(transform));
    }
  }
}

TEST_P(SplitTest, OutputFarLargerThanItsInputIsCutAgainAcrossRestarts) {
  const Scratch folder;
  const Client split = Connect(folder, 2000, GetParam());
  v1::Patterns patterns;
  patterns.add_regexes(".");
  v1::TransformRequest request;
  request.add_steps()->mutable_replace()->add_replacements()->set_text(std::string(1000, 'x'));
  std::string lines;
  for (int row = 0; row < 500; ++row) lines += "ab\n";
  const CallOptions options = {.lines = lines, .replace_sets = {PatternSet(patterns)}};
  for (int life = 0; life < 2; ++life) {
    const LocalServer limited(
        folder, [](ServerOptions& server) { server.scheduler.max_response_bytes = 20'000; });
    const absl::StatusOr<v1::TransformResponse> response = split.Transform(request, options);
    ASSERT_TRUE(response.ok()) << response.status();
    EXPECT_EQ(response->set_ids_size(), 1);
    EXPECT_THAT(ViewRows(response->output()).value(),
                testing::AllOf(testing::SizeIs(500), testing::Each(std::string(2000, 'x'))));
  }
}

TEST_P(SplitTest, ErrorsAreThoseOfOneCall) {
  const Client split = Connect(folder_, 50, GetParam());
  const auto expect_same_error = [&](const v1::TransformRequest& request) {
    const absl::Status expected = whole_.Transform(request).status();
    EXPECT_FALSE(expected.ok());
    EXPECT_EQ(split.Transform(request).status(), expected);
  };
  std::vector<std::string> rows(100, "414243");
  rows[61] = rows[90] = "41424x";
  v1::TransformRequest request;
  request.add_steps()->mutable_decode()->set_encoding(v1::ENCODING_HEX);
  for (const v1::Rows& input : InEveryForm(rows)) {
    *request.mutable_input() = input;
    expect_same_error(request);
  }
  for (const char* not_text : {"ff", "\xff"}) {
    rows[61] = rows[90] = not_text;
    *request.mutable_input() = InEveryForm(rows).front();
    expect_same_error(request);
  }
  *request.mutable_input() = InEveryForm(rows)[2];
  (*request.mutable_input()->mutable_packed()->mutable_offsets())[203] = 1;
  expect_same_error(request);
}

TEST_P(SplitTest, WhatCannotFitIsNamed) {
  const Scratch folder;
  const LocalServer limited(folder, [](ServerOptions& options) {
    options.max_request_bytes = options.shm.max_request_bytes = 1000;
    options.scheduler.max_response_bytes = 1000;
  });
  const Client client = Connect(folder, 1 << 16, GetParam());
  v1::HashWindowsRequest windows;
  windows.set_window_bytes(1);
  for (const auto& [bytes, flag] : {std::pair(200, "--max-response-bytes"),
                                    {2000, "--max-request-bytes"},
                                    {8 << 20, "--max-request-bytes"}}) {
    const std::string text = std::string(37, '\n') + std::string(bytes, 'a') + "\nb\n";
    const absl::Status status = client.HashWindows(windows, {.lines = text}).status();
    if (GetParam() && bytes == 200) {
      EXPECT_EQ(status, absl::OkStatus()) << "only the area limits a result in shared memory";
      continue;
    }
    EXPECT_EQ(GetErrorDetail(status).value().row(), 37);
    EXPECT_THAT(status.ToString(), HasSubstr(flag));
  }

  v1::SearchRequest search;
  search.mutable_patterns()->add_literals(std::string(700, 'a'));
  const std::string row(800, 'a');
  EXPECT_EQ(client.Search(search, {.lines = row}).value().total(), 1);
  search.mutable_patterns()->add_literals(std::string(700, 'b'));
  const v1::ErrorDetail detail =
      GetErrorDetail(client.Search(search, {.lines = "a\nb\n"}).status()).value();
  EXPECT_EQ(detail.field(), "patterns");
  EXPECT_FALSE(detail.has_row());
}

TEST_P(SplitTest, ARestartChangesNoAnswer) {
  const Scratch folder;
  const Client split = Connect(folder, 700, GetParam());
  for (int life = 0; life < 2; ++life) {
    const LocalServer server(folder);
    Compare(split, whole_, 100);
  }
}

INSTANTIATE_TEST_SUITE_P(Transports, SplitTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "SharedMemory" : "Grpc"; });

TEST(SharedMemoryTest, CarriesWhatGrpcCannotBeforeAndAfterARestart) {
  const Scratch folder;
  const Client shared = Connect(folder, 1 << 16, true);
  v1::Patterns patterns;
  patterns.add_literals("aa");
  const PatternSet set(patterns);
  const std::string row(5000, 'a');
  for (int life = 0; life < 3; ++life) {
    const LocalServer server(folder,
                             [](ServerOptions& options) { options.max_request_bytes = 1000; });
    EXPECT_FALSE(Connect(folder, 1 << 16, false).Search({}, set, {.lines = row}).ok());
    const absl::StatusOr<v1::SearchResponse> response = shared.Search({}, set, {.lines = row});
    ASSERT_TRUE(response.ok()) << response.status();
    EXPECT_EQ(response->ends(2499), 5000);
  }
}

TEST(SharedMemoryTest, CarriesBothSidesOfADistance) {
  const Scratch folder;
  const LocalServer server(folder,
                           [](ServerOptions& options) { options.max_request_bytes = 1000; });
  v1::EditDistanceRequest request;
  *request.mutable_left() = PackLines(std::string(2000, 'a') + "\nkitten");
  *request.mutable_right() = PackLines(std::string(1500, 'a') + "\nsitting");
  EXPECT_FALSE(Connect(folder, 1 << 16, false).EditDistance(request).ok());
  EXPECT_THAT(Connect(folder, 1 << 16, true).EditDistance(request).value().distances(),
              testing::ElementsAre(500, 3));
}

TEST(SharedMemoryTest, AProgramCanKeepItsRowsInARegion) {
  const Scratch folder;
  const LocalServer server(folder);
  const Client client = ConnectWhole(folder);
  const SharedRegion region = SharedRegion::Attach(folder.Path("shm"), 4096).value();
  const size_t size = std::string("one\ntwo\n").copy(region.bytes().data(), 8);
  v1::TransformRequest request;
  *request.mutable_input()->mutable_packed()->mutable_shared_data() = region.Span(0, size);
  request.mutable_input()->mutable_packed()->set_lines(true);
  request.add_steps()->mutable_upper()->set_ascii_only(true);
  *request.mutable_shared_output() = region.Span(1024, 3072);
  const v1::TransformResponse response = client.Transform(request).value();
  const absl::Span<const char> data = region.Array<char>(response, "data").value();
  EXPECT_EQ(std::string(data.begin(), data.end()), "ONETWO");
  EXPECT_THAT(region.Array<int32_t>(response, "offsets").value(), testing::ElementsAre(0, 3, 6));
}

}  // namespace
}  // namespace warpstring::client
