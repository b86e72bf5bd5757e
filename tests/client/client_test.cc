#include "warpstring/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tests/client/fake_server.h"
#include "tests/client/scratch.h"

namespace warpstring::client {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_view_literals;

constexpr RetryPolicy kQuickRetry = {.max_attempts = 4,
                                     .initial_backoff = absl::Milliseconds(1),
                                     .max_backoff = absl::Milliseconds(2)};
// A test that waited for one of these pauses would time out.
constexpr RetryPolicy kEndlessPause = {.initial_backoff = absl::Hours(1),
                                       .max_backoff = absl::Hours(1)};

Client Connect(const FakeServer& server, const RetryPolicy& retry = kQuickRetry) {
  return Client::Create({.address = server.address(), .retry = retry}).value();
}

absl::Status Busy() { return ServerError(StatusCode::kUnavailable, "the queue is full", {}); }

v1::TransformResponse Echo(const v1::TransformRequest& request) {
  v1::TransformResponse response;
  *response.mutable_output() = request.input();
  return response;
}

// A handler whose reply carries `mark`, to tell the methods apart.
template <typename Response>
auto Marked(int mark) {
  return [mark](const auto&) {
    Response response;
    response.mutable_execution()->set_batch_requests(mark);
    return response;
  };
}

TEST(ClientTest, ReachesEveryMethod) {
  const FakeServer server({.transform = Marked<v1::TransformResponse>(1),
                           .search = Marked<v1::SearchResponse>(2),
                           .hash = Marked<v1::HashResponse>(3),
                           .hash_windows = Marked<v1::HashWindowsResponse>(4),
                           .multiply = Marked<v1::MultiplyResponse>(5),
                           .get_server_info = [](const auto&) {
                             v1::GetServerInfoResponse info;
                             info.set_version("6");
                             return info;
                           }});
  const Client client = Connect(server);
  EXPECT_EQ(client.Transform({}).value().execution().batch_requests(), 1);
  EXPECT_EQ(client.Search({}).value().execution().batch_requests(), 2);
  EXPECT_EQ(client.Hash({}).value().execution().batch_requests(), 3);
  EXPECT_EQ(client.HashWindows({}).value().execution().batch_requests(), 4);
  EXPECT_EQ(client.Multiply({}).value().execution().batch_requests(), 5);
  EXPECT_EQ(client.GetServerInfo().value().version(), "6");
}

TEST(ClientTest, ReportsHealth) {
  FakeServer server({});
  const Client client = Connect(server);
  EXPECT_EQ(client.CheckHealth().value(), Health::kServing);
  server.SetServing(false);
  EXPECT_EQ(client.CheckHealth().value(), Health::kNotServing);
}

TEST(ClientTest, AcceptsRepliesPastFourMebibytes) {
  const FakeServer server({.transform = Echo});
  v1::TransformRequest request;
  request.mutable_input()->add_blobs(std::string(9 << 20, 'x'));
  EXPECT_TRUE(Connect(server).Transform(request).value().output().blobs(0) ==
              request.input().blobs(0));
}

TEST(ClientTest, RefusesBadOptions) {
  const ClientOptions cases[] = {{.address = ""},
                                 {.address = "localhost"},
                                 {.address = "http://localhost:1"},
                                 {.connections = 0},
                                 {.timeout = absl::ZeroDuration()},
                                 {.retry = {.max_attempts = 0}},
                                 {.retry = {.initial_backoff = absl::Hours(1)}}};
  for (const ClientOptions& options : cases) {
    EXPECT_EQ(Client::Create(options).status().code(), StatusCode::kInvalidArgument);
  }
}

TEST(ClientTest, ThreadsShareTheConnectionsAndGetTheirOwnAnswers) {
  const FakeServer server({.transform = Echo});
  const Client client = Client::Create({.address = server.address(), .connections = 3}).value();
  std::vector<std::thread> threads(8);
  for (size_t id = 0; id < threads.size(); ++id) {
    threads[id] = std::thread([&client, id] {
      for (int call = 0; call < 20; ++call) {
        v1::TransformRequest request;
        request.mutable_input()->add_texts(std::to_string(100 * id + call));
        EXPECT_EQ(client.Transform(request).value().output().texts(0), request.input().texts(0));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(server.Peers().size(), 3);
}

TEST(ClientTest, PassesOnTheErrorDetailWithoutRetrying) {
  std::atomic<int> calls = 0;
  const FakeServer server({.hash = [&](const auto&) {
    ++calls;
    v1::ErrorDetail detail;
    detail.set_reason("BAD_HEX");
    detail.set_row(7);
    return ServerError(StatusCode::kInvalidArgument, "not hex", detail);
  }});
  const absl::Status status = Connect(server).Hash({}).status();
  EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(status.message(), "row 7: not hex");
  EXPECT_EQ(GetErrorDetail(status).value().reason(), "BAD_HEX");
  EXPECT_EQ(GetErrorDetail(status).value().row(), 7);
  EXPECT_EQ(calls, 1);
}

TEST(ClientTest, ErrorsFromElsewhereHaveNoDetail) {
  const FakeServer server({});
  const absl::Status status = Connect(server).Hash({}).status();
  EXPECT_EQ(status.code(), StatusCode::kUnimplemented);
  EXPECT_FALSE(GetErrorDetail(status).has_value());
}

TEST(RetryTest, RepeatsTheSameRequestUntilTheServerHasRoom) {
  std::atomic<int> calls = 0;
  const FakeServer server(
      {.transform = [&](const auto& request) -> absl::StatusOr<v1::TransformResponse> {
        if (++calls == 1) return absl::UnavailableError("a proxy's answer, without a detail");
        if (calls < 4) return Busy();
        return Echo(request);
      }});
  v1::TransformRequest request;
  request.mutable_input()->add_texts("again");
  EXPECT_EQ(Connect(server).Transform(request).value().output().texts(0), "again");
  EXPECT_EQ(calls, 4);
}

TEST(RetryTest, GivesUpWithTheServersError) {
  std::atomic<int> calls = 0;
  const FakeServer server({.hash = [&](const auto&) {
    ++calls;
    return Busy();
  }});
  EXPECT_EQ(Connect(server).Hash({}).status(), Busy());
  EXPECT_EQ(calls, kQuickRetry.max_attempts);
}

TEST(RetryTest, NeverPausesPastTheDeadline) {
  const FakeServer server({.hash = [](const auto&) { return Busy(); }});
  EXPECT_EQ(Connect(server, kEndlessPause).Hash({}).status(), Busy());
}

TEST(RetryTest, AStopRequestEndsThePause) {
  std::latch called(1);
  const FakeServer server({.hash = [&](const auto&) {
    called.count_down();
    return Busy();
  }});
  std::stop_source stop;
  const std::jthread stopper([&] {
    called.wait();
    absl::SleepFor(absl::Milliseconds(50));
    stop.request_stop();
  });
  const CallOptions options = {.timeout = absl::InfiniteDuration(), .stop = stop.get_token()};
  EXPECT_EQ(Connect(server, kEndlessPause).Hash({}, options).status().code(),
            StatusCode::kCancelled);
}

TEST(RetryTest, AMissingServerFailsAtOnceAndIsFoundOnceItStarts) {
  const Scratch scratch;
  const std::string address = "unix:" + scratch.Path("socket");
  const Client client =
      Client::Create(
          {.address = address, .timeout = absl::InfiniteDuration(), .retry = kEndlessPause})
          .value();
  const absl::Status status = client.CheckHealth().status();
  EXPECT_EQ(status.code(), StatusCode::kUnavailable);
  EXPECT_THAT(std::string(status.message()), HasSubstr(address));
  EXPECT_THAT(std::string(status.message()), HasSubstr("warpstring-server"));

  const FakeServer server({}, address);
  const absl::Time give_up = absl::Now() + absl::Seconds(30);
  while (!client.CheckHealth({.timeout = absl::Seconds(5)}).ok() && absl::Now() < give_up) {
    absl::SleepFor(absl::Milliseconds(20));
  }
  EXPECT_EQ(client.CheckHealth().value(), Health::kServing);
}

TEST(ClientTest, TimesOut) {
  std::latch release(1);
  const FakeServer server({.hash = [&](const auto&) {
    release.wait();
    return v1::HashResponse();
  }});
  EXPECT_EQ(Connect(server).Hash({}, {.timeout = absl::Milliseconds(50)}).status().code(),
            StatusCode::kDeadlineExceeded);
  const Client hasty =
      Client::Create({.address = server.address(), .timeout = absl::Milliseconds(50)}).value();
  EXPECT_EQ(hasty.Hash({}).status().code(), StatusCode::kDeadlineExceeded);
  release.count_down();
}

TEST(ClientTest, AStopRequestEndsACallInFlightAndAnyLaterOne) {
  std::stop_source stop;
  std::latch release(1);
  const FakeServer server({.hash = [&](const auto&) {
    stop.request_stop();
    release.wait();
    return v1::HashResponse();
  }});
  const Client client = Connect(server);
  EXPECT_EQ(client.Hash({}, {.stop = stop.get_token()}).status().code(), StatusCode::kCancelled);
  EXPECT_EQ(client.Hash({}, {.stop = stop.get_token()}).status().code(), StatusCode::kCancelled);
  release.count_down();
}

class PatternSetTest : public testing::Test {
 protected:
  static PatternSet MakeSet() {
    v1::Patterns patterns;
    patterns.add_literals("needle");
    return PatternSet(patterns);
  }

  absl::Status Search(const PatternSet& set) {
    v1::SearchRequest request;
    request.mutable_input()->add_texts("hay");
    return client_.Search(request, set).status();
  }

  void RefuseIds(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    refusal_ = reason;
  }

  // The literal or the id of each request so far.
  std::vector<std::string> Seen() {
    const std::scoped_lock lock(mutex_);
    return seen_;
  }

  const Client& client() const { return client_; }

 private:
  absl::StatusOr<v1::SearchResponse> Answer(const v1::SearchRequest& request) {
    const std::scoped_lock lock(mutex_);
    const v1::Patterns& patterns = request.patterns();
    EXPECT_THAT(request.input().texts(), ElementsAre("hay"));
    EXPECT_NE(patterns.id().empty(), patterns.literals().empty());
    seen_.push_back(patterns.literals().empty() ? patterns.id() : patterns.literals(0));
    if (!patterns.id().empty() && !refusal_.empty()) {
      v1::ErrorDetail detail;
      detail.set_reason(std::exchange(refusal_, ""));
      return ServerError(StatusCode::kNotFound, "not here", detail);
    }
    v1::SearchResponse response;
    response.set_set_id("id");
    return response;
  }

  std::mutex mutex_;
  std::vector<std::string> seen_;
  std::string refusal_;
  FakeServer server_{{.search = [this](const auto& request) { return Answer(request); }}};
  Client client_ = Connect(server_);
};

TEST_F(PatternSetTest, SendsThePatternsOnceAndThenTheirId) {
  const std::vector<PatternSet> copies(3, MakeSet());
  for (const PatternSet& set : copies) EXPECT_EQ(Search(set), absl::OkStatus());
  EXPECT_THAT(Seen(), ElementsAre("needle", "id", "id"));
}

TEST_F(PatternSetTest, SendsThemAgainToAServerThatLostThem) {
  const PatternSet set = MakeSet();
  RefuseIds("UNKNOWN_SET_ID");
  for (int call = 0; call < 3; ++call) EXPECT_EQ(Search(set), absl::OkStatus());
  EXPECT_THAT(Seen(), ElementsAre("needle", "id", "needle", "id"));
}

TEST_F(PatternSetTest, PassesOnAnyOtherNotFound) {
  const PatternSet set = MakeSet();
  RefuseIds("SOMETHING_ELSE");
  EXPECT_EQ(Search(set), absl::OkStatus());
  EXPECT_EQ(Search(set).code(), StatusCode::kNotFound);
  EXPECT_THAT(Seen(), ElementsAre("needle", "id"));
}

TEST_F(PatternSetTest, RefusesARequestWithPatternsOfItsOwn) {
  v1::SearchRequest request;
  request.mutable_patterns()->add_literals("other");
  EXPECT_EQ(client().Search(request, MakeSet()).status().code(), StatusCode::kInvalidArgument);
  EXPECT_THAT(Seen(), ElementsAre());
}

TEST(RowsTest, BuildsOffsetsAsArrowDoes) {
  RowsBuilder builder;
  const v1::Rows rows = builder.Add("ab").Add("").Add("\0\n"sv).Build().value();
  EXPECT_EQ(rows.packed().data(), "ab\0\n"sv);
  EXPECT_EQ(rows.packed().offsets(), "\0\0\0\0\2\0\0\0\2\0\0\0\4\0\0\0"sv);
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("ab", "", "\0\n"sv));

  const v1::Rows none = builder.Build().value();
  EXPECT_THAT(ViewRows(none).value(), ElementsAre());
}

TEST(RowsTest, ViewsEveryForm) {
  v1::Rows rows;
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre());
  rows.add_texts("text");
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("text"));
  rows.Clear();
  rows.add_blobs("\xFF");
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("\xFF"));
  rows = PackLines("a\r\n\nb\rc\r");
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("a", "", "b\rc\r"));
  rows.mutable_packed()->set_row_bytes(4);
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("a\r\n\n", "b\rc\r"));
  rows.mutable_packed()->set_offsets(std::string("\4\0\0\0\5\0\0\0"sv));
  EXPECT_THAT(ViewRows(rows).value(), ElementsAre("b"));
}

TEST(RowsTest, RefusesMalformedRows) {
  v1::Rows rows = PackLines("abc");
  for (const std::string_view offsets : {""sv, "\0\0\0"sv, "\0\0\0\0\4\0\0\0"sv,
                                         "\2\0\0\0\1\0\0\0"sv, "\xFF\xFF\xFF\xFF\1\0\0\0"sv}) {
    rows.mutable_packed()->set_offsets(std::string(offsets));
    EXPECT_FALSE(ViewRows(rows).ok());
  }
  for (const int row_bytes : {0, -1, 2}) {
    rows.mutable_packed()->set_row_bytes(row_bytes);
    EXPECT_FALSE(ViewRows(rows).ok());
  }
  rows.mutable_packed()->set_lines(false);
  EXPECT_FALSE(ViewRows(rows).ok());
  rows = PackLines("abc");
  rows.add_texts("a second form");
  EXPECT_FALSE(ViewRows(rows).ok());
}

}  // namespace
}  // namespace warpstring::client
