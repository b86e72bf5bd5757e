// How the patterns of replace steps travel.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "tests/client/fake_server.h"

namespace warpstring::client {
namespace {

using testing::ElementsAre;

v1::Patterns Regex(const std::string& regex) {
  v1::Patterns patterns;
  patterns.add_regexes(regex);
  return patterns;
}

// A server whose id for the regex R is "#R". It logs each call's steps and its number of rows.
class StepSetsTest : public testing::Test {
 protected:
  Client Connect(int64_t piece_bytes = 1 << 20) const {
    return Client::Create({.address = server_.address(),
                           .split = {.piece_bytes = piece_bytes, .calls_in_flight = 1},
                           .shared_memory = {.enabled = false}})
        .value();
  }

  std::vector<std::string> TakeLog() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(log_, {});
  }

  void Restart() {
    const std::scoped_lock lock(mutex_);
    known_.clear();
  }

  template <typename Request>
  absl::StatusOr<v1::TransformResponse> Answer(const Request& request) {
    const std::scoped_lock lock(mutex_);
    v1::TransformResponse response;
    std::vector<std::string> words;
    bool lacks_one = false;
    for (const v1::Step& step : request.steps()) {
      const v1::Patterns& patterns = step.replace().patterns();
      if (!step.has_replace()) {
        words.emplace_back("other");
      } else if (!patterns.name().empty()) {
        words.push_back(patterns.name());
        response.add_set_ids(std::to_string(version_ < last_version_ ? ++version_ : version_));
      } else if (patterns.id().empty()) {
        words.push_back(patterns.regexes(0));
        response.add_set_ids(*known_.insert("#" + patterns.regexes(0)).first);
      } else {
        words.push_back(patterns.id());
        lacks_one |= !known_.contains(patterns.id());
        response.add_set_ids(patterns.id());
      }
    }
    const size_t rows = ViewRows(request.input()).value().size();
    log_.push_back(absl::StrJoin(words, " ") + " on " + std::to_string(rows));
    v1::ErrorDetail detail;
    detail.set_reason("UNKNOWN_SET_ID");
    if (lacks_one) return ServerError(absl::StatusCode::kNotFound, "unknown", detail);
    RowsBuilder output;
    for (size_t row = 0; row < rows; ++row) output.Add("x");
    *response.mutable_output() = output.Build().value();
    return response;
  }

  std::mutex mutex_;
  std::set<std::string> known_;
  std::vector<std::string> log_;
  int version_ = 0;
  std::atomic<int> last_version_ = 0;
  FakeServer server_{{.transform = [this](const auto& request) { return Answer(request); },
                      .hash = [this](const auto& request) -> absl::StatusOr<v1::HashResponse> {
                        if (auto reply = Answer(request); !reply.ok()) return reply.status();
                        return v1::HashResponse();
                      }}};
};

TEST_F(StepSetsTest, GoByIdAfterTheFirstReplyAndInFullAfterAMiss) {
  v1::TransformRequest request;
  request.mutable_input()->add_blobs("row");
  *request.add_steps()->mutable_replace()->mutable_patterns() = Regex("own");
  request.add_steps()->mutable_replace();
  request.add_steps()->mutable_upper();
  request.add_steps()->mutable_replace();
  const CallOptions options = {.replace_sets = {PatternSet(Regex("a")), PatternSet(Regex("b"))}};
  const Client client = Connect();
  for (int call = 0; call < 4; ++call) {
    if (call == 2) Restart();
    EXPECT_THAT(client.Transform(request, options).value().set_ids(),
                ElementsAre("#own", "#a", "#b"));
  }
  EXPECT_THAT(TakeLog(),
              ElementsAre("own a other b on 1", "own #a other #b on 1", "own #a other #b on 1",
                          "own a other b on 1", "own #a other #b on 1"));
}

TEST_F(StepSetsTest, ListedPatternsTravelOnceForAllPieces) {
  v1::TransformRequest request;
  *request.add_steps()->mutable_replace()->mutable_patterns() = Regex("a");
  EXPECT_THAT(Connect(2).Transform(request, {.lines = "1\n2\n"}).value().set_ids(),
              ElementsAre("#a"));
  EXPECT_THAT(TakeLog(), ElementsAre("a on 0", "#a on 1", "#a on 1"));
}

TEST_F(StepSetsTest, OtherMethodsLearnTheIdsFromATransformOfNoRows) {
  v1::HashRequest request;
  request.add_steps()->mutable_replace();
  const CallOptions options = {.lines = "1\n", .replace_sets = {PatternSet(Regex("a"))}};
  const Client client = Connect();
  for (int call = 0; call < 2; ++call) EXPECT_TRUE(client.Hash(request, options).ok());
  EXPECT_THAT(TakeLog(), ElementsAre("a on 0", "#a on 1", "#a on 1"));
}

TEST_F(StepSetsTest, EachNeedsAStepWithoutPatterns) {
  const absl::Status status =
      Connect().Transform({}, {.replace_sets = {PatternSet(Regex("a"))}}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_TRUE(TakeLog().empty());
}

TEST_F(StepSetsTest, TwoVersionsOfANamedSetAreNeverMixed) {
  v1::TransformRequest request;
  request.add_steps()->mutable_replace()->mutable_patterns()->set_name("changing");
  const Client client = Connect(2);
  last_version_ = 2;
  EXPECT_THAT(client.Transform(request, {.lines = "1\n2\n"}).value().set_ids(), ElementsAre("2"));
  last_version_ = 1000;
  const absl::Status status = client.Transform(request, {.lines = "1\n2\n"}).status();
  EXPECT_EQ(GetErrorDetail(status).value().reason(), "SET_CHANGED");
}

}  // namespace
}  // namespace warpstring::client
