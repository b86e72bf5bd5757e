#include "kernels/bits/bit_edit.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/bits/host_bits.h"
#include "server/backend/turns.h"
#include "tests/kernels/harness.h"
#include "tests/support/gpu.h"
#include "tests/support/status_matchers.h"

namespace warpstring {
namespace {

using OpKind = BitOp::Kind;

constexpr BitLimits kRoomyBitLimits = {64 << 20, int64_t{16} << 30, 1 << 30};

// The reference: a plain vector of bools, each in a byte so that large ones are quick enough.
class PlainBits {
 public:
  int64_t size() const { return std::ssize(bits_); }

  Columns Apply(const BitScript& script) {
    Columns result(kBitEditColumns);
    const char* data = script.data.data();
    if (script.open) {
      bits_ = Unpack(data, script.open->data_bytes * 8);
      bits_.resize(script.open->size_bits);
      data += script.open->data_bytes;
    }
    for (const auto& [kind, start, count, argument] : script.ops) {
      const auto first = bits_.begin() + start;
      if (kind == OpKind::kMove) {
        std::ranges::copy(Bools(first, first + count), first + argument);
      } else if (kind == OpKind::kWrite) {
        std::ranges::copy(Unpack(std::exchange(data, data + argument), count), first);
      } else if (kind == OpKind::kFill) {
        std::fill_n(first, count, static_cast<uint8_t>(argument));
      } else if (kind == OpKind::kInsert) {
        const Bools added = Unpack(std::exchange(data, data + argument), count);
        bits_.insert(first, added.begin(), added.end());
      } else if (kind == OpKind::kErase) {
        bits_.erase(first, first + count);
      } else if (kind == OpKind::kRead) {
        result[kBitData] += Pack(start, count);
      } else if (kind == OpKind::kCountOnes) {
        AppendValue(result[kBitValues], std::accumulate(first, first + count, uint32_t{0}));
      } else {
        AppendValue(result[kBitValues], static_cast<uint32_t>(Find(start, argument) + 1));
      }
    }
    return result;
  }

  int64_t Find(int64_t start, int64_t skip) const {
    for (int64_t bit = start; bit < size(); ++bit) {
      skip -= bits_[bit];
      if (skip < 0) return bit;
    }
    return -1;
  }

  std::string Pack(int64_t start, int64_t count) const {
    std::string bytes((count + 7) / 8, '\0');
    for (int64_t bit = 0; bit < count; ++bit) {
      bytes[bit >> 3] = static_cast<char>(bytes[bit >> 3] | bits_[start + bit] << (7 - (bit & 7)));
    }
    return bytes;
  }

 private:
  using Bools = std::vector<uint8_t>;

  static Bools Unpack(const char* data, int64_t count) {
    Bools bits(count);
    for (int64_t bit = 0; bit < count; ++bit) {
      bits[bit] = static_cast<uint8_t>(data[bit >> 3]) >> (7 - (bit & 7)) & 1;
    }
    return bits;
  }

  Bools bits_;
};

// From 0 to `most`: often tiny, at an end, or next to a multiple of a power of two.
int64_t AwkwardNumber(Random& random, int64_t most) {
  const int64_t any = random.Between(0, most);
  switch (random.Between(0, 5)) {
    case 0:
      return std::min(most, random.Between(0, 140));
    case 1:
      return std::max<int64_t>(0, most - random.Between(0, 2));
    case 2:
      return std::clamp<int64_t>(
          (any & -(int64_t{1} << random.Between(3, 20))) + random.Between(-1, 1), 0, most);
    default:
      return any;
  }
}

// Valid ops that keep a buffer of `size` bits near `usual`. It ends with a read of everything.
BitScript RandomBitScript(Random& random, int64_t size, int64_t usual, int ops) {
  BitScript script;
  for (int index = 0; index < ops; ++index) {
    BitOp op = {.kind = static_cast<OpKind>(std::max<int64_t>(0, random.Between(-3, 7)))};
    op.count = AwkwardNumber(random, size);
    op.start = AwkwardNumber(random, size - op.count);
    if (op.kind == OpKind::kMove) {
      const int64_t near =
          std::clamp<int64_t>(op.start + random.Between(-300, 300), 0, size - op.count);
      op.argument = (index % 3 == 0 ? near : AwkwardNumber(random, size - op.count)) - op.start;
    } else if (op.kind == OpKind::kFill) {
      op.argument = random.Between(0, 1);
    } else if (op.kind == OpKind::kInsert) {
      op.start = AwkwardNumber(random, size);
      op.count = AwkwardNumber(random, usual + usual / 4 - size);
      size += op.count;
    } else if (op.kind == OpKind::kErase) {
      if (usual > 1000) op.count = std::min(op.count, size - usual / 2);
      size -= op.count;
    } else if (op.kind == OpKind::kFindOne) {
      op.argument = AwkwardNumber(random, std::exchange(op.count, 0));
    }
    if (op.kind == OpKind::kWrite || op.kind == OpKind::kInsert) {
      op.argument = (op.count + 7) / 8 + random.Between(0, 2);
      script.data += random.Text(op.argument);
    }
    script.ops.push_back(op);
  }
  script.ops.push_back({OpKind::kRead, 0, size});
  return script;
}

BitScript OpenBits(const std::string& data, int64_t size_bits, std::vector<BitOp> ops = {}) {
  return {BitScript::Open{size_bits, std::ssize(data)}, std::move(ops), data};
}

// Its memory is never larger than it must be, so that a sanitizer sees any access beyond.
struct TestBitBuffer {
  State state;
  int64_t size_bits = 0;
  int64_t capacity_bytes = 0;
  PlainBits plain;
};

class BitEditTest : public BackendTest {
 protected:
  // One batch, with a message for each buffer.
  std::vector<RunResult> RunScripts(std::deque<TestBitBuffer>& buffers,
                                    const std::vector<BitScript>& scripts,
                                    int64_t max_reply_bytes = kMaxBufferBytes) const {
    Budget all_replies(16 * kMaxBufferBytes);
    std::deque<ReplyQuota> quotas;
    std::deque<Piece> pieces;
    std::deque<BitEdit> edits;
    std::vector<StatefulOperation::Turn> turns;
    for (size_t i = 0; i < scripts.size(); ++i) {
      BitPlan plan = PlanBitScript(scripts[i], buffers[i].size_bits, kRoomyBitLimits).value();
      const int64_t needed = plan.most_bits / 8 + 1;
      edits.emplace_back(scripts[i], std::move(plan), buffers[i].state,
                         needed > buffers[i].capacity_bytes ? needed : 0);
      pieces.emplace_back().quota = &quotas.emplace_back(max_reply_bytes, all_replies);
      turns.push_back({&edits.back(), &pieces.back()});
    }
    StageTimes times;
    EXPECT_EQ(RunTurns(backend(), 0, turns, times), absl::OkStatus());
    std::vector<RunResult> results;
    for (size_t i = 0; i < scripts.size(); ++i) {
      Outcome& outcome = pieces[i].outcome;
      results.push_back({.status = outcome.status, .columns = std::move(outcome.columns)});
      if (!outcome.status.ok()) continue;
      const BitPlan& plan = edits[i].plan();
      buffers[i].size_bits = plan.bits_after;
      buffers[i].capacity_bytes = std::max(buffers[i].capacity_bytes, plan.most_bits / 8 + 1);
    }
    return results;
  }

  void ExpectAsPlain(std::deque<TestBitBuffer>& buffers,
                     const std::vector<BitScript>& scripts) const {
    const std::vector<RunResult> results = RunScripts(buffers, scripts);
    for (size_t i = 0; i < scripts.size(); ++i) {
      ASSERT_TRUE(Gives(results[i], buffers[i].plain.Apply(scripts[i]))) << "buffer " << i;
      ASSERT_EQ(buffers[i].size_bits, buffers[i].plain.size());
    }
  }

  void ExpectRandomEdits(const std::vector<int64_t>& sizes, int messages, int ops) const {
    Random random(sizes.back());
    std::deque<TestBitBuffer> buffers(sizes.size());
    std::vector<BitScript> scripts;
    scripts.reserve(sizes.size());
    for (const int64_t size : sizes) scripts.push_back(OpenBits(random.Text(size / 10), size));
    for (int message = 0; message <= messages && !HasFatalFailure(); ++message) {
      SCOPED_TRACE(testing::Message() << "message " << message);
      ExpectAsPlain(buffers, scripts);
      for (size_t i = 0; i < sizes.size() && message < messages; ++i) {
        scripts[i] = RandomBitScript(random, buffers[i].size_bits, sizes[i], ops);
      }
    }
  }

  // Its tiles, parts and sections are tiny.
  bool emulated() const { return GetParam().starts_with("emulated"); }
};

TEST_P(BitEditTest, GivesTheAnswersWorkedOutOnPaper) {
  std::deque<TestBitBuffer> buffers(1);
  BitScript script = OpenBits({'\x00', '\xff'}, 20,
                              {{OpKind::kMove, 8, 3, -3},  // 07 FF 0
                               {OpKind::kRead, 0, 20},
                               {OpKind::kCountOnes, 4, 8},
                               {OpKind::kFindOne, 0, 0, 3},
                               {OpKind::kFindOne, 16},
                               {OpKind::kFindOne, 20},
                               {OpKind::kInsert, 0, 4, 1},  // A0 7F F0
                               {OpKind::kErase, 12, 8},     // A0 70
                               {OpKind::kFill, 14, 2, 1},   // A0 73
                               {OpKind::kWrite, 4, 2, 1},   // AC 73
                               {OpKind::kRead, 0, 16},
                               {OpKind::kRead, 4, 1}});
  script.data += "\xaf\xff";
  EXPECT_TRUE(
      Gives(RunScripts(buffers, {script})[0],
            {ColumnOf<uint32_t>({7, 9, 0, 0}), std::string("\x07\xff\x00\xac\x73\x80", 6)}));
}

TEST_P(BitEditTest, SmallBuffersInOneBatch) {
  ExpectRandomEdits({0, 1, 9, 64, 130, 1024, 3000, 9000, 32 << 10}, ShortTests() ? 1 : 20, 100);
}

TEST_P(BitEditTest, BuffersOfSeveralTiles) {
  const int64_t size = emulated() ? 3200 : 2 << 20;
  ExpectRandomEdits({size / 3, size}, ShortTests() ? 1 : 4, ShortTests() ? 30 : 120);
}

TEST_P(BitEditTest, WideOpsBesideNarrowOnes) {
  if (emulated()) {
    ExpectRandomEdits({500, 12'000, 45'000}, 10, 100);
  } else {
    ExpectRandomEdits({500, 100'000, 20 << 20}, 1, ShortTests() ? 12 : 80);
  }
}

TEST_P(BitEditTest, MessagesTooLongForOneLaunch) {
  ExpectRandomEdits({200, 700}, 1, ShortTests() ? 10 : 10'000);
}

TEST_P(BitEditTest, EveryKindOfWideOp) {
  // Without a sanitizer, the moves are longer than one section of scratch memory.
  const int64_t size = emulated() ? 40'000 : (ShortTests() || !on_device() ? 18 : 130) << 20;
  Random random(3);
  std::deque<TestBitBuffer> buffers(1);
  ExpectAsPlain(buffers, {OpenBits(random.Text(size / 8 - 500), size,
                                   {{OpKind::kMove, 3, size - 40, 37},
                                    {OpKind::kMove, 1029, size - 1029, -1025},
                                    {OpKind::kCountOnes, 5, size - 6},
                                    {OpKind::kFindOne, 7, 0, size / 3},
                                    {OpKind::kFindOne, 7, 0, size},
                                    {OpKind::kRead, 1, size - 1},
                                    {OpKind::kMove, 1, size / 2 - 300, size / 2},
                                    {OpKind::kFill, 9, size / 2, 0},
                                    {OpKind::kFindOne, 9},
                                    {OpKind::kCountOnes, 0, size}})});
}

TEST_P(BitEditTest, EveryShiftOfEveryShortRange) {
  Random random(4);
  BitScript script = OpenBits(random.Text(400), 3200);
  for (int64_t delta = -130; delta <= 130; delta += ShortTests() ? 29 : 1) {
    for (const int64_t count : {1, 31, 33, 64, 129, 2200}) {
      const int64_t start = random.Between(130, 800);
      script.ops.push_back({OpKind::kWrite, start, 2200, 275});
      script.data += random.Text(275);
      script.ops.push_back({OpKind::kMove, start, count, delta});
      script.ops.push_back({OpKind::kRead, 0, 3200});
    }
  }
  std::deque<TestBitBuffer> buffers(1);
  ExpectAsPlain(buffers, {script});
}

TEST_P(BitEditTest, AMessageWithNoRoomForItsReplyChangesNothing) {
  std::deque<TestBitBuffer> buffers(2);
  ExpectAsPlain(buffers, {OpenBits("abc", 8000), OpenBits("xyz", 24)});
  const BitScript greedy = {
      .ops = {{OpKind::kFill, 0, 8000, 1}, {OpKind::kInsert, 0, 8, 1}, {OpKind::kRead, 0, 8000}},
      .data = "!"};
  const BitScript modest = {.ops = {{OpKind::kRead, 0, 24}}};
  const std::vector<RunResult> results = RunScripts(buffers, {greedy, modest}, 500);
  EXPECT_THAT(results[0].status,
              FailsWith(absl::StatusCode::kResourceExhausted, "RESPONSE_TOO_LARGE"));
  EXPECT_TRUE(Gives(results[1], {"", "xyz"}));
  ExpectAsPlain(buffers, {modest, modest});
}

WS_ON_EVERY_BACKEND(BitEditTest);

TEST(HostBitsTest, EveryVectorWidthMovesAndCountsAlike) {
  constexpr int64_t kSize = 6400;
  for (const auto width :
       {HostBits::Width::kBaseline, HostBits::Width::kAvx2, HostBits::Width::kAvx512}) {
    Random random(5);
    std::vector<uint64_t> words(kSize / 64 + 1);
    const HostBits bits(words.data(), width);
    for (int turn = 0; turn < 500; ++turn) {
      const int64_t count = AwkwardNumber(random, kSize - 1) + 1;
      const int64_t from = AwkwardNumber(random, kSize - count);
      const int64_t to = AwkwardNumber(random, kSize - count);
      std::string data = random.Text(kSize / 8);
      const Columns expected = PlainBits().Apply(OpenBits(data, kSize,
                                                          {{OpKind::kMove, from, count, to - from},
                                                           {OpKind::kCountOnes, from, count},
                                                           {OpKind::kRead, 0, kSize}}));
      bits.Write(0, kSize, data.data());
      bits.Move(to, count, from);
      bits.Read(0, kSize, data.data());
      ASSERT_EQ(data, expected[kBitData]);
      ASSERT_EQ(bits.Count(from, count), Values<uint32_t>(expected[kBitValues])[0]);
    }
  }
}

TEST(BitScriptTest, RefusesWhatDoesNotFitWithoutOverflowing) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  struct Case {
    BitOp op;
    const char* reason;
    const char* field;
  };
  const Case cases[] = {
      {{OpKind::kRead, -1, 1}, "NEGATIVE_SIZE", "ops.read.start"},
      {{OpKind::kErase, 1, kLeast}, "NEGATIVE_SIZE", "ops.erase.count"},
      {{OpKind::kFindOne, 0, 0, -1}, "NEGATIVE_SIZE", "ops.find_one.skip"},
      {{OpKind::kFindOne, 91}, "BITS_OUT_OF_RANGE", "ops.find_one.start"},
      {{OpKind::kFill, 90, 1}, "BITS_OUT_OF_RANGE", "ops.fill.count"},
      {{OpKind::kCountOnes, kMost, kMost}, "BITS_OUT_OF_RANGE", "ops.count_ones.start"},
      {{OpKind::kCountOnes, 1, kMost}, "BITS_OUT_OF_RANGE", "ops.count_ones.count"},
      {{OpKind::kMove, 5, 5, -6}, "BITS_OUT_OF_RANGE", "ops.move.delta"},
      {{OpKind::kMove, 5, 5, 81}, "BITS_OUT_OF_RANGE", "ops.move.delta"},
      {{OpKind::kMove, 5, 5, kMost}, "BITS_OUT_OF_RANGE", "ops.move.delta"},
      {{OpKind::kMove, 5, 5, kLeast}, "BITS_OUT_OF_RANGE", "ops.move.delta"},
      {{OpKind::kWrite, 0, 9, 1}, "LENGTH_MISMATCH", "ops.write.data"},
      {{OpKind::kInsert, 0, kMost, 1}, "LENGTH_MISMATCH", "ops.insert.data"},
      {{OpKind::kInsert, 91, 1, 1}, "BITS_OUT_OF_RANGE", "ops.insert.start"},
      {{OpKind::kInsert, 90, 39, 5}, "BUFFER_TOO_LARGE", "ops.insert.count"},
  };
  const BitLimits limits = {16, 2 * kMinBitOpBytes, 1000};
  for (const auto& [op, reason, field] : cases) {
    // Each op is judged by the size at its turn.
    const ErrorContext error =
        ContextOf(PlanBitScript({.ops = {{OpKind::kErase, 0, 10}, op}}, 100, limits).status());
    EXPECT_EQ(error.reason, reason) << field;
    EXPECT_EQ(error.field, field);
    EXPECT_EQ(error.index, 1);
  }
  EXPECT_TRUE(PlanBitScript({.ops = {{OpKind::kInsert, 100, 28, 4}}}, 100, limits).ok());
  EXPECT_TRUE(PlanBitScript({.ops = std::vector<BitOp>(2)}, 0, limits).ok());
  EXPECT_EQ(ContextOf(PlanBitScript({.ops = std::vector<BitOp>(3)}, 0, limits).status()).needed,
            3 * kMinBitOpBytes);
  EXPECT_EQ(ContextOf(PlanBitScript(OpenBits("", kMost), 0, limits).status()).needed,
            kMost / 8 + 1);
}

}  // namespace
}  // namespace warpstring
