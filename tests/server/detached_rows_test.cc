#include "server/rpc/detached_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "warpstring/v1/search.pb.h"

namespace warpstring {
namespace {

constexpr int64_t kMiB = 1 << 20;

std::shared_ptr<void> PinNothing(absl::Span<char> /*memory*/) { return nullptr; }

v1::SearchRequest LargeRequest() {
  v1::SearchRequest request;
  request.mutable_input()->mutable_packed()->set_data(std::string(RowBuffers::kMinBytes, 'a') +
                                                      "z");
  request.mutable_input()->mutable_packed()->set_offsets("12345678");
  request.mutable_patterns()->add_literals("az");
  request.add_steps()->mutable_add_bytes()->set_delta(-1);
  return request;
}

// Whether the rows were detached, in which case protobuf must agree on the whole message.
bool Detaches(const std::string& wire) {
  RowBuffers buffers(kMiB, PinNothing);
  google::protobuf::io::ArrayInputStream bytes(wire.data(), static_cast<int>(wire.size()), 1000);
  v1::SearchRequest parsed;
  const DetachedRows rows = ParseWithoutRows(bytes, static_cast<int>(wire.size()), buffers, parsed);
  if (rows.buffer == nullptr) {
    EXPECT_EQ(parsed.ByteSizeLong(), 0);
    return false;
  }
  parsed.mutable_input()->mutable_packed()->set_data(std::string(rows.data));
  v1::SearchRequest expected;
  EXPECT_TRUE(expected.ParseFromString(wire));
  EXPECT_TRUE(parsed.SerializeAsString() == expected.SerializeAsString());
  return true;
}

TEST(DetachedRowsTest, TakesOnlyOneLargePackedData) {
  const std::string wire = LargeRequest().SerializeAsString();
  EXPECT_TRUE(Detaches(wire));
  EXPECT_FALSE(Detaches(wire + wire));
  EXPECT_FALSE(Detaches(wire.substr(0, wire.size() / 2)));

  v1::SearchRequest more;
  more.mutable_input()->mutable_packed()->set_lines(true);
  more.mutable_patterns()->add_literals("b");
  EXPECT_TRUE(Detaches(more.SerializeAsString() + wire + more.SerializeAsString()));
  more.mutable_input()->mutable_packed()->mutable_shared_data();
  EXPECT_FALSE(Detaches(wire + more.SerializeAsString()));
  more.mutable_input()->Clear();
  more.mutable_input()->add_texts("a");
  EXPECT_FALSE(Detaches(wire + more.SerializeAsString()));
}

TEST(DetachedRowsTest, NeverTakesWhatProtobufReadsOtherwise) {
  const std::string wire = LargeRequest().SerializeAsString();
  std::mt19937 random(3);
  int taken = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string damaged = wire;
    const size_t near_an_end = random() % 40;
    damaged[round % 2 == 0 ? near_an_end : wire.size() - 1 - near_an_end] =
        static_cast<char>(random());
    taken += Detaches(damaged) ? 1 : 0;
  }
  EXPECT_GT(taken, 100);
  EXPECT_LT(taken, 1400);
}

TEST(RowBuffersTest, BuffersNeverOverlapAndAllRoomComesBack) {
  RowBuffers buffers(kMiB, PinNothing);
  std::mt19937 random(4);
  std::vector<RowBuffers::Buffer> held(12);
  std::vector<int64_t> sizes(held.size());
  for (int round = 0; round < 500; ++round) {
    const auto slot = static_cast<char>(random() % held.size());
    if (held[slot] != nullptr) {
      ASSERT_EQ(std::count(held[slot].get(), held[slot].get() + sizes[slot], slot), sizes[slot]);
    }
    sizes[slot] = 1 + static_cast<int64_t>(random() % (kMiB / 5));
    held[slot] = buffers.Take(sizes[slot]);
    if (held[slot] != nullptr) std::fill_n(held[slot].get(), sizes[slot], slot);
  }
  held.clear();
  EXPECT_EQ(buffers.Take(kMiB / 2 + 1), nullptr);
  for (int half = 0; half < 2; ++half)
    EXPECT_NE(held.emplace_back(buffers.Take(kMiB / 2)), nullptr);
  EXPECT_EQ(buffers.Take(1), nullptr);
}

}  // namespace
}  // namespace warpstring
