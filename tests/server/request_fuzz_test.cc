// The request fuzzer's mutations and judge, seeded and without libFuzzer.

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <string>

#include "absl/strings/escaping.h"
#include "tests/server/request_judge.h"
#include "tests/server/request_mutator.h"

namespace warpstring {
namespace {

TEST(RequestFuzzTest, AMessageThatStopsEarlyIsRefusedWhereverItsSlicesEnd) {
  RequestJudge judge;
  for (const char stop : {'\0', '\x0c'}) {  // No field, and the end of a group.
    for (char size = 1; size < 40; ++size) {
      const std::string body = stop + std::string(size - 1, 'x');
      for (const std::string& input : {std::string{kFuzzSliced, '\x0a', size} + body,
                                       std::string{kFuzzSliced | kFuzzBits} + body}) {
        EXPECT_TRUE(absl::IsInvalidArgument(judge.Judge(input).answer)) << absl::CEscape(input);
      }
    }
  }
}

TEST(RequestFuzzTest, MutatedRequestsGetOneResultOrAClearError) {
  const uint32_t lineages = std::getenv("WARPSTRING_SHORT_TESTS") != nullptr ? 250 : 1000;
  constexpr uint32_t kGenerations = 6;
  RequestJudge judge;
  std::map<std::string, int> results;
  std::map<std::string, int> errors;
  for (uint32_t lineage = 0; lineage < lineages; ++lineage) {
    std::string parent;
    for (uint32_t generation = 0; generation < kGenerations; ++generation) {
      const std::string input = MutateRequest(parent, lineage * kGenerations + generation);
      const RequestVerdict verdict = judge.Judge(input);
      ASSERT_EQ(verdict.fault, "") << absl::CEscape(input);
      ++(verdict.answer.ok() ? results : errors)[verdict.operation];
      if (verdict.answer.ok()) parent = input;
    }
  }
  for (const char* operation : {"transform", "search", "hash", "hash_windows", "min_hash",
                                "edit_distance", "nearest", "multiply", "edit_bits"}) {
    EXPECT_GT(results[operation], 0) << operation;
    EXPECT_GT(errors[operation], 0) << operation;
  }
}

}  // namespace
}  // namespace warpstring
