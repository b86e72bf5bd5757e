#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "kernels/bits/bit_commands.cuh"
#include "kernels/bits/bit_script.h"

namespace warpstring {

// The commands that one block runs.
struct BitTask {
  int32_t begin;
  int32_t end;
};

// Turns a batch's messages into rounds, each a launch with a block for each task. A message's short
// actions follow each other in one block. A wide one has rounds of its own, with many blocks.
class BitRounds {
 public:
  // A byte of an array on the device.
  struct Place {
    uint32_t* array;
    int64_t byte;
  };

  // Where a message's parts lie on the device. `values`, `reads` and `tallies` start as zeros.
  struct Memory {
    uint32_t* buffer;
    Place data;
    Place values;
    Place reads;
    uint32_t* scratch;
    uint32_t* tallies;
  };

  struct Needs {
    int64_t scratch_words = 0;
    int64_t tally_words = 0;
  };

  static Needs NeedsOf(const BitPlan& plan) {
    Needs needs;
    for (const BitAction& action : plan.actions) {
      if (action.count <= kWideBits) continue;
      if (action.kind == BitAction::Kind::kFind) needs.tally_words += kTallyWords;
      if (action.kind == BitAction::Kind::kMove && Overlaps(action)) {
        const int64_t words = DivideUp(Min(action.count, int32_t{kSectionBits}), 32);
        needs.scratch_words = std::max(needs.scratch_words, words);
      }
    }
    return needs;
  }

  explicit BitRounds(size_t actions) { commands_.reserve(actions); }

  // `old` holds the bits, unless they are in the buffer already.
  void AddMessage(const BitPlan& plan, const uint32_t* old, Memory memory) {
    round_ = 0;
    task_bytes_ = kTaskBytes;
    uint32_t* const buffer = memory.buffer;
    if (old != buffer) AddCopy(buffer, 0, old, 0, static_cast<int32_t>(plan.bits_before));
    for (const BitAction& action : plan.actions) {
      const auto [kind, start, count, other] = action;
      switch (kind) {
        case BitAction::Kind::kMove:
          AddMove(action, memory);
          break;
        case BitAction::Kind::kWrite:
          AddCopy(buffer, start, VectorAt(memory.data, other), BitAt(memory.data, other), count);
          break;
        case BitAction::Kind::kFill:
          Add({buffer, buffer, start, -other, count, BitCommand::Kind::kFill});
          break;
        case BitAction::Kind::kRead:
          AddCopy(VectorAt(memory.reads, other), BitAt(memory.reads, other), buffer, start, count);
          break;
        case BitAction::Kind::kCount:
          Add({WordAt(memory.values), buffer, 0, start, count, BitCommand::Kind::kCount});
          memory.values.byte += 4;
          break;
        case BitAction::Kind::kFind:
          AddFind(action, memory);
          memory.values.byte += 4;
          break;
      }
    }
  }

  const std::vector<BitCommand>& commands() const { return commands_; }
  const std::vector<std::vector<BitTask>>& rounds() const { return rounds_; }

 private:
  // From this size, two launches on the whole GPU take less time than one block.
  static constexpr int32_t kWideBits = TileSize(8 << 20, 4096);
  static constexpr int32_t kMinPartBits = TileSize(512 << 10, 1024);
  static constexpr int32_t kMaxParts = TileSize(256, 7);
  static constexpr int32_t kTallyWords = (kMaxParts + 2 + 3) / 4 * 4;
  // A move onto itself passes through scratch memory in sections, which stay in the L2 cache.
  static constexpr int32_t kSectionBits = TileSize(128 << 20, 10'000);
  // Keeps a launch to about 2 ms. Even an empty command takes as long as kCommandBytes do.
  static constexpr int64_t kCommandBytes = TileSize(32 << 10, 32);
  static constexpr int64_t kTaskBytes = kCommandBytes * TileSize(4096, 100);

  static uint32_t* WordAt(Place place) { return place.array + place.byte / 4; }
  static uint32_t* VectorAt(Place place, int64_t byte) {
    return place.array + (place.byte + byte) / Vector::kBytes * Vector::kWords;
  }
  static int32_t BitAt(Place place, int64_t byte) {
    return static_cast<int32_t>((place.byte + byte) % Vector::kBytes * 8);
  }

  // A copy reads up to two Vectors beyond its source.
  static bool Overlaps(const BitAction& move) {
    return std::abs(move.start - move.other) < move.count + 2 * Vector::kBytes * 8;
  }

  void AddCopy(uint32_t* to, int32_t to_bit, const uint32_t* from, int32_t from_bit,
               int32_t count) {
    Add({to, from, to_bit, from_bit, count, BitCommand::Kind::kCopy});
  }

  void AddMove(const BitAction& move, const Memory& memory) {
    if (move.count <= kWideBits || !Overlaps(move)) {
      AddCopy(memory.buffer, move.start, memory.buffer, move.other, move.count);
      return;
    }
    for (int32_t done = 0; done < move.count; done += kSectionBits) {
      const int32_t count = Min(move.count - done, int32_t{kSectionBits});
      const int32_t first = move.start > move.other ? move.count - done - count : done;
      AddCopy(memory.scratch, 0, memory.buffer, move.other + first, count);
      AddCopy(memory.buffer, move.start + first, memory.scratch, 0, count);
    }
  }

  // A wide search first counts its parts, so that each knows whether the answer is its own.
  void AddFind(const BitAction& find, Memory& memory) {
    BitCommand command = {WordAt(memory.values),  memory.buffer, find.other, find.start, find.count,
                          BitCommand::Kind::kFind};
    if (find.count <= kWideBits) {
      Add(command);
      return;
    }
    command.to = memory.tallies;
    AddParts(command, [](BitCommand& part, int32_t /*done*/, uint16_t number) {
      part.kind = BitCommand::Kind::kCount;
      part.to += number;
    });
    AddParts(command,
             [](BitCommand& part, int32_t /*done*/, uint16_t number) { part.part = number; });
    AddCopy(VectorAt(memory.values, 0), BitAt(memory.values, 0), memory.tallies, 0, 32);
    memory.tallies += kTallyWords;
  }

  void Add(const BitCommand& command) {
    if (command.count > kWideBits) {
      AddParts(command, [](BitCommand& part, int32_t done, uint16_t /*number*/) {
        if (part.kind != BitCommand::Kind::kCount) part.to_bit += done;
      });
    } else if (command.count > 0) {
      if (task_bytes_ >= kTaskBytes) {
        const auto next = static_cast<int32_t>(commands_.size());
        NextRound().push_back({next, next});
        task_bytes_ = 0;
      }
      commands_.push_back(command);
      ++rounds_[round_ - 1].back().end;
      task_bytes_ += Max(int64_t{command.count / 8}, int64_t{kCommandBytes});
    }
  }

  // The parts meet at whole lines of the target, so no two blocks write to one word.
  template <typename Adjust>
  void AddParts(const BitCommand& command, Adjust adjust) {
    const int32_t part_bits =
        DivideUp(DivideUp(command.count, int32_t{kMaxParts}), int32_t{kMinPartBits}) * kMinPartBits;
    const bool writes =
        command.kind == BitCommand::Kind::kCopy || command.kind == BitCommand::Kind::kFill;
    const int32_t origin = writes ? command.to_bit : command.from_bit;
    std::vector<BitTask>& round = NextRound();
    uint16_t number = 0;
    for (int32_t done = 0; done < command.count;) {
      BitCommand part = command;
      part.count = Min(part_bits - (origin + done) % kMinPartBits, command.count - done);
      if (command.kind != BitCommand::Kind::kFill) part.from_bit += done;
      adjust(part, done, ++number);
      const auto next = static_cast<int32_t>(commands_.size());
      round.push_back({next, next + 1});
      commands_.push_back(part);
      done += part.count;
    }
    task_bytes_ = kTaskBytes;
  }

  std::vector<BitTask>& NextRound() {
    if (round_ == rounds_.size()) rounds_.emplace_back();
    return rounds_[round_++];
  }

  std::vector<BitCommand> commands_;
  std::vector<std::vector<BitTask>> rounds_;
  size_t round_ = 0;        // The first that the present message has not used.
  int64_t task_bytes_ = 0;  // In its last task; kTaskBytes if that takes no more.
};

}  // namespace warpstring
