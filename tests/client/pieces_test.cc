// What a server sees of a call that is cut into pieces.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "client/lib/join.h"
#include "client/lib/piece_size.h"
#include "tests/client/fake_server.h"

namespace warpstring::client {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

Client Connect(const FakeServer& server, int64_t piece_bytes, int calls_in_flight = 4) {
  return Client::Create({.address = server.address(),
                         .split = {.piece_bytes = piece_bytes, .calls_in_flight = calls_in_flight},
                         .shared_memory = {.enabled = false}})
      .value();
}

absl::Status Refusal(StatusCode code, const std::string& reason) {
  v1::ErrorDetail detail;
  detail.set_reason(reason);
  return ServerError(code, "refused", detail);
}

// Each row's first byte.
v1::HashResponse Initials(const v1::HashRequest& request) {
  v1::HashResponse response;
  const std::vector<std::string_view> rows = ViewRows(request.input()).value();
  for (const std::string_view row : rows) response.add_values(row.front());
  return response;
}

TEST(PiecesTest, OverlapOnConnectionsOfTheirOwnAndKeepTheirOrder) {
  std::latch later_pieces(3);
  std::latch all_pieces(4);
  const FakeServer server({.hash = [&](const auto& request) {
    v1::HashResponse response = Initials(request);
    all_pieces.arrive_and_wait();
    response.values(0) == 'a' ? later_pieces.wait() : later_pieces.count_down();
    v1::Execution& execution = *response.mutable_execution();
    execution.set_backend(response.values(0) == 'c' ? v1::BACKEND_CPU : v1::BACKEND_CUDA);
    execution.set_batch_requests(response.values(0) == 'b' ? 9 : 1);
    execution.set_queue_micros(response.values(0));
    return response;
  }});
  constexpr int kPieceBytes = 1 << 18;
  std::string text;
  for (const char letter : {'a', 'b', 'c', 'd'})
    text += std::string(kPieceBytes - 1, letter) + '\n';
  const v1::HashResponse response = Connect(server, kPieceBytes).Hash({}, {.lines = text}).value();
  EXPECT_THAT(response.values(), ElementsAre('a', 'b', 'c', 'd'));
  EXPECT_EQ(response.execution().backend(), v1::BACKEND_MIXED);
  EXPECT_EQ(response.execution().batch_requests(), 9);
  EXPECT_EQ(response.execution().queue_micros(), 'a');
  EXPECT_EQ(server.Peers().size(), 4);
}

TEST(PiecesTest, OneAtATimeTheyShareAConnection) {
  const FakeServer server({.hash = Initials});
  const std::string row = std::string(1 << 18, 'a') + '\n';
  const std::string text = row + row + row;
  EXPECT_EQ(Connect(server, 1, 1).Hash({}, {.lines = text}).value().values_size(), 3);
  EXPECT_EQ(server.Peers().size(), 1);
}

TEST(PiecesTest, TheEarliestErrorWinsEvenIfItComesLast) {
  std::latch later_error(1);
  const FakeServer server({.hash = [&](const auto& request) -> absl::StatusOr<v1::HashResponse> {
    const std::string& data = request.input().packed().data();
    if (!data.ends_with("!\n")) return Initials(request);
    data == "b\n!\n" ? later_error.wait() : later_error.count_down();
    v1::ErrorDetail detail;
    detail.set_row(1);
    return ServerError(StatusCode::kInvalidArgument, "bad", detail);
  }});
  const absl::Status status = Connect(server, 4).Hash({}, {.lines = "a\na\nb\n!\nc\n!\n"}).status();
  EXPECT_EQ(status.message(), "row 3: bad");
  EXPECT_EQ(GetErrorDetail(status).value().row(), 3);
}

TEST(PiecesTest, OneDeadlineAndOneStopTokenCoverThemAll) {
  std::stop_source stop;
  std::atomic<int> calls = 0;
  const FakeServer server({.hash = [&](const auto& request) {
    if (request.seed() == 1 && ++calls == 3) stop.request_stop();
    absl::SleepFor(absl::Milliseconds(20));
    return Initials(request);
  }});
  std::string text;
  for (int row = 0; row < 1000; ++row) text += "a\n";
  const Client client = Connect(server, 2);
  EXPECT_EQ(client.Hash({}, {.timeout = absl::Milliseconds(200), .lines = text}).status().code(),
            StatusCode::kDeadlineExceeded);
  v1::HashRequest counted;
  counted.set_seed(1);
  EXPECT_EQ(client.Hash(counted, {.stop = stop.get_token(), .lines = text}).status().code(),
            StatusCode::kCancelled);
  EXPECT_LE(calls, 3 + 4);
}

TEST(PiecesTest, TheSizeThatWorkedIsRemembered) {
  std::atomic<int> refusals = 0;
  const FakeServer server({.hash = [&](const auto& request) -> absl::StatusOr<v1::HashResponse> {
    if (request.input().packed().data().size() <= 4) return Initials(request);
    ++refusals;
    return Refusal(StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE");
  }});
  const Client client = Connect(server, 1 << 20);
  const CallOptions input = {.lines = "a\nb\nc\nd\ne\nf\ng\nh\n"};
  EXPECT_EQ(client.Hash({}, input).value().values_size(), 8);
  EXPECT_GT(refusals.exchange(0), 0);
  EXPECT_EQ(client.Hash({}, input).value().values_size(), 8);
  EXPECT_EQ(refusals, 0);
}

TEST(PiecesTest, ALimitThatFewerRowsCannotMeetIsPassedOn) {
  for (const absl::Status& error : {Refusal(StatusCode::kResourceExhausted, "TOO_MANY_STEPS"),
                                    absl::ResourceExhaustedError("a proxy's rate limit")}) {
    std::atomic<int> calls = 0;
    const FakeServer server({.hash = [&](const auto&) {
      ++calls;
      return error;
    }});
    EXPECT_EQ(Connect(server, 100).Hash({}, {.lines = "a\nb\n"}).status(), error);
    EXPECT_EQ(calls, 1);
  }
}

TEST(PiecesTest, InlinePatternsTravelOnce) {
  std::atomic<int> in_full = 0;
  std::atomic<int> by_id = 0;
  const FakeServer server({.search = [&](const auto& request) {
    in_full += request.patterns().literals_size();
    by_id += request.patterns().id() == "id" ? 1 : 0;
    v1::SearchResponse response;
    response.set_set_id("id");
    response.set_row_count(std::ssize(ViewRows(request.input()).value()));
    return response;
  }});
  v1::SearchRequest request;
  request.mutable_patterns()->add_literals("needle");
  EXPECT_EQ(Connect(server, 2).Search(request, {.lines = "a\nb\nc\n"}).value().row_count(), 3);
  EXPECT_EQ(in_full, 1);
  EXPECT_EQ(by_id, 3);
}

TEST(PiecesTest, TwoVersionsOfANamedSetAreNeverMixed) {
  std::atomic<int> calls = 0;
  std::atomic<int> last_change = 2;
  const FakeServer server({.search = [&](const auto&) {
    v1::SearchResponse response;
    response.set_set_id(std::to_string(std::min<int>(++calls, last_change)));
    response.set_row_count(1);
    return response;
  }});
  v1::SearchRequest request;
  request.mutable_patterns()->set_name("changing");
  const Client client = Connect(server, 2, 1);
  const v1::SearchResponse response = client.Search(request, {.lines = "a\nb\nc\n"}).value();
  EXPECT_EQ(response.set_id(), "2");
  EXPECT_EQ(response.row_count(), 3);
  last_change = 1000;
  const absl::Status status = client.Search(request, {.lines = "a\nb\nc\n"}).status();
  EXPECT_EQ(GetErrorDetail(status).value().reason(), "SET_CHANGED");
}

TEST(PiecesTest, LinesBesideInputAreRefused) {
  const FakeServer server({});
  v1::HashRequest request;
  request.mutable_input()->add_texts("a");
  EXPECT_EQ(Connect(server, 2).Hash(request, {.lines = "b"}).status().code(),
            StatusCode::kInvalidArgument);
}

TEST(JoinTest, RefusesAResultPastWhatAMessageHolds) {
  v1::HashResponse whole;
  const auto join = MakeJoin(whole, /*max_bytes=*/16);
  const RowSlice rows = RowSlice::OfLines("a\n");
  v1::HashResponse piece;
  piece.add_values(1);
  EXPECT_TRUE(join->Add({rows, piece}, 0.25).ok());
  EXPECT_TRUE(join->Add({rows, piece}, 0.5).ok());
  const absl::Status status = join->Add({rows, piece}, 0.75);
  EXPECT_EQ(GetErrorDetail(status).value().reason(), "RESULT_TOO_LARGE");
  EXPECT_THAT(status.ToString(), HasSubstr("several calls"));
}

TEST(PieceSizeTest, GrowsBackButRarelyTestsARealLimit) {
  PieceSize size(1 << 20);
  size.Shrink(0);
  for (int piece = 0; piece < 400; ++piece) size.NoteSuccess(size.get());
  EXPECT_EQ(size.get(), 1 << 20);

  int refusals = 0;
  for (int piece = 0; piece < 10'000; ++piece) {
    const bool refused = size.get() > 1 << 19;
    refusals += refused ? 1 : 0;
    refused ? size.Shrink(size.get() / 2) : size.NoteSuccess(size.get());
  }
  EXPECT_LT(refusals, 10);
}

}  // namespace
}  // namespace warpstring::client
