#include "server/backend/hang_watch.h"

#include <gtest/gtest.h>

namespace warpstring {
namespace {

constexpr absl::Duration kHangLimit = absl::Seconds(30);
constexpr absl::Duration kHangPoll = absl::Milliseconds(50);

TEST(HangWatchTest, AStreamHangsOnceItHasStoodStillForTheLimit) {
  HangWatch watch(kHangLimit);
  for (absl::Duration waited; waited <= kHangLimit; waited += kHangPoll) {
    ASSERT_FALSE(watch.HasHung(waited, 7)) << waited;
  }
  EXPECT_TRUE(watch.HasHung(kHangLimit + kHangPoll, 7));
}

TEST(HangWatchTest, AStreamThatCrawlsForAnHourDoesNotHangUntilItStops) {
  HangWatch watch(kHangLimit);
  absl::Duration waited;
  uint32_t marks = 0;
  for (; waited <= absl::Hours(1); waited += kHangPoll) {
    marks = static_cast<uint32_t>(waited / kHangLimit);
    ASSERT_FALSE(watch.HasHung(waited, marks)) << waited;
  }
  while (!watch.HasHung(waited, marks)) waited += kHangPoll;
  EXPECT_EQ(waited, absl::Hours(1) + kHangLimit + kHangPoll);
}

TEST(HangWatchTest, TimeInWhichTheProcessWasFrozenDoesNotCount) {
  HangWatch watch(kHangLimit);
  EXPECT_FALSE(watch.HasHung(kHangPoll, 0));
  EXPECT_FALSE(watch.HasHung(absl::Hours(1), 0));
}

}  // namespace
}  // namespace warpstring
