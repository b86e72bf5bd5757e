// The Stream RPC, in this process, where a pattern compiler that stalls holds a message up.

#include <grpcpp/create_channel.h>
#include <grpcpp/support/sync_stream.h>
#include <gtest/gtest.h>

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "server/app/server.h"
#include "server/rpc/stream_window.h"
#include "tests/server/valve.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

constexpr std::chrono::seconds kStreamPatience{60};
constexpr int64_t kPlenty = int64_t{1} << 40;

int Fill(StreamWindow& window, int64_t request_bytes) {
  int messages = 0;
  for (; window.has_room(); ++messages) window.Enter(request_bytes);
  return messages;
}

TEST(StreamWindowTest, BoundsMessagesAndBytes) {
  StreamWindow small(kPlenty, kPlenty);
  EXPECT_EQ(Fill(small, 256), 256);
  StreamWindow large(kPlenty, kPlenty);
  EXPECT_EQ(Fill(large, 2 << 20), 11);
  StreamWindow tight(1, kPlenty);
  EXPECT_EQ(Fill(tight, 0), 1);
}

TEST(StreamWindowTest, CountsWhatAMessageGrowsBy) {
  StreamWindow window(kPlenty, kPlenty);
  StreamWindow::Share share = window.Enter(100);
  window.Grow(share, StreamWindow::kMaxBytes);
  EXPECT_FALSE(window.has_room());
  window.Leave(share, 0);
  EXPECT_EQ(Fill(window, 2 << 20), 11);
}

TEST(StreamWindowTest, AllowancesFollowTheReplies) {
  StreamWindow window(kPlenty, kPlenty);
  const StreamWindow::Share first = window.Enter(100);
  window.Leave(first, 1 << 20);
  StreamWindow::Share share = window.Enter(100);
  EXPECT_EQ(share.allowance, 2 << 20);
  for (int i = 0; i < 100; ++i) {
    window.Leave(share, 100);
    share = window.Enter(100);
  }
  EXPECT_EQ(share.allowance, first.allowance);
  window.Leave(share, kPlenty);
  EXPECT_EQ(window.Enter(100).allowance, StreamWindow::kMaxBytes);
}

v1::StreamRequest SearchFor(const std::string& literal, const std::string& row) {
  v1::StreamRequest request;
  request.mutable_search()->mutable_input()->add_texts(row);
  request.mutable_search()->mutable_patterns()->add_literals(literal);
  return request;
}

class ClientStream {
 public:
  explicit ClientStream(v1::StringService::Stub& stub) {
    context_.set_deadline(std::chrono::system_clock::now() + kStreamPatience);
    stream_ = stub.Stream(&context_);
  }

  void Send(const v1::StreamRequest& request) { stream_->Write(request); }
  void Cancel() { context_.TryCancel(); }
  void AwaitHeaders() { stream_->WaitForInitialMetadata(); }

  v1::StreamResponse Receive() {
    v1::StreamResponse response;
    EXPECT_TRUE(stream_->Read(&response));
    return response;
  }

  // Drops the replies that are left.
  grpc::StatusCode AwaitEnd() {
    v1::StreamResponse response;
    while (stream_->Read(&response)) continue;
    return stream_->Finish().error_code();
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StreamRequest, v1::StreamResponse>> stream_;
};

class StreamTest : public testing::Test {
 protected:
  StreamTest() {
    ServerOptions options = {.listen = {{.host = "127.0.0.1"}},
                             .metrics_listen = {.host = "127.0.0.1"}};
    options.patterns.compile = [this](std::string id, PatternSpec spec) {
      compiler_.Pass();
      return CompilePatterns(std::move(id), std::move(spec));
    };
    server_ = Server::Start(options, {.cpu = MakeCpuBackend({.threads = 2})}, [] {}).value();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub_ = v1::StringService::NewStub(grpc::CreateCustomChannel(
        server_->addresses()[0].ToString(), grpc::InsecureChannelCredentials(), arguments));
  }

  ~StreamTest() override { compiler_.Open(); }

  std::future<void> Stop() {
    return std::async(std::launch::async, [this] {
      server_->Stop(std::chrono::steady_clock::now() + 2 * kStreamPatience);
    });
  }

  // A drain waits for every message that is still held.
  void ExpectNothingHeld() {
    EXPECT_EQ(Stop().wait_for(kStreamPatience), std::future_status::ready);
  }

  Valve compiler_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<v1::StringService::Stub> stub_;
};

TEST_F(StreamTest, TimeoutEndsTheWaitForACompile) {
  compiler_.Shut();
  ClientStream stream(*stub_);
  v1::StreamRequest hurried = SearchFor("a", "a");
  hurried.set_timeout_micros(50'000);
  stream.Send(hurried);
  stream.Send(SearchFor("a", "aa"));
  EXPECT_EQ(stream.Receive().error().reason(), "DEADLINE_EXCEEDED");
  compiler_.Open();
  EXPECT_EQ(stream.Receive().search().total(), 2);
}

TEST_F(StreamTest, DrainAnswersWhatWasAcceptedAndEndsIdleStreams) {
  compiler_.Shut();
  ClientStream idle(*stub_);
  idle.AwaitHeaders();
  ClientStream busy(*stub_);
  busy.Send(SearchFor("a", "a"));
  // Its result is over its allowance, so it runs for the second time during the drain.
  busy.Send(SearchFor("b", std::string(20'000, 'b')));
  compiler_.AwaitArrivals(2);

  const std::future<void> stopped = Stop();
  EXPECT_EQ(idle.AwaitEnd(), grpc::UNAVAILABLE);
  EXPECT_EQ(ClientStream(*stub_).AwaitEnd(), grpc::UNAVAILABLE);
  compiler_.Open();
  EXPECT_EQ(busy.Receive().search().total(), 1);
  EXPECT_EQ(busy.Receive().search().rows_size(), 20'000);
  EXPECT_EQ(busy.AwaitEnd(), grpc::UNAVAILABLE);
  EXPECT_EQ(stopped.wait_for(kStreamPatience / 2), std::future_status::ready);
}

TEST_F(StreamTest, CancelFreesMessagesThatWait) {
  compiler_.Shut();
  ClientStream stream(*stub_);
  stream.Send(SearchFor("a", "a"));
  stream.Send({});
  stream.Send(SearchFor("b", "b"));
  compiler_.AwaitArrivals(2);
  stream.Cancel();
  EXPECT_EQ(stream.AwaitEnd(), grpc::CANCELLED);
  ExpectNothingHeld();
}

TEST_F(StreamTest, CancelsThatRaceTheRepliesLeaveNothingBehind) {
  std::vector<std::jthread> clients;
  clients.reserve(4);
  for (int client = 0; client < 4; ++client) {
    clients.emplace_back([this] {
      for (int round = 0; round < 40; ++round) {
        const auto matches = [](int index) { return index % 7 == 3 ? 5000 + index : index; };
        ClientStream stream(*stub_);
        for (int i = 0; i < round; ++i) stream.Send(SearchFor("a", std::string(matches(i), 'a')));
        for (int i = 0; i < round / 3; ++i)
          EXPECT_EQ(stream.Receive().search().total(), matches(i));
        stream.Cancel();
        EXPECT_EQ(stream.AwaitEnd(), grpc::CANCELLED);
      }
    });
  }
  clients.clear();
  ExpectNothingHeld();
}

}  // namespace
}  // namespace warpstring
