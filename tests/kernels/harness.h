#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/pipeline/pipeline.h"
#include "server/backend/backend.h"

namespace warpstring {

using TestRows = std::vector<std::string>;
using OperationPtr = std::shared_ptr<const Operation>;

// Each test program defines these two for the back ends that it links.
std::vector<std::string> BackendNames(std::string_view suite);
absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const std::string& name);

// Rows in one of the input forms, with the buffers that the view needs.
struct FormedRows {
  std::string name;
  std::string data;
  std::string offsets;
  std::vector<const std::string*> strings;
  Input input;
};

// Every form that can hold the rows, which must outlive the result.
std::vector<std::unique_ptr<FormedRows>> InEveryForm(const TestRows& rows);

struct RunResult {
  absl::Status status;
  int64_t row_count = 0;
  Columns columns;
  bool fell_back = false;
};

// Runs requests as one batch, each cut into pieces of `piece_weight`. As in the scheduler, the CPU
// reruns what the back end declines. With `area_bytes`, the back end treats all memory as pinned,
// and each result goes by way of an output area of that size.
std::vector<RunResult> RunAsOneBatch(Backend& backend, const Operation& operation,
                                     const std::vector<Input>& requests,
                                     int64_t piece_weight = kMaxBufferBytes,
                                     int64_t max_reply_bytes = kMaxBufferBytes,
                                     std::optional<int64_t> area_bytes = std::nullopt);

// Runs a test on each back end.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Backend& backend() const { return *backend_; }
  bool on_device() const { return GetParam() != "cpu"; }

  RunResult RunOnce(const OperationPtr& operation, const Input& input) const;
  RunResult RunOnce(const OperationPtr& operation, const TestRows& rows) const;
  std::vector<RunResult> RunTogether(const OperationPtr& operation,
                                     const std::vector<TestRows>& requests,
                                     int64_t max_reply_bytes = kMaxBufferBytes) const;

  // The rows give `expected` in every form: whole, cut up, between other requests, and in an
  // output area.
  void ExpectAlways(const OperationPtr& operation, const TestRows& rows,
                    const Columns& expected) const;

 private:
  Backend* backend_ = nullptr;
};

#define WS_ON_EVERY_BACKEND(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, testing::ValuesIn(BackendNames(#Suite)), \
                           [](const auto& info) { return info.param; })

// Says where the first difference is, without printing megabytes.
testing::AssertionResult Gives(const RunResult& result, const Columns& expected);

template <typename T>
Column ColumnOf(const std::vector<T>& values) {
  Column column;
  for (const T value : values) AppendValue(column, value);
  return column;
}

// What a transform returns for these rows.
Columns RowsAsColumns(const TestRows& rows);

OperationPtr Transform(const std::vector<StepPtr>& steps);

// The 256 values, ascending.
std::string EveryByte();

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  // An empty alphabet means every byte.
  std::string Text(int64_t size, std::string_view alphabet = "");
  // Of mixed lengths, with runs of empty rows, and some far longer than the others.
  TestRows Rows(int64_t about_bytes, std::string_view alphabet = "");

 private:
  std::mt19937_64 engine_;
};

}  // namespace warpstring
