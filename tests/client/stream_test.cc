#include "client/cli/stream.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <functional>
#include <latch>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cli/chunk_reader.h"
#include "tests/client/fake_server.h"
#include "tests/client/scratch.h"

namespace warpstring::cli {
namespace {

using absl::StatusCode;
using client::Scratch;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using namespace std::string_view_literals;

// "number@offset:text" for each row.
std::string Describe(const Chunk& chunk) {
  std::string out;
  LineCursor cursor(chunk);
  for (int64_t row = 0; row < chunk.row_count; ++row) {
    const Line& line = cursor.Seek(row);
    out += std::to_string(line.number) + "@" + std::to_string(line.TextOffset()) + ":";
    out.append(line.Text()).append(" ");
  }
  return out;
}

absl::StatusOr<std::string> DescribeFile(const std::string& path, const ReadLimits& limits) {
  absl::StatusOr<ChunkReader> reader = ChunkReader::Open(path, limits);
  if (!reader.ok()) return reader.status();
  std::string buffer;
  std::string out;
  while (true) {
    std::optional<ChunkReader::Extent> extent = reader->Reserve();
    const absl::StatusOr<Chunk> chunk =
        extent.has_value() ? reader->Load(*std::move(extent), buffer) : reader->Next(buffer, {});
    if (!chunk.ok()) return chunk.status();
    if (chunk->bytes.empty()) return out;
    out += Describe(*chunk);
  }
}

// The writing end of a named pipe, which stays open until it is destroyed.
Descriptor MakePipe(const std::string& path, std::string_view bytes) {
  EXPECT_EQ(mkfifo(path.c_str(), 0600), 0);
  Descriptor pipe(open(path.c_str(), O_RDWR));
  Output(pipe.get()).Write(bytes);
  return pipe;
}

TEST(ChunkTest, CountsLinesOnBothSidesOfABlock) {
  for (int size = 0; size < 600; ++size) {
    EXPECT_EQ(CountLines(std::string(size, '\n')), size);
    EXPECT_EQ(CountLines(std::string(size, '\n') + "x"), size + 1);
  }
}

TEST(ChunkTest, SplitsBetweenLines) {
  const std::string bytes = std::string(kUtf8Bom) + "a\r\n\nb";
  const auto [head, tail] = SplitChunk({.bytes = bytes, .bom_bytes = 3, .row_count = 3}, 1);
  EXPECT_EQ(head.Body(), "a\r\n");
  EXPECT_EQ(Describe(head), "1@3:a ");
  EXPECT_EQ(Describe(tail), "2@6: 3@7:b ");
}

TEST(ChunkReaderTest, GivesTheSameLinesForEveryChunkSize) {
  const std::string bom(kUtf8Bom);
  const std::pair<std::string, std::string> cases[] = {
      {"", ""},
      {"\n\r\n", "1@0: 2@1: "},
      {"one\r\ntwo\nlast", "1@0:one 2@5:two 3@9:last "},
      {"a\rb\r\r\nc\r", "1@0:a\rb\r 2@6:c\r "},
      {bom, ""},
      {bom + "x\n" + bom + "y\n", "1@3:x 2@5:" + bom + "y "},
      {"\xFF\xFE\n", "1@0:\xFF\xFE "},
  };
  const Scratch scratch;
  for (const auto& [bytes, lines] : cases) {
    const std::string path = scratch.Write("in", bytes);
    for (size_t chunk_bytes = 1; chunk_bytes <= bytes.size() + 1; ++chunk_bytes) {
      EXPECT_EQ(DescribeFile(path, {.chunk_bytes = chunk_bytes}).value(), lines) << chunk_bytes;
    }
  }
}

TEST(ChunkReaderTest, FillsAChunkWithAsManyLinesAsFit) {
  const Scratch scratch;
  ChunkReader reader =
      ChunkReader::Open(scratch.Write("in", "aa\nbb\ncc\ndd\n"), {.chunk_bytes = 8}).value();
  std::string buffer;
  EXPECT_EQ(reader.Next(buffer, {}).value().bytes, "aa\nbb\n");
  EXPECT_EQ(reader.Next(buffer, {}).value().bytes, "cc\ndd\n");
  EXPECT_EQ(reader.Next(buffer, {}).value().bytes, "");
}

TEST(ChunkReaderTest, ReservesChunksOfAFileAndNoticesThatItShrank) {
  const Scratch scratch;
  ChunkReader reader =
      ChunkReader::Open(scratch.Write("in", "a\nb\nc\nd\ne\nf\ng\n"), {.chunk_bytes = 5}).value();
  std::string buffer;
  EXPECT_FALSE(reader.Reserve().has_value());
  EXPECT_EQ(Describe(reader.Next(buffer, {}).value()), "1@0:a 2@2:b ");
  ChunkReader::Extent second = reader.Reserve().value();
  ChunkReader::Extent third = reader.Reserve().value();
  EXPECT_EQ(Describe(reader.Load(std::move(second), buffer).value()), "3@4:c 4@6:d ");
  scratch.Write("in", "a\n");
  EXPECT_THAT(reader.Load(std::move(third), buffer).status().ToString(), HasSubstr("shrunk"));
}

TEST(ChunkReaderTest, TakesALineAtTheLimitAndGivesUpOnAnEndlessOne) {
  const Scratch scratch;
  const ReadLimits limits = {.chunk_bytes = 1, .max_row_bytes = 5};
  const std::string longest = std::string(kUtf8Bom) + "vwxyz\r\n";
  EXPECT_EQ(DescribeFile(scratch.Write("in", longest), limits).value(), "1@3:vwxyz ");

  const Descriptor pipe = MakePipe(scratch.Path("pipe"), "ok\n0123456789");
  const absl::Status status = DescribeFile(scratch.Path("pipe"), limits).status();
  EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
  EXPECT_THAT(std::string(status.message()), HasSubstr("pipe:2: the line is longer than 5 bytes"));
}

TEST(ChunkReaderTest, HandsOverWholeLinesFromAnIdlePipe) {
  const Scratch scratch;
  const Descriptor pipe = MakePipe(scratch.Path("pipe"), "one\ntw");
  ChunkReader reader = ChunkReader::Open(scratch.Path("pipe"), {}).value();
  std::string buffer;
  EXPECT_EQ(reader.Next(buffer, {}).value().bytes, "one\n");
  Output(pipe.get()).Write("o\n");
  EXPECT_EQ(reader.Next(buffer, {}).value().bytes, "two\n");
}

TEST(ChunkReaderTest, ConvertsUtf16) {
  const Scratch scratch;
  for (const auto& [bytes, lines] :
       {std::pair("\xFF\xFEx\0\n\0"sv, "1@0:x "),
        {"\xFE\xFF\0x\0\n"sv, "1@0:x "},
        {"\xFF\xFEx\0y\0"sv, "1@0:xy "},
        {"\xFF\xFE\x16\x04"sv, "1@0:Ж "},
        {"\xFF\xFE\x0A\x4E\n\0\x3D\xD8\x00\xDE"sv, "1@0:上 2@4:😀 "}}) {
    for (size_t chunk_bytes = 1; chunk_bytes <= bytes.size(); ++chunk_bytes) {
      EXPECT_EQ(DescribeFile(scratch.Write("in", bytes), {.chunk_bytes = chunk_bytes}).value(),
                lines);
    }
  }
}

// Copies its input, unless `check` refuses a chunk.
struct CopyCommand : RowCommand {
  absl::Status Process(const Chunk& chunk, const std::stop_token& /*stop*/,
                       ChunkResult& result) const override {
    absl::Status status = check(chunk);
    if (status.ok()) result.text += chunk.bytes;
    return status;
  }
  Flow Emit(const Chunk& chunk, const ChunkResult& result, Output& output) override {
    RowCommand::Emit(chunk, result, output);
    return flow;
  }
  void EndFile(std::string_view /*file*/, Output& output) override { output.Write("<end>"); }

  std::function<absl::Status(const Chunk&)> check = [](const Chunk&) { return absl::OkStatus(); };
  Flow flow = Flow::kContinue;
};

class StreamTest : public testing::Test {
 protected:
  absl::StatusOr<int> Stream(const std::vector<std::string>& paths, size_t chunk_bytes) {
    const Descriptor results(open(scratch_.Write("out", "").c_str(), O_WRONLY));
    const Descriptor errors(open(scratch_.Write("errors", "").c_str(), O_WRONLY));
    Output output(results.get(), errors.get());
    return StreamFiles(paths, {.limits = {.chunk_bytes = chunk_bytes}, .calls_in_flight = 4},
                       command_, output);
  }

  Scratch scratch_;
  CopyCommand command_;
};

TEST_F(StreamTest, KeepsTheOrderWhenTheFirstCallEndsLast) {
  std::latch later_calls(3);
  command_.check = [&](const Chunk& chunk) {
    if (chunk.first_line == 1) later_calls.wait();
    if (chunk.first_line >= 2 && chunk.first_line <= 4) later_calls.count_down();
    return absl::OkStatus();
  };
  EXPECT_EQ(Stream({scratch_.Write("in", "1\n2\n3\n4\n5\n6\n")}, 2).value(), 0);
  EXPECT_EQ(scratch_.Read("out"), "1\n2\n3\n4\n5\n6\n<end>");
}

TEST_F(StreamTest, ReportsUnreadableFilesAndGoesOn) {
  const std::vector<std::string> paths = {scratch_.Write("a", "a\n"), scratch_.Path("missing"),
                                          scratch_.Path("out"), scratch_.Write("b", "b\n")};
  EXPECT_EQ(Stream(paths, 100).value(), 2);
  EXPECT_EQ(scratch_.Read("out"), "a\n<end>b\n<end>");
  EXPECT_EQ(scratch_.Read("errors"), "warpstring: " + paths[1] +
                                         ": No such file or directory\nwarpstring: " + paths[2] +
                                         ": input file is also the output\n");
}

TEST_F(StreamTest, NamesTheEarliestBadLineWhenALaterOneIsFoundFirst) {
  command_.check = [](const Chunk& chunk) {
    for (const char fault : {'!', '?'}) {
      const size_t bad = chunk.bytes.find(fault);
      if (bad == std::string_view::npos) continue;
      v1::ErrorDetail detail;
      detail.set_row(CountLines(chunk.bytes.substr(0, bad)));
      return client::ServerError(StatusCode::kInvalidArgument, {fault}, detail);
    }
    return absl::OkStatus();
  };
  const absl::Status status = Stream({scratch_.Write("in", "1\n2\n?\n!\n")}, 100).status();
  EXPECT_THAT(std::string(status.message()), EndsWith("/in:3: ?"));
  EXPECT_EQ(scratch_.Read("out"), "1\n2\n");
}

TEST_F(StreamTest, WritesExactlyTheLinesBeforeABadOne) {
  command_.check = [](const Chunk& chunk) {
    const size_t bad = chunk.bytes.find('!');
    if (bad == std::string_view::npos) return absl::OkStatus();
    v1::ErrorDetail detail;
    detail.set_row(CountLines(chunk.bytes.substr(0, bad)));
    return client::ServerError(StatusCode::kInvalidArgument, "bad row", detail);
  };
  const std::string path = scratch_.Write("in", "1\n2\n3\n!\n5\n!\n");
  for (size_t chunk_bytes = 1; chunk_bytes < 14; ++chunk_bytes) {
    EXPECT_EQ(Stream({path, path}, chunk_bytes).status().message(), path + ":4: bad row");
    EXPECT_EQ(scratch_.Read("out"), "1\n2\n3\n");
  }
}

TEST_F(StreamTest, SkipsOrStopsWithoutWaitingForAnIdlePipe) {
  std::vector<std::string> outputs;
  for (const Flow flow : {Flow::kSkipFile, Flow::kStop}) {
    const Scratch folder;
    const Descriptor pipe = MakePipe(folder.Path("pipe"), "1\n2\n");
    command_.flow = flow;
    EXPECT_EQ(Stream({folder.Path("pipe"), folder.Write("next", "3\n4\n")}, 2).value(), 0);
    outputs.push_back(scratch_.Read("out"));
  }
  EXPECT_THAT(outputs, ElementsAre("1\n3\n", "1\n"));
}

}  // namespace
}  // namespace warpstring::cli
