// The library's BitBuffer against the real server, whose GPU is a stand-in that stalls or fails.

#include "warpstring/bit_buffer.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "server/app/server.h"
#include "tests/server/valve.h"

namespace warpstring {
namespace {

class BitBufferTest : public testing::Test {
 protected:
  class Gpu final : public Backend {
   public:
    explicit Gpu(BitBufferTest& test) : test_(test) {}

    int lanes() const override { return 1; }
    int64_t batch_bytes() const override { return 1 << 20; }
    std::optional<DeviceInfo> device() const override { return DeviceInfo{.name = "Stand-in"}; }

    absl::Status Run(int /*lane*/, const Operation& operation, absl::Span<Piece* const> pieces,
                     StageTimes& /*times*/) override {
      test_.valve_.Pass();
      for (Piece* piece : pieces) operation.RunCpu(*piece);
      return test_.broken_ ? absl::InternalError("a kernel trapped") : absl::OkStatus();
    }

    absl::StatusOr<std::shared_ptr<char>> AllocateState(int lane, int64_t bytes) override {
      const std::shared_ptr<char> memory = Backend::AllocateState(lane, bytes).value();
      ++test_.blocks_;
      return std::shared_ptr<char>(memory.get(), [memory, this](char*) { --test_.blocks_; });
    }

   private:
    BitBufferTest& test_;
  };

  static constexpr int64_t kLargeBits = 8 << 20;

  BitBufferTest() {
    ServerOptions options;
    options.listen = {{.host = "127.0.0.1"}};
    options.metrics_listen = {.host = "127.0.0.1"};
    options.bits.max_memory_bytes = 3 << 20;
    Backends backends = {.cpu = MakeCpuBackend({.threads = 1})};
    backends.gpus.push_back(std::make_unique<Gpu>(*this));
    server_ = Server::Start(options, std::move(backends), [] {}).value();
    client_ =
        Client::Create({.address = server_->addresses()[0].ToString(),
                        .retry = {.max_attempts = 1000, .max_backoff = absl::Milliseconds(50)}})
            .value();
  }

  ~BitBufferTest() override { valve_.Open(); }

  BitBuffer OpenLarge() { return BitBuffer::Open(*client_, "ab", kLargeBits).value(); }

  void AwaitNoBlocks() {
    while (blocks_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

  static std::string ReasonOf(const absl::Status& status) {
    return client::GetErrorDetail(status).value_or(v1::ErrorDetail()).reason();
  }

  Valve valve_;
  std::atomic<bool> broken_ = false;
  std::atomic<int> blocks_ = 0;
  std::unique_ptr<Server> server_;
  std::optional<Client> client_;
};

TEST(BitOpsTest, AgreeWithTheGeneratedMessages) {
  const std::string long_data(300, 'x');
  v1::EditBitsRequest request;
  ASSERT_TRUE(request.ParseFromString(
      BitOps().Move(1, int64_t{1} << 40, -3).Insert(0, 9, long_data).FindOne(4, 5).wire()));
  EXPECT_EQ(request.ops(0).move().count(), int64_t{1} << 40);
  EXPECT_EQ(request.ops(0).move().delta(), -3);
  EXPECT_EQ(request.ops(1).insert().data(), long_data);
  EXPECT_EQ(request.ops(2).find_one().skip(), 5);

  v1::EditBitsResponse response;
  response.mutable_execution()->set_batch_requests(7);
  response.add_results()->set_data(long_data);
  response.add_results();
  response.add_results()->set_value(-1);
  const std::string wire = response.SerializeAsString() + "\x48\x01";  // From a newer server.
  const BitResults results = BitResults::Parse(wire).value();
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(results.data(0), long_data);
  EXPECT_EQ(results.value(2), -1);
  EXPECT_EQ(results.execution().batch_requests(), 7);
  for (size_t size = 0; size < wire.size(); ++size) {
    const std::string cut = wire.substr(0, size);
    EXPECT_EQ(BitResults::Parse(cut).has_value(), response.ParseFromString(cut)) << size;
  }
}

TEST_F(BitBufferTest, AppliesEveryOp) {
  BitBuffer bits = BitBuffer::Open(*client_, std::string("\x00\xff", 2)).value();
  EXPECT_EQ(bits.size_bits(), 16);
  BitOps ops;
  ops.Move(8, 3, -3).Read(0, 16).Insert(0, 12, "\xab\xcd").Erase(12, 4).Fill(20, 4, false);
  ops.Write(0, 1, std::string(1, '\0')).Read(0, 24).CountOnes(0, 24).FindOne(0, 1).FindOne(20);
  const BitResults reply = bits.Apply(ops).value();
  ASSERT_EQ(reply.size(), ops.size());
  EXPECT_EQ(reply.data(1), "\x07\xff");
  EXPECT_EQ(reply.data(6), "\x2b\xc7\xf0");
  EXPECT_EQ(reply.value(7), 13);
  EXPECT_EQ(reply.value(8), 4);
  EXPECT_EQ(reply.value(9), -1);
  EXPECT_EQ(reply.execution().backend(), v1::BACKEND_CPU);
  EXPECT_EQ(bits.size_bits(), 24);
}

TEST_F(BitBufferTest, ABadMessageLeavesItOpenAndUnchanged) {
  BitBuffer bits = OpenLarge();
  const absl::Status bad = bits.Apply(BitOps().Fill(0, 8, true).Read(kLargeBits, 1)).status();
  EXPECT_TRUE(absl::IsOutOfRange(bad));
  EXPECT_EQ(client::GetErrorDetail(bad)->index(), 1);
  EXPECT_TRUE(absl::IsFailedPrecondition(bits.Receive().status()));
  const BitResults reply = bits.Apply(BitOps().Read(0, 16)).value();
  EXPECT_EQ(reply.data(0), "ab");
  EXPECT_EQ(reply.execution().backend(), v1::BACKEND_CUDA);
  EXPECT_EQ(ReasonOf(BitBuffer::Open(*client_, "", -1).status()), "NEGATIVE_SIZE");
}

TEST_F(BitBufferTest, SendingFarAheadDoesNotBlock) {
  BitBuffer bits = OpenLarge();
  const auto filled = [](int index) {
    return std::string(kLargeBits / 8, static_cast<char>(index));
  };
  for (int index = 0; index < 40; ++index) {
    ASSERT_TRUE(bits.Send(BitOps().Write(0, kLargeBits, filled(index)).Read(0, kLargeBits)).ok());
  }
  EXPECT_TRUE(absl::IsFailedPrecondition(bits.Apply({}).status()));
  for (int index = 0; index < 40; ++index) {
    ASSERT_TRUE(bits.Receive().value().data(1) == filled(index)) << index;
  }
}

TEST_F(BitBufferTest, OpenWaitsForTheMemoryOfABufferThatIsDropped) {
  std::optional<BitBuffer> all = BitBuffer::Open(*client_, "", 3 * kLargeBits).value();
  const client::CallOptions briefly = {.timeout = absl::Milliseconds(100)};
  EXPECT_FALSE(BitBuffer::Open(*client_, "", kLargeBits, briefly).ok());
  all.reset();
  EXPECT_TRUE(OpenLarge().is_open());
  AwaitNoBlocks();
}

TEST_F(BitBufferTest, ATimeoutClosesItAndItsMemoryOutlivesTheRunningBatch) {
  BitBuffer bits = OpenLarge();
  valve_.Shut();
  ASSERT_TRUE(bits.Send(BitOps().Fill(0, kLargeBits, true)).ok());
  valve_.AwaitArrivals(2);
  EXPECT_TRUE(absl::IsDeadlineExceeded(bits.Receive({.timeout = absl::Milliseconds(20)}).status()));
  EXPECT_FALSE(bits.is_open());
  EXPECT_TRUE(absl::IsAborted(bits.Apply({}).status()));
  EXPECT_EQ(blocks_, 1);
  valve_.Open();
  AwaitNoBlocks();
}

TEST_F(BitBufferTest, AFailedGpuAbortsItsBuffersAndNoOthers) {
  BitBuffer busy = OpenLarge();
  BitBuffer idle = OpenLarge();
  BitBuffer on_cpu = BitBuffer::Open(*client_, "cd").value();
  broken_ = true;
  const absl::Status lost = busy.Apply(BitOps().Move(0, 8, 1)).status();
  EXPECT_TRUE(absl::IsAborted(lost));
  EXPECT_EQ(ReasonOf(lost), "BUFFER_LOST");
  AwaitNoBlocks();
  EXPECT_TRUE(absl::IsAborted(idle.Apply({}).status()));
  EXPECT_EQ(on_cpu.Apply(BitOps().Read(0, 16)).value().data(0), "cd");
  EXPECT_EQ(OpenLarge().Apply({}).value().execution().backend(), v1::BACKEND_CPU);
}

TEST_F(BitBufferTest, AStoppedServerIsNotMistakenForABusyOne) {
  BitBuffer bits = OpenLarge();
  server_->Stop(std::chrono::steady_clock::now() + std::chrono::seconds(10));
  EXPECT_EQ(blocks_, 0);
  EXPECT_EQ(ReasonOf(bits.Apply({}).status()), "BUFFER_LOST");
  EXPECT_FALSE(bits.is_open());
}

}  // namespace
}  // namespace warpstring
