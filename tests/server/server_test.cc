// The whole server, in this process, with back ends and a pattern compiler that stall or fail.

#include "server/app/server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/support/sync_stream.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "google/protobuf/text_format.h"
#include "server/app/process.h"
#include "tests/server/sample.h"
#include "tests/server/valve.h"
#include "warpstring/v1/error.pb.h"
#include "warpstring/v1/string_service.grpc.pb.h"

namespace warpstring {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::StartsWith;

constexpr seconds kPatience{60};

// A one-lane CPU back end behind a valve.
class StallingBackend final : public Backend {
 public:
  explicit StallingBackend(Valve& valve) : valve_(valve) {}

  int lanes() const override { return 1; }
  int64_t batch_bytes() const override { return cpu_->batch_bytes(); }
  absl::Status Run(int lane, const Operation& operation, absl::Span<Piece* const> pieces,
                   StageTimes& times) override {
    valve_.Pass();
    return cpu_->Run(lane, operation, pieces, times);
  }

 private:
  Valve& valve_;
  const std::unique_ptr<Backend> cpu_ = MakeCpuBackend({.threads = 1});
};

class BrokenGpu final : public Backend {
 public:
  int lanes() const override { return 2; }
  int64_t batch_bytes() const override { return 1 << 20; }
  absl::Status Run(int /*lane*/, const Operation& /*operation*/,
                   absl::Span<Piece* const> /*pieces*/, StageTimes& /*times*/) override {
    return absl::InternalError("a kernel trapped");
  }
  std::optional<DeviceInfo> device() const override { return DeviceInfo{.name = "Broken"}; }
};

// A search that is under way.
class PendingSearch {
 public:
  // For "a" in one row.
  PendingSearch(v1::StringService::Stub& stub, const std::string& row, milliseconds timeout) {
    request_.mutable_input()->add_texts(row);
    request_.mutable_patterns()->add_literals("a");
    Send(stub, timeout);
  }

  PendingSearch(v1::StringService::Stub& stub, milliseconds timeout, const std::string& request) {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(request, &request_));
    Send(stub, timeout);
  }

  void Cancel() { context_.TryCancel(); }

  // These wait for the call to end.
  grpc::StatusCode code() const { return status_.get().error_code(); }
  int64_t total() const { return status_.get().ok() ? response_.total() : -1; }
  v1::Backend backend() const {
    return status_.get().ok() ? response_.execution().backend() : v1::BACKEND_UNSPECIFIED;
  }
  std::string reason() const {
    v1::StatusDetails details;
    v1::ErrorDetail detail;
    const bool found = details.ParseFromString(status_.get().error_details()) &&
                       details.details_size() == 1 && details.details(0).UnpackTo(&detail);
    return found ? detail.reason() : "";
  }

 private:
  void Send(v1::StringService::Stub& stub, milliseconds timeout) {
    context_.set_deadline(std::chrono::system_clock::now() + timeout);
    status_ = std::async(std::launch::async,
                         [this, &stub] { return stub.Search(&context_, request_, &response_); });
  }

  grpc::ClientContext context_;
  v1::SearchRequest request_;
  v1::SearchResponse response_;
  std::shared_future<grpc::Status> status_;
};

class ServerTest : public testing::Test {
 protected:
  ServerTest() {
    options_.listen = {{.host = "127.0.0.1"}};
    options_.metrics_listen = {.host = "127.0.0.1"};
    options_.patterns.compile = [this](std::string id, PatternSpec spec) {
      compiler_.Pass();
      return CompilePatterns(std::move(id), std::move(spec));
    };
  }

  ~ServerTest() override {
    lane_.Open();
    compiler_.Open();
  }

  void Start(std::unique_ptr<Backend> gpu = nullptr) {
    Backends backends = {.cpu = std::make_unique<StallingBackend>(lane_)};
    if (gpu != nullptr) backends.gpus.push_back(std::move(gpu));
    server_ = Server::Start(options_, std::move(backends), [this] { ++failures_; }).value();
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel(server_->addresses()[0].ToString(),
                                         grpc::InsecureChannelCredentials(), arguments);
    ASSERT_TRUE(channel_->WaitForConnected(std::chrono::system_clock::now() + kPatience));
    stub_ = v1::StringService::NewStub(channel_);
  }

  PendingSearch Search(const std::string& row, milliseconds timeout = kPatience) {
    return {*stub_, row, timeout};
  }

  v1::GetServerInfoResponse Info() {
    grpc::ClientContext context;
    v1::GetServerInfoResponse info;
    EXPECT_TRUE(stub_->GetServerInfo(&context, {}, &info).ok());
    return info;
  }

  std::future<void> Stop(milliseconds time) {
    return std::async(std::launch::async,
                      [this, time] { server_->Stop(std::chrono::steady_clock::now() + time); });
  }

  // The whole HTTP response.
  std::string Get(const std::string& path) const {
    const sockaddr_in address = {.sin_family = AF_INET,
                                 .sin_port = htons(server_->metrics_address().port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const std::string request = "GET " + path + " HTTP/1.1\r\nConnection: close\r\n\r\n";
    const int peer = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(connect(peer, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
    EXPECT_EQ(write(peer, request.data(), request.size()), std::ssize(request));
    std::string response;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 0; (size = read(peer, chunk.data(), chunk.size())) > 0;) {
      response.append(chunk.data(), size);
    }
    close(peer);
    return response;
  }

  template <typename Condition>
  static bool Eventually(Condition condition) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(milliseconds(2));
    }
    return true;
  }

  bool Reaches(const std::string& series, double value) const {
    return Eventually([&] { return Sample(Get("/metrics"), series) == value; });
  }

  static std::string Searches(const std::string& code) {
    return R"(requests_total{code=")" + code + R"(",method="Search"})";
  }

  void ExpectSettledAfter(int searches) const {
    EXPECT_TRUE(Reaches(R"(request_duration_seconds_count{method="Search"})", searches));
    for (const char* gauge : {"queue_bytes", "queue_requests", "unsent_bytes"}) {
      EXPECT_TRUE(Reaches(gauge, 0)) << gauge;
    }
  }

  Valve lane_;
  Valve compiler_;
  std::atomic<int> failures_ = 0;
  ServerOptions options_;
  std::unique_ptr<Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::StringService::Stub> stub_;
};

TEST_F(ServerTest, QueuedCallsThatEndEarlyNeverRun) {
  Start();
  lane_.Shut();
  const PendingSearch running = Search("aa");
  lane_.AwaitArrivals(1);
  PendingSearch cancelled = Search("a");
  EXPECT_TRUE(Reaches("queue_requests", 2));
  cancelled.Cancel();
  EXPECT_EQ(cancelled.code(), grpc::CANCELLED);
  EXPECT_EQ(Search("a", milliseconds(500)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_TRUE(Reaches(Searches("CANCELLED"), 1));
  EXPECT_TRUE(Reaches(Searches("DEADLINE_EXCEEDED"), 1));

  lane_.Open();
  EXPECT_EQ(running.total(), 2);
  ExpectSettledAfter(3);
  EXPECT_TRUE(Reaches(R"(queue_duration_seconds_count{method="Search"})", 3));
  EXPECT_EQ(lane_.arrivals(), 1);
}

TEST_F(ServerTest, CallThatExpiresWhileItRunsCountsAsExpired) {
  Start();
  lane_.Shut();
  EXPECT_EQ(Search("a", milliseconds(500)).code(), grpc::DEADLINE_EXCEEDED);
  std::this_thread::sleep_for(milliseconds(100));  // The server's copy of a deadline is later.
  lane_.Open();
  EXPECT_TRUE(Reaches(Searches("DEADLINE_EXCEEDED"), 1));
  ExpectSettledAfter(1);
}

TEST_F(ServerTest, CallsThatEndEarlyStopWaitingForACompile) {
  Start();
  compiler_.Shut();
  const PendingSearch patient = Search("aaa");
  PendingSearch cancelled = Search("a");
  EXPECT_TRUE(Reaches("pattern_cache_misses_total", 2));
  cancelled.Cancel();
  EXPECT_EQ(Search("a", milliseconds(500)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_TRUE(Reaches(Searches("CANCELLED"), 1));
  EXPECT_TRUE(Reaches(Searches("DEADLINE_EXCEEDED"), 1));

  compiler_.Open();
  EXPECT_EQ(patient.total(), 3);
  EXPECT_EQ(compiler_.arrivals(), 1);
  ExpectSettledAfter(3);
}

TEST_F(ServerTest, CallThatEndsBetweenTwoCompilesHoldsNoSet) {
  options_.patterns.max_idle_bytes = 0;
  options_.patterns.compile = [this](std::string id, PatternSpec spec) {
    if (spec.literals.front() == "second") compiler_.Pass();
    return CompilePatterns(std::move(id), std::move(spec));
  };
  Start();
  compiler_.Shut();
  PendingSearch search(*stub_, kPatience, R"(
      steps { replace { patterns { literals: "first" } replacements { text: "" } } }
      patterns { literals: "second" })");
  compiler_.AwaitArrivals(1);
  EXPECT_GT(Sample(Get("/metrics"), "pattern_cache_bytes"), 0);
  search.Cancel();
  EXPECT_TRUE(Reaches("pattern_cache_bytes", 0));
  ExpectSettledAfter(1);
}

TEST_F(ServerTest, FullQueueRefusesAndRecovers) {
  options_.scheduler.max_queue_bytes = Scheduler::kMinRequestBytes;
  Start();
  lane_.Shut();
  const PendingSearch running = Search("a");
  lane_.AwaitArrivals(1);
  const PendingSearch refused = Search("a");
  EXPECT_EQ(refused.code(), grpc::UNAVAILABLE);
  EXPECT_EQ(refused.reason(), "QUEUE_FULL");
  EXPECT_EQ(Info().limits().at("max-queue-bytes"), Scheduler::kMinRequestBytes);

  lane_.Open();
  EXPECT_EQ(running.total(), 1);
  EXPECT_EQ(Search("aa").total(), 2);
  EXPECT_TRUE(Reaches(Searches("UNAVAILABLE"), 1));
  ExpectSettledAfter(3);
}

TEST_F(ServerTest, UnreadReplyKeepsItsQuota) {
  Start();
  v1::SearchRequest request;
  request.mutable_input()->add_texts(std::string(1 << 20, 'a'));
  request.mutable_patterns()->add_literals("a");
  grpc::ClientContext context;
  const grpc::internal::RpcMethod method("/warpstring.v1.StringService/Search",
                                         grpc::internal::RpcMethod::SERVER_STREAMING);
  // As a stream, so that nothing reads the 16 MiB.
  const std::unique_ptr<grpc::ClientReader<v1::SearchResponse>> reader(
      grpc::internal::ClientReaderFactory<v1::SearchResponse>::Create(channel_.get(), method,
                                                                      &context, request));
  EXPECT_TRUE(Reaches(Searches("OK"), 1));
  EXPECT_GE(Sample(Get("/metrics"), "unsent_bytes"), 16 << 20);
  context.TryCancel();
  EXPECT_EQ(reader->Finish().error_code(), grpc::CANCELLED);
  ExpectSettledAfter(1);
}

TEST_F(ServerTest, CancelsThatRaceTheAnswerLeaveNothingBehind) {
  options_.patterns.max_idle_bytes = 0;
  Start();
  std::vector<std::jthread> clients;
  clients.reserve(4);
  for (int client = 0; client < 4; ++client) {
    clients.emplace_back([this] {
      for (int round = 0; round < 100; ++round) {
        PendingSearch search = Search(std::string(round, 'a'));
        std::this_thread::sleep_for(std::chrono::microseconds(round * 20));
        search.Cancel();
        EXPECT_TRUE(search.total() == round || search.code() == grpc::CANCELLED);
      }
    });
  }
  clients.clear();
  EXPECT_EQ(Stop(2 * kPatience).wait_for(kPatience), std::future_status::ready);
  for (const char* gauge : {"queue_bytes", "queue_requests", "unsent_bytes"}) {
    EXPECT_TRUE(Reaches(gauge, 0)) << gauge;
  }
}

TEST_F(ServerTest, DrainFailsReadinessRefusesNewCallsAndFinishesTheRest) {
  Start();
  lane_.Shut();
  const PendingSearch running = Search("a");
  lane_.AwaitArrivals(1);
  const PendingSearch queued = Search("aa");
  EXPECT_TRUE(Reaches("queue_requests", 2));

  const std::future<void> stopped = Stop(kPatience);
  EXPECT_TRUE(Eventually([&] { return Search("a", milliseconds(200)).reason() == "DRAINING"; }));
  EXPECT_EQ(Search("a").code(), grpc::UNAVAILABLE);
  EXPECT_THAT(Get("/readyz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(Get("/healthz"), StartsWith("HTTP/1.1 200"));

  lane_.Open();
  EXPECT_EQ(running.total(), 1);
  EXPECT_EQ(queued.total(), 2);
  EXPECT_EQ(stopped.wait_for(kPatience / 2), std::future_status::ready);
}

TEST_F(ServerTest, DrainCancelsWhatOutlastsIt) {
  Start();
  compiler_.Shut();
  const PendingSearch stuck = Search("a");
  compiler_.AwaitArrivals(1);
  Stop(milliseconds(50)).get();
  EXPECT_EQ(stuck.code(), grpc::UNAVAILABLE);
  ExpectSettledAfter(1);
}

TEST_F(ServerTest, AutoCarriesOnAfterADeviceFailure) {
  Start(std::make_unique<BrokenGpu>());
  EXPECT_EQ(Info().backend(), v1::BACKEND_CUDA);
  EXPECT_EQ(Search("aa").total(), 2);

  EXPECT_TRUE(Reaches(R"(device_healthy{device="0"})", 0));
  EXPECT_TRUE(Reaches(R"(cpu_fallbacks_total{reason="device_fault"})", 1));
  const v1::GetServerInfoResponse info = Info();
  EXPECT_EQ(info.backend(), v1::BACKEND_CPU);
  EXPECT_EQ(info.devices(0).name(), "Broken");
  EXPECT_FALSE(info.devices(0).healthy());
  EXPECT_THAT(Get("/readyz"), StartsWith("HTTP/1.1 200"));
  EXPECT_FALSE(server_->failed());
  EXPECT_EQ(failures_, 0);
}

TEST_F(ServerTest, CudaAsksToBeRestartedAfterADeviceFailure) {
  options_.backend = BackendChoice::kCuda;
  Start(std::make_unique<BrokenGpu>());
  EXPECT_EQ(Search("aa").total(), 2);

  EXPECT_TRUE(Eventually([&] { return failures_ == 1; }));
  EXPECT_TRUE(server_->failed());
  EXPECT_THAT(Get("/healthz"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(Get("/readyz"), StartsWith("HTTP/1.1 503"));
}

// Runs as the program does, while a client makes one call. Under kCuda that breaks the GPU. Under
// kCpu it sticks in its lane, and then SIGTERM arrives.
[[noreturn]] void ServeOneCall(BackendChoice backend) {
  const std::string path = testing::TempDir() + "warpstring-" + std::to_string(getpid());
  const ServerOptions options = {.listen = {{.unix_path = path}},
                                 .metrics_listen = {.host = "127.0.0.1"},
                                 .backend = backend,
                                 .drain_time = absl::Seconds(1)};
  Valve lane;
  const auto call = [&] {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    v1::HashRequest request;
    request.mutable_input()->add_texts("a");
    v1::HashResponse response;
    v1::StringService::NewStub(
        grpc::CreateChannel("unix:" + path, grpc::InsecureChannelCredentials()))
        ->Hash(&context, request, &response);
  };
  const auto terminate = [&] {
    lane.AwaitArrivals(1);
    kill(getpid(), SIGTERM);
  };
  std::_Exit(ServeUntilStopped(options, [&](const ServerOptions& /*options*/) {
    Backends backends = {.cpu = std::make_unique<StallingBackend>(lane)};
    if (backend == BackendChoice::kCuda) {
      backends.gpus.push_back(std::make_unique<BrokenGpu>());
    } else {
      lane.Shut();
      std::thread(terminate).detach();
    }
    std::thread(call).detach();
    return backends;
  }));
}

TEST(ProcessDeathTest, ExitsWithAnErrorWhenTheGpuItNeedsFails) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ServeOneCall(BackendChoice::kCuda), testing::ExitedWithCode(1), "a kernel trapped");
}

TEST(ProcessDeathTest, ExitsAlthoughABatchNeverEnds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(ServeOneCall(BackendChoice::kCpu), testing::ExitedWithCode(0), "work in progress");
}

}  // namespace
}  // namespace warpstring
