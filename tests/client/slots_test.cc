// When the client attaches, reuses and gives up regions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "client/cli/descriptor.h"
#include "tests/client/fake_server.h"
#include "tests/client/scratch.h"

namespace warpstring::client {
namespace {

using absl::StatusCode;
using cli::Descriptor;
using testing::ElementsAre;
using testing::HasSubstr;

// Names regions "aaa...", "bbb..." and so on, and refuses those past its quota.
class FakeSocket {
 public:
  explicit FakeSocket(const std::string& path) : listener_(socket(AF_UNIX, SOCK_STREAM, 0)) {
    sockaddr_un address = {.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof(address.sun_path) - 1);
    EXPECT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
    EXPECT_EQ(listen(listener_.get(), 16), 0);
    thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
  }

  std::atomic<int> quota = 26;
  std::atomic<int> attached = 0;
  std::atomic<bool> mute = false;

 private:
  void Serve(const std::stop_token& stop) {
    std::vector<Descriptor> connections;
    while (!stop.stop_requested()) {
      pollfd waiting = {listener_.get(), POLLIN, 0};
      if (poll(&waiting, 1, 5) <= 0) continue;
      Descriptor connection(accept(listener_.get(), nullptr, nullptr));
      char version = 0;
      if (recv(connection.get(), &version, 1, 0) != 1 || version != 1 || attached >= quota)
        continue;
      if (!mute) {
        const std::string id(16, static_cast<char>('a' + attached++));
        send(connection.get(), id.data(), id.size(), MSG_NOSIGNAL);
      }
      connections.push_back(std::move(connection));
    }
  }

  Descriptor listener_;
  std::jthread thread_;
};

class SlotsTest : public testing::Test {
 protected:
  // The seed of a request tells the server what to do with it.
  enum Fate : uint8_t { kAnswer, kStall, kLose, kDisown, kRefuse, kHang, kBreak };

  ~SlotsTest() override { release_.count_down(); }

  Client Connect(const SharedMemoryOptions& options = {.min_input_bytes = 0,
                                                       .attach_after_bytes = 0}) const {
    return Client::Create({.address = server_.address(),
                           .split = {.piece_bytes = 1024},
                           .shared_memory = options})
        .value();
  }

  absl::Status Hash(const Client& client, Fate fate = kAnswer, const std::string& text = "row\n") {
    v1::HashRequest request;
    request.set_seed(fate);
    stop_ = std::stop_source();
    return client.Hash(request, {.stop = stop_.get_token(), .lines = text}).status();
  }

  // For each request with rows so far, its region's letter, or '-' for gRPC.
  std::string Seen() {
    const std::scoped_lock lock(mutex_);
    return seen_;
  }

  Scratch scratch_;
  FakeSocket socket_{scratch_.Path("shm")};
  std::atomic<bool> owns_socket_ = true;

 private:
  absl::StatusOr<v1::HashResponse> Answer(const v1::HashRequest& request) {
    const v1::Packed& packed = request.input().packed();
    const bool shared = packed.has_shared_data();
    if (packed.shared_data().size() > 0 || !packed.data().empty()) {
      const std::scoped_lock lock(mutex_);
      seen_ += shared ? packed.shared_data().region().front() : '-';
    }
    if (request.seed() == kStall) {
      std::stop_source(stop_).request_stop();
      release_.wait();
    }
    if (request.seed() == kRefuse) return ServerError(StatusCode::kInvalidArgument, "bad", {});
    if (shared && request.seed() == kLose) return absl::UnavailableError("reset");
    if (request.seed() == kBreak || (shared && request.seed() == kHang)) {
      v1::ErrorDetail detail;
      detail.set_reason(request.seed() == kHang ? "DEVICE_HUNG" : "INTERNAL");
      return ServerError(StatusCode::kInternal, "mishap", detail);
    }
    if (shared && (request.seed() == kDisown || !owns_socket_)) {
      v1::ErrorDetail detail;
      detail.set_reason("UNKNOWN_REGION");
      return ServerError(StatusCode::kNotFound, "not here", detail);
    }
    return v1::HashResponse();
  }

  std::stop_source stop_;
  std::latch release_{1};
  std::mutex mutex_;
  std::string seen_;
  FakeServer server_{{.hash = [this](const auto& request) { return Answer(request); },
                      .get_server_info =
                          [this](const auto&) {
                            v1::GetServerInfoResponse info;
                            info.set_shm_socket(scratch_.Path("shm"));
                            return info;
                          }}};
};

TEST_F(SlotsTest, AttachesOnlyOnceEnoughLargeInputHasGone) {
  const Client client = Connect({.min_input_bytes = 5, .attach_after_bytes = 12});
  for (const char* text : {"1\n", "large\n", "2\n"}) EXPECT_TRUE(Hash(client, kAnswer, text).ok());
  EXPECT_EQ(socket_.attached, 0);
  for (const char* text : {"large\n", "3\n", "large\n"}) {
    EXPECT_TRUE(Hash(client, kAnswer, text).ok());
  }
  EXPECT_EQ(Seen(), "---a-a");
}

TEST_F(SlotsTest, ReusesASlotAfterARefusalButNotAfterACancelledOrLostCall) {
  const Client client = Connect();
  EXPECT_EQ(Hash(client, kRefuse).code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(Hash(client, kStall).code(), StatusCode::kCancelled);
  EXPECT_TRUE(Hash(client, kLose).ok());
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_EQ(Seen(), "aab-cc");
}

TEST_F(SlotsTest, DropsTheSlotAndRepeatsOnceThroughGrpcAfterAnInternalError) {
  const Client client = Connect();
  EXPECT_TRUE(Hash(client, kHang).ok());
  EXPECT_EQ(Hash(client, kBreak).code(), StatusCode::kInternal);
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_EQ(Seen(), "a-b-c");
}

TEST_F(SlotsTest, FallsBackWhenAnotherReplicaAnswers) {
  const Client client = Connect();
  EXPECT_TRUE(Hash(client, kDisown).ok());
  EXPECT_EQ(Seen(), "a-");
}

TEST_F(SlotsTest, PutsNoRowsInARegionThatTheServerDoesNotHold) {
  owns_socket_ = false;
  const Client client = Connect();
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_EQ(Seen(), "-");
  EXPECT_THAT(client.FindSharedMemory().status().ToString(), HasSubstr("another server"));
}

TEST_F(SlotsTest, FallsBackWhenTheSocketRefuses) {
  socket_.quota = 0;
  const Client client = Connect();
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_EQ(Seen(), "-");
  EXPECT_THAT(client.FindSharedMemory().status().ToString(), HasSubstr("refused"));
}

TEST_F(SlotsTest, StaysWithinItsBound) {
  const Client client = Connect({.max_bytes = 8192, .min_input_bytes = 0, .attach_after_bytes = 0});
  EXPECT_TRUE(Hash(client, kAnswer, std::string(100 << 10, '\n')).ok());
  EXPECT_EQ(Seen().size(), 100);
  EXPECT_THAT(socket_.attached.load(), testing::AnyOf(1, 2));
}

TEST_F(SlotsTest, CanBeTurnedOff) {
  const Client client = Connect({.enabled = false, .min_input_bytes = 0, .attach_after_bytes = 0});
  EXPECT_TRUE(Hash(client).ok());
  EXPECT_FALSE(client.FindSharedMemory().ok());
  EXPECT_EQ(socket_.attached, 0);
}

TEST_F(SlotsTest, ARequestWithItsOwnSpansIsNeitherCutNorRepeated) {
  const SharedRegion region = SharedRegion::Attach(scratch_.Path("shm"), 1 << 20).value();
  v1::HashRequest request;
  *request.mutable_input()->mutable_packed()->mutable_shared_data() = region.Span(0, 1 << 19);
  *request.mutable_shared_output() = region.Span(1 << 19, 1 << 19);
  EXPECT_TRUE(Connect().Hash(request).ok());
  request.set_seed(kLose);
  EXPECT_EQ(Connect().Hash(request).status().code(), StatusCode::kUnavailable);
  request.set_seed(kHang);
  EXPECT_EQ(Connect().Hash(request).status().code(), StatusCode::kInternal);
  EXPECT_EQ(Seen(), "aaa");
}

TEST_F(SlotsTest, ARegionChecksWhatAReplyNames) {
  const SharedRegion region = SharedRegion::Attach(scratch_.Path("shm"), 64).value();
  region.bytes()[60] = 7;
  v1::SearchResponse response;
  v1::SharedSpan& span = (*response.mutable_shared_arrays())["rows"] = region.Span(56, 8);
  EXPECT_THAT(region.Array<uint32_t>(response, "rows").value(), ElementsAre(0, 7));
  EXPECT_THAT(region.Array<uint32_t>(response, "ends").value(), ElementsAre());
  for (const auto& [offset, size] : {std::pair(60, 8), {-4, 4}, {4, -4}, {2, 4}, {0, 6}}) {
    span = region.Span(offset, size);
    EXPECT_FALSE(region.Array<uint32_t>(response, "rows").ok()) << offset << " " << size;
  }
  span = region.Span(0, 4);
  span.set_region("another");
  EXPECT_FALSE(region.View(span).ok());
}

TEST_F(SlotsTest, AttachingFailsClearly) {
  const std::string path = scratch_.Path("shm");
  EXPECT_EQ(SharedRegion::Attach(path, 0).status().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(SharedRegion::Attach(path + std::string(200, 'x'), 1).status().code(),
            StatusCode::kInvalidArgument);
  EXPECT_THAT(SharedRegion::Attach(path + "2", 1).status().ToString(), HasSubstr("cannot connect"));
  socket_.mute = true;
  EXPECT_EQ(SharedRegion::Attach(path, 1, {.timeout = absl::Milliseconds(50)}).status().code(),
            StatusCode::kDeadlineExceeded);
}

}  // namespace
}  // namespace warpstring::client
