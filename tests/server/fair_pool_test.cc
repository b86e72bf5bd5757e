#include "server/rpc/fair_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <string>

namespace warpstring {
namespace {

TEST(FairPoolTest, OneClientLeavesAThreadForAnotherAndAllTasksRun) {
  const char greedy = 0;
  const char modest = 0;
  std::atomic<int> started = 0;
  std::latch two_run(2);
  std::latch modest_ran(1);
  {
    FairPool pool(3);
    for (int i = 0; i < 10; ++i) {
      pool.Add(&greedy, [&] {
        if (++started <= 2) two_run.count_down();
        modest_ran.wait();
      });
    }
    two_run.wait();
    pool.Add(&modest, [&] {
      EXPECT_EQ(started, 2);
      modest_ran.count_down();
    });
  }
  EXPECT_EQ(started, 10);
}

TEST(FairPoolTest, ClientsTakeTurns) {
  const std::string clients = "abc";
  std::string order;
  std::latch all_added(1);
  {
    FairPool pool(1);
    for (const char& client : clients) {
      for (int i = 0; i < 3; ++i) {
        pool.Add(&client, [&] {
          all_added.wait();
          order += client;
        });
      }
    }
    all_added.count_down();
  }
  EXPECT_EQ(order, "abcabcabc");
}

}  // namespace
}  // namespace warpstring
