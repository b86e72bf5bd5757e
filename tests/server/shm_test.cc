// What tests/e2e/test_shared_*.py cannot see from outside: pinning, threads, and the moments
// between a request's stages.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "kernels/core/error.h"
#include "kernels/search/search.h"
#include "server/shm/shm_socket.h"
#include "tests/server/decode_rig.h"
#include "tests/server/scratch_folder.h"
#include "tests/server/valve.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring {
namespace {

std::shared_ptr<void> NoPin(absl::Span<char> /*bytes*/) { return nullptr; }

Descriptor SealedFile(int64_t size) {
  Descriptor file(memfd_create("test", MFD_ALLOW_SEALING));
  EXPECT_EQ(ftruncate(file.get(), size), 0);
  EXPECT_EQ(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
  return file;
}

void AwaitWorker(RegionTable& table) {
  std::promise<void> reached;
  const std::future<void> wait = reached.get_future();
  table.worker().Post([reached = std::move(reached)]() mutable { reached.set_value(); });
  wait.wait();
}

TEST(RegionTableTest, RegionOutlivesItsIdAndIsUnpinnedOnTheWorkerWhileStillMapped) {
  std::thread::id unpinned_on;
  char seen = 0;
  RegionTable table({}, [&](absl::Span<char> bytes) {
    return std::shared_ptr<void>(bytes.data(), [&](const char* start) {
      unpinned_on = std::this_thread::get_id();
      seen = *start;
    });
  });
  const std::string id = table.Attach({}, SealedFile(100).get()).value();
  RegionPtr region = table.Find(id);
  EXPECT_TRUE(region->pinned());
  table.Detach(id);
  AwaitWorker(table);
  EXPECT_EQ(table.Find(id), nullptr);
  EXPECT_EQ(table.usage().bytes, 100);

  region->bytes()[0] = 'x';
  region.reset();
  AwaitWorker(table);
  EXPECT_EQ(seen, 'x');
  EXPECT_NE(unpinned_on, std::this_thread::get_id());
  EXPECT_EQ(table.usage().bytes, 0);
  EXPECT_EQ(table.usage().regions, 0);
}

TEST(RegionTableTest, EachClientHasAShareOfBytesAndOfRegions) {
  RegionTable table({.max_bytes = 100, .max_regions = 4}, NoPin);
  const auto limit_hit = [&](int64_t process, int64_t size) {
    const std::string text(
        table.Attach({.process = process}, SealedFile(size).get()).status().message());
    return text.empty() ? text : text.substr(text.find('('));
  };
  EXPECT_EQ(limit_hit(1, 51), "(--max-client-shm-bytes)");
  EXPECT_EQ(limit_hit(1, 50), "");
  EXPECT_EQ(limit_hit(1, 1), "(--max-client-shm-bytes)");
  EXPECT_EQ(limit_hit(2, 1), "");
  EXPECT_EQ(limit_hit(2, 1), "");
  EXPECT_EQ(limit_hit(2, 1), "(half of --max-shm-regions)");
  EXPECT_EQ(limit_hit(3, 49), "(--max-shm-bytes)");
  EXPECT_EQ(limit_hit(3, 1), "");
  EXPECT_EQ(limit_hit(4, 1), "(--max-shm-regions)");
  EXPECT_EQ(table.usage().bytes, 53);
}

class ShmSocketTest : public testing::Test {
 protected:
  ~ShmSocketTest() override { pinning_.Open(); }

  Descriptor Connect() const {
    Descriptor connection(socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un name{.sun_family = AF_UNIX};
    table_.options().socket.copy(name.sun_path, sizeof(name.sun_path) - 1);
    EXPECT_EQ(connect(connection.get(), reinterpret_cast<sockaddr*>(&name), sizeof(name)), 0);
    return connection;
  }

  Descriptor Greet() const {
    Descriptor connection = Connect();
    const Descriptor file = SealedFile(10);
    char version = 1;
    iovec buffer = {.iov_base = &version, .iov_len = 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    const msghdr message = {.msg_iov = &buffer,
                            .msg_iovlen = 1,
                            .msg_control = control.data(),
                            .msg_controllen = control.size()};
    auto* part = reinterpret_cast<cmsghdr*>(control.data());
    part->cmsg_len = CMSG_LEN(sizeof(int));
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    const int fd = file.get();
    std::memcpy(CMSG_DATA(part), &fd, sizeof(fd));
    EXPECT_EQ(sendmsg(connection.get(), &message, 0), 1);
    return connection;
  }

  // Empty once the server has closed the connection.
  static std::string Reply(const Descriptor& connection) {
    std::string reply(100, '\0');
    reply.resize(std::max<ssize_t>(read(connection.get(), reply.data(), reply.size()), 0));
    return reply;
  }

  ScratchFolder folder_;
  Valve pinning_;
  RegionTable table_{{.socket = folder_.Path("s")}, [this](absl::Span<char> /*bytes*/) {
                       pinning_.Pass();
                       return nullptr;
                     }};
  std::unique_ptr<ShmSocket> socket_ = ShmSocket::Start(table_, std::chrono::hours(1)).value();
};

TEST_F(ShmSocketTest, ClosesASilentConnectionInTimeButKeepsAnAttachedOne) {
  socket_.reset();
  socket_ = ShmSocket::Start(table_, std::chrono::milliseconds(500)).value();
  const Descriptor attached = Greet();
  const std::string id = Reply(attached);
  EXPECT_EQ(Reply(Connect()), "");
  EXPECT_NE(table_.Find(id), nullptr);
}

TEST_F(ShmSocketTest, SilentConnectionsAreBoundedAndHoldUpNobody) {
  std::vector<Descriptor> silent(ShmSocket::kMaxWaiting);
  for (Descriptor& connection : silent) connection = Connect();
  EXPECT_EQ(Reply(Greet()).size(), 16U);
  EXPECT_EQ(Reply(silent.front()), "");
}

TEST_F(ShmSocketTest, SlowPinningHoldsUpNoLookupOrDetachAndItsClientMayLeave) {
  const Descriptor first = Greet();
  const std::string id = Reply(first);
  pinning_.Shut();
  Greet();
  pinning_.AwaitArrivals(2);
  EXPECT_NE(table_.Find(id), nullptr);
  shutdown(first.get(), SHUT_WR);
  EXPECT_EQ(Reply(first), "");
  EXPECT_EQ(table_.Find(id), nullptr);
  pinning_.Open();
  while (table_.usage().regions > 0) std::this_thread::yield();
}

TEST_F(ShmSocketTest, EndsWithAttachmentsInProgress) {
  pinning_.Shut();
  const Descriptor running = Greet();
  pinning_.AwaitArrivals(1);
  const Descriptor waiting = Greet();
  std::jthread ending([this] { socket_.reset(); });
  pinning_.Open();
  ending.join();
  AwaitWorker(table_);
  EXPECT_EQ(table_.usage().regions, 0);
}

class SharedCodecTest : public testing::Test {
 protected:
  void Name(v1::SharedSpan* span, int64_t offset, int64_t size) const {
    span->set_region(id_);
    span->set_offset(offset);
    span->set_size(size);
  }

  DecodeRig rig_{[](absl::Span<char> /*bytes*/) { return std::make_shared<int>(); }};
  const std::string id_ = rig_.regions.Attach({}, SealedFile(256).get()).value();
  const absl::Span<char> bytes_ = rig_.regions.Find(id_)->bytes();
  const std::unique_ptr<Codec> codec_ = MakeSearchCodec();
  v1::SearchRequest& request_ = static_cast<v1::SearchRequest&>(codec_->request());
};

TEST_F(SharedCodecTest, ReadsDataInPlaceButCopiesAndCountsOffsets) {
  const std::array<int32_t, 3> offsets = {1, 3, 100};
  std::memcpy(&bytes_[101], offsets.data(), sizeof(offsets));
  v1::Packed& packed = *request_.mutable_input()->mutable_packed();
  Name(packed.mutable_shared_data(), 1, 100);
  Name(packed.mutable_shared_offsets(), 101, sizeof(offsets));
  ASSERT_TRUE(rig_.room.Grow(5000).ok());

  const Plan plan = codec_->Decode(rig_.context()).value();
  EXPECT_TRUE(plan.input_pinned);
  EXPECT_EQ(static_cast<const void*>(plan.input.data().data()), &bytes_[2]);
  EXPECT_EQ(rig_.scheduler.stats().queue_bytes, 5012);
  std::ranges::fill(bytes_, '\x7F');
  std::vector<size_t> sizes;
  plan.input.ForEachRow([&](std::string_view row) { sizes.push_back(row.size()); });
  EXPECT_EQ(sizes, std::vector<size_t>({2, 97}));
}

TEST_F(SharedCodecTest, DoesNotTrustPatternIdsThatItReadsBack) {
  Name(request_.mutable_shared_output(), 0, 256);
  const Plan plan = codec_->Decode(rig_.context()).value();
  EXPECT_FALSE(plan.input_pinned);
  EXPECT_TRUE(plan.output_pinned);

  Budget replies(1000);
  Answer answer = {.quota = std::make_shared<ReplyQuota>(1000, replies)};
  answer.placed.assign(kSearchCounts + 1, bytes_.first(4));
  bytes_[0] = 2;
  const auto set =
      std::make_shared<const PatternSet>(PatternSet{.labels = {"zero", "one"}, .pattern_count = 2});
  EXPECT_EQ(ContextOf(codec_->Encode(answer, {set})).reason, "OUTPUT_CHANGED");
}

}  // namespace
}  // namespace warpstring
