#include "tests/kernels/harness.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "kernels/core/error.h"
#include "kernels/core/result_builder.h"
#include "kernels/transform/transform.h"
#include "tests/support/gpu.h"

namespace warpstring {
namespace {

std::unique_ptr<FormedRows> AsStrings(const TestRows& rows) {
  auto formed = std::make_unique<FormedRows>(FormedRows{.name = "strings"});
  for (const std::string& row : rows) formed->strings.push_back(&row);
  formed->input = Input::FromStrings(formed->strings);
  return formed;
}

// The first offset is above 0, the offsets are not aligned, and data follows the last row.
std::unique_ptr<FormedRows> AsOffsets(const TestRows& rows) {
  auto formed =
      std::make_unique<FormedRows>(FormedRows{.name = "offsets", .data = "aba", .offsets = "?"});
  AppendValue<int32_t>(formed->offsets, 3);
  for (const std::string& row : rows) {
    formed->data += row;
    AppendValue(formed->offsets, static_cast<int32_t>(formed->data.size()));
  }
  formed->data += "aba";
  formed->input =
      Input::FromOffsets(formed->data, std::string_view(formed->offsets).substr(1)).value();
  return formed;
}

// Endings are mixed, and the last is left out where it can be.
std::unique_ptr<FormedRows> AsLines(const TestRows& rows) {
  auto formed = std::make_unique<FormedRows>(FormedRows{.name = "lines"});
  for (size_t i = 0; i < rows.size(); ++i) {
    formed->data += rows[i];
    if (i + 1 == rows.size() && !rows[i].empty()) break;
    formed->data += i % 3 == 1 || rows[i].ends_with('\r') ? "\r\n" : "\n";
  }
  formed->input = Input::FromLines(formed->data);
  return formed;
}

std::unique_ptr<FormedRows> AsFixed(const TestRows& rows) {
  auto formed = std::make_unique<FormedRows>(FormedRows{.name = "row_bytes"});
  for (const std::string& row : rows) formed->data += row;
  formed->input = Input::FromFixed(formed->data, static_cast<int32_t>(rows.front().size())).value();
  return formed;
}

struct Request {
  Request(int64_t max_reply_bytes, Budget& all_replies) : quota(max_reply_bytes, all_replies) {}

  ReplyQuota quota;
  std::vector<Piece> pieces;
  std::vector<char> area;
  std::optional<ResultBuilder> builder;
};

RunResult Collect(const Operation& operation, Request& request) {
  RunResult result;
  for (Piece& piece : request.pieces) {
    if (piece.outcome.fallback_reason != nullptr) {
      result.fell_back = true;
      piece.Reset();
      operation.RunCpu(piece);
    }
    request.builder->Collect(piece);
    result.status.Update(RebaseRow(piece.outcome.status, result.row_count));
    result.row_count += piece.outcome.row_count;
  }
  if (!result.status.ok()) return result;
  absl::StatusOr<Result> built = request.builder->Finish();
  result.status = built.status();
  if (!built.ok()) return result;
  result.columns = std::move(built->columns);
  for (const absl::Span<char> array : built->placed) {
    result.columns.emplace_back(array.begin(), array.end());
    std::ranges::fill(array, '?');
  }
  // The arrays of several pieces may have moved, and left copies of themselves behind.
  if (request.pieces.size() == 1) {
    EXPECT_EQ(std::ranges::count(request.area, '?'), std::ssize(request.area))
        << "a write between the arrays";
  }
  return result;
}

}  // namespace

std::vector<std::unique_ptr<FormedRows>> InEveryForm(const TestRows& rows) {
  std::vector<std::unique_ptr<FormedRows>> forms;
  forms.push_back(AsStrings(rows));
  forms.push_back(AsOffsets(rows));
  if (std::ranges::all_of(rows,
                          [](const auto& row) { return row.find('\n') == std::string::npos; })) {
    forms.push_back(AsLines(rows));
  }
  if (!rows.empty() && !rows.front().empty() && std::ranges::all_of(rows, [&](const auto& row) {
        return row.size() == rows.front().size();
      })) {
    forms.push_back(AsFixed(rows));
  }
  return forms;
}

std::vector<RunResult> RunAsOneBatch(Backend& backend, const Operation& operation,
                                     const std::vector<Input>& requests, int64_t piece_weight,
                                     int64_t max_reply_bytes, std::optional<int64_t> area_bytes) {
  Budget all_replies(int64_t{1} << 40);
  std::deque<Request> running;
  std::vector<Piece*> batch;
  for (const Input& input : requests) {
    Request& request = running.emplace_back(max_reply_bytes, all_replies);
    for (const Input& part : input.Cut(piece_weight)) {
      request.pieces.push_back(
          {.input = part, .quota = &request.quota, .pinned = area_bytes.has_value()});
    }
    std::optional<OutputMemory> output;
    if (area_bytes) {
      request.area.assign(*area_bytes + 1, '?');
      output = {absl::MakeSpan(request.area).first(*area_bytes), /*pinned=*/true};
    }
    request.builder.emplace(operation, absl::MakeSpan(request.pieces), output);
    for (Piece& piece : request.pieces) batch.push_back(&piece);
  }
  // Then the first request's pieces learn their places too late for a direct download.
  if (area_bytes) std::reverse(batch.begin(), batch.begin() + std::ssize(running[0].pieces));
  StageTimes times;
  const absl::Status status = backend.Run(0, operation, batch, times);
  EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
  if (!status.ok()) {
    for (Piece* piece : batch) piece->outcome.fallback_reason = "device_memory";
  }
  std::vector<RunResult> results;
  results.reserve(running.size());
  for (Request& request : running) {
    results.push_back(Collect(operation, request));
    EXPECT_TRUE(!area_bytes || request.area.back() == '?') << "a write past the area";
  }
  return results;
}

void BackendTest::SetUp() {
  // Never destroyed: the CUDA runtime may be gone by the time that statics are.
  static auto& backends = *new std::map<std::string, absl::StatusOr<std::unique_ptr<Backend>>>;
  if (!backends.contains(GetParam())) backends[GetParam()] = MakeBackend(GetParam());
  const auto& made = backends[GetParam()];
  if (made.ok()) {
    backend_ = made->get();
  } else {
    SkipOrFailWithoutGpu(made.status());
  }
}

RunResult BackendTest::RunOnce(const OperationPtr& operation, const Input& input) const {
  return std::move(RunAsOneBatch(*backend_, *operation, {input}).front());
}

RunResult BackendTest::RunOnce(const OperationPtr& operation, const TestRows& rows) const {
  return RunOnce(operation, AsStrings(rows)->input);
}

std::vector<RunResult> BackendTest::RunTogether(const OperationPtr& operation,
                                                const std::vector<TestRows>& requests,
                                                int64_t max_reply_bytes) const {
  std::vector<std::unique_ptr<FormedRows>> formed;
  std::vector<Input> inputs;
  inputs.reserve(requests.size());
  for (const TestRows& rows : requests)
    inputs.push_back(formed.emplace_back(AsOffsets(rows))->input);
  return RunAsOneBatch(*backend_, *operation, inputs, kMaxBufferBytes, max_reply_bytes);
}

void BackendTest::ExpectAlways(const OperationPtr& operation, const TestRows& rows,
                               const Columns& expected) const {
  const auto forms = InEveryForm(rows);
  const auto check = [&](const std::vector<Input>& inputs, int64_t piece_weight,
                         const std::string& how, std::optional<int64_t> area = std::nullopt) {
    for (const RunResult& result :
         RunAsOneBatch(*backend_, *operation, inputs, piece_weight, kMaxBufferBytes, area)) {
      EXPECT_TRUE(Gives(result, expected)) << how;
      EXPECT_EQ(result.row_count, std::ssize(rows)) << how;
      EXPECT_FALSE(result.fell_back) << how;
    }
  };
  std::vector<Input> mixed;
  mixed.reserve(forms.size());
  for (const auto& form : forms) mixed.push_back(form->input);
  // Racecheck takes milliseconds for each launch.
  if (!ShortTests() || !GetParam().starts_with("cuda")) {
    for (const auto& form : forms) {
      check({form->input, form->input}, form->input.weight() / 3 + 1,
            form->name + ", twice and cut");
    }
    check({mixed.back()}, kMaxBufferBytes, "alone");
  }
  check(mixed, kMaxBufferBytes, "all forms together");
  // An area that is only just large enough, and a roomy one, by turns.
  const Input& last = mixed.back();
  const int64_t area = (BytesOf(expected) + 32) * (rows.size() % 2 == 0 ? 1 : 3);
  check({last, last}, last.weight() / 3 + 1, "in an area", area);
  if (!ShortTests() && area < 10000)
    check({last, last}, kMaxBufferBytes, "whole, in an area", area);
}

testing::AssertionResult Gives(const RunResult& result, const Columns& expected) {
  if (!result.status.ok()) return testing::AssertionFailure() << result.status.ToString();
  if (result.columns.size() != expected.size()) {
    return testing::AssertionFailure() << result.columns.size() << " columns";
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const Column& actual = result.columns[i];
    if (actual == expected[i]) continue;
    const size_t at = (std::ranges::mismatch(actual, expected[i]).in1 - actual.begin()) / 8 * 8;
    return testing::AssertionFailure()
           << "column " << i << " has " << actual.size() << " bytes for " << expected[i].size()
           << "; from byte " << at << " it is " << testing::PrintToString(actual.substr(at, 24))
           << " for " << testing::PrintToString(expected[i].substr(at, 24));
  }
  return testing::AssertionSuccess();
}

Columns RowsAsColumns(const TestRows& rows) {
  Columns columns = {"", ColumnOf<int32_t>({0})};
  for (const std::string& row : rows) {
    columns[0] += row;
    AppendValue(columns[1], static_cast<int32_t>(columns[0].size()));
  }
  return columns;
}

OperationPtr Transform(const std::vector<StepPtr>& steps) {
  return MakePipeline(steps, MakeRowsOutput());
}

std::string EveryByte() {
  std::string bytes(256, 0);
  std::iota(bytes.begin(), bytes.end(), 0);
  return bytes;
}

std::string Random::Text(int64_t size, std::string_view alphabet) {
  std::string text(size, 0);
  for (char& byte : text) {
    byte = alphabet.empty() ? static_cast<char>(Bits()) : alphabet[Bits() % alphabet.size()];
  }
  return text;
}

TestRows Random::Rows(int64_t about_bytes, std::string_view alphabet) {
  TestRows rows;
  const int64_t usual = int64_t{2} << Between(0, 6);
  const bool as_lines = Between(0, 1) == 0;
  for (int64_t bytes = 0; bytes < about_bytes; bytes += std::ssize(rows.back()) + 1) {
    const int64_t kind = Between(0, 99);
    if (kind < 3) rows.resize(rows.size() + Between(1, 40));
    rows.push_back(Text(Between(0, kind == 99 ? about_bytes / 4 : usual), alphabet));
    if (as_lines) std::ranges::replace(rows.back(), '\n', '\r');
  }
  return rows;
}

}  // namespace warpstring
