#include "server/scheduler/inbox.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace warpstring {
namespace {

struct Letter {
  int sender = 0;
  int number = 0;
  Letter* link = nullptr;
};
using Letters = Inbox<Letter, &Letter::link>;

std::unique_ptr<Letter> Write(int sender, int number) {
  return std::make_unique<Letter>(Letter{sender, number});
}

TEST(InboxTest, TheFirstToPostDeliversAllInOrder) {
  Letters inbox;
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(inbox.Post(Write(0, 1)));
    EXPECT_FALSE(inbox.Post(Write(0, 2)));
    EXPECT_FALSE(inbox.Post(Write(0, 3)));
    std::vector<int> numbers;
    inbox.Deliver([&](std::unique_ptr<Letter> letter) { numbers.push_back(letter->number); });
    EXPECT_THAT(numbers, testing::ElementsAre(1, 2, 3));
  }
}

TEST(InboxTest, NothingIsLeftBehindAndEachThreadKeepsItsOrder) {
  constexpr int kSenders = 6;
  constexpr int kLetters = 20'000;
  Letters inbox;
  std::mutex mutex;
  std::vector<int> received(kSenders);
  int out_of_order = 0;
  const auto receive = [&](std::unique_ptr<Letter> letter) {
    if (letter->number != received[letter->sender]++) ++out_of_order;
  };
  std::vector<std::jthread> senders(kSenders);
  for (int sender = 0; sender < kSenders; ++sender) {
    senders[sender] = std::jthread([&, sender] {
      for (int number = 0; number < kLetters; ++number) {
        if (!inbox.Post(Write(sender, number))) continue;
        if (number % 64 == 0) std::this_thread::yield();  // So that letters gather on one core too.
        const std::scoped_lock lock(mutex);
        inbox.Deliver(receive);
      }
    });
  }
  senders.clear();
  EXPECT_THAT(received, testing::Each(kLetters));
  EXPECT_EQ(out_of_order, 0);
}

}  // namespace
}  // namespace warpstring
