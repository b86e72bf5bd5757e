#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "client/cli/chunk_reader.h"
#include "client/cli/formats/compression.h"
#include "client/cli/progress.h"
#include "tests/client/reader_fuzzer.h"
#include "tests/client/scratch.h"
#include "tests/support/gpu.h"

namespace warpstring::cli {
namespace {

using namespace std::string_literals;

// Each starts with the fuzzer's choice of options.
std::vector<std::string> ReaderSeeds() {
  std::vector<std::string> seeds = {
      "\x00one\r\ntwo\n\nlast"s,
      "\x01\xEF\xBB\xBFReport, 2024\r\n\r\nid;A\r\n1;\"x\r\n\"\"y\"\"\"\r\n;\r\n2;z"s,
      "\x01\xFF\xFE\x61\0,\0b\0\n\0\x3D\xD8\0\xDE,\0\xE9\0\n\0"s,
      "\x02{\"a\":[{\"É\":\"\\ud83d\\ude00\\n\"},1e-3],\"b\":null}\n\n{\"a\":[{\"é\":-1}]}"s,
      "\x01\x61,b\n1 \n2\x01\n3 \n4 \n5 \n6 \n"s,
      "\x03title\nx,y,z\n1,\"2\",3\n4\n"s,
      "\x04text\n\"a\nb,c\"\n\"\"\n\nplain\n"s,
      "\x05\x62\ta\n1\t\"x\n2\ty\t\n"s,
      "\x06\x31|2\n3|\"4|\"\n"s,
      "\x07title\nb a\n1 \"x y\"\n"s,
      "\x08{\"b\":1}\r\n{\"a\":\"\\\\\\\"\\u00e9\"}\r\n{\"a\":null}\r\n"s,
      "\x09>one two\r\nACGT\r\nacgt\r\nAC\r\n\r\n>empty\n>three\nAC"s,
      "\x0A@r\nACGT\nac\n+r\n@III\n+I\n\n@s\n\n+\n\n@t\nAC\n+\nIJ"s,
      "\x0B@r\nACGT\nac\n+\nABCD\nEF\n"s,
      "\x0C> one\nAC\n>\nGT\n"s,
      "\x0D@r\nACGT\n+\nIIII\n"s,
      "\x0E\n>r\nAC\ngt\n"s,
  };
  for (const char* suffix : {".gz", ".zst"}) {
    std::string& seed = seeds.emplace_back("\x01");
    for (const char* member : {"a,b\n1,", "2\n3,4\n"}) {
      EXPECT_TRUE(Compressor::ForName(suffix)->Compress(member, /*is_last=*/true, seed).ok());
    }
  }
  return seeds;
}

TEST(ReaderFuzzTest, SeededMutationsKeepEveryProperty) {
  const std::vector<std::string> seeds = ReaderSeeds();
  const std::string alphabet = "\n\r\"\\,;\t >@+a{}[]:\0\xFF"s;
  std::mt19937 random(9);
  const int rounds = ShortTests() ? 400 : 4000;
  int64_t records = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string& seed = seeds[round % seeds.size()];
    std::string file = seed.substr(1);
    for (auto edits = random() % 4; edits > 0; --edits) {
      const size_t at = random() % (file.size() + 1);
      const std::string inserts[] = {"", alphabet.substr(random() % alphabet.size(), 1),
                                     file.substr(random() % (file.size() + 1), random() % 12)};
      file.replace(at, random() % 3, inserts[random() % 3]);
    }
    const std::string input = seed.substr(0, 1) + static_cast<char>(random()) + file;
    const ReaderVerdict verdict = JudgeReaderInput(input);
    ASSERT_EQ(verdict.broken, "") << testing::PrintToString(input);
    records += verdict.records;
  }
  EXPECT_GT(records, rounds);
}

TEST(RecordReaderTest, GivesUpOnAQuoteThatNeverCloses) {
  const client::Scratch scratch;
  const std::string path = scratch.Write("in", "a,b\n1,2\n3,\"" + std::string(500, '\n'));
  ChunkReader reader =
      ChunkReader::Open(path, {.chunk_bytes = 8, .max_record_bytes = 100}, {.column = "b"}).value();
  std::string buffer;
  EXPECT_EQ(reader.Next(buffer, {}).value().Body(), "1,2\n");
  EXPECT_EQ(reader.Next(buffer, {}).status().message(),
            path + ":3: the record is longer than 100 bytes; a quote may never be closed");
}

TEST(ProgressTest, WaitsASecondAndFitsTheScreen) {
  using std::chrono::milliseconds;
  const Progress::Clock::time_point start = Progress::Clock::now();
  Progress progress(start);
  EXPECT_EQ(progress.Advance("f", {1, 2}, start + milliseconds(999), 80), "");
  EXPECT_EQ(progress.Erase(), "");
  EXPECT_EQ(progress.Advance("pipe", {.done = 999'999}, start + milliseconds(1500), 80), "");
  EXPECT_EQ(progress.Advance("a\nb", {2'000'000, 100'000'000}, start + milliseconds(2000), 80),
            "\r\x1B[K2.0 MB read, 1.0 MB/s, 2% (1:38 left) of a?b\r");
  EXPECT_EQ(progress.Advance("f", {2'000'000, 100'000'000}, start + milliseconds(2199), 80), "");
  progress.BeginFile();
  EXPECT_EQ(progress.Advance("ééé", {.done = 1'000'000}, start + milliseconds(3000), 27),
            "\r\x1B[K3.0 MB read, 1.0 MB/s, é\r");
  EXPECT_EQ(progress.Erase(), "\r\x1B[K");
  EXPECT_EQ(progress.Erase(), "");
}

}  // namespace
}  // namespace warpstring::cli
