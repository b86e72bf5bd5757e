#include "server/scheduler/recycler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace warpstring {
namespace {

TEST(RecyclerTest, BlocksThatAnotherThreadFreesComeBack) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "nothing is kept under AddressSanitizer";
#endif
  using Blocks = Recycler<200>;
  std::vector<void*> blocks(Blocks::kTrayBlocks + 1);
  std::ranges::generate(blocks, Blocks::Take);
  std::thread([&] { std::ranges::for_each(blocks, Blocks::Give); }).join();

  std::vector<void*> again(Blocks::kTrayBlocks);
  std::ranges::generate(again, Blocks::Take);
  EXPECT_TRUE(std::is_permutation(again.begin(), again.end(), blocks.begin()));
  std::ranges::for_each(again, Blocks::Give);
}

TEST(RecyclerTest, NoBlockHasTwoOwners) {
  constexpr size_t kBytes = 24;
  using Blocks = Recycler<kBytes>;
  const auto churn = [](char mark) {
    const std::string content(kBytes, mark);
    // The last is more than the shelf holds.
    for (const size_t count : {1, 31, 32, 33, 1000, 65, 20'000}) {
      std::vector<void*> blocks(count);
      std::ranges::generate(blocks, Blocks::Take);
      EXPECT_EQ(std::set(blocks.begin(), blocks.end()).size(), count);
      for (void* block : blocks) std::memset(block, mark, kBytes);
      std::this_thread::yield();
      for (void* block : blocks) {
        ASSERT_EQ(std::string_view(static_cast<char*>(block), kBytes), content);
        Blocks::Give(block);
      }
    }
  };
  std::vector<std::jthread> threads;
  for (const char mark : std::string_view("abcd")) threads.emplace_back(churn, mark);
}

}  // namespace
}  // namespace warpstring
