#pragma once

// What one block of threads does to bits in device memory: arrays of 32-bit words, each with its
// first bit on top, that are aligned to a Vector and followed by padding.

#include <cstdint>

#include "kernels/bits/bit_team.cuh"
#include "kernels/device/launch.cuh"
#include "kernels/device/portable.h"

#ifdef __CUDA_ARCH__
#define WS_KEEP_LOOP _Pragma("unroll 1")
#else
#define WS_KEEP_LOOP
#endif

namespace warpstring {

struct alignas(16) BitCommand {
  enum class Kind : uint16_t {
    kCopy,   // As memmove.
    kFill,   // from_bit is the word to fill with.
    kCount,  // Adds to *to.
    kFind,   // Skips to_bit ones, and sets *to to the next one's position + 1, if there is one.
  };

  uint32_t* to;
  const uint32_t* from;
  int32_t to_bit;
  int32_t from_bit;
  int32_t count;  // Above 0.
  Kind kind;
  // For a part of a longer kFind: its number, from 1. to[n] holds the ones in part n.
  uint16_t part = 0;
};

// Runs commands in order. A range is whole cache lines, taken a Vector a thread with no masks, and
// the two lines at its ends, taken a word a thread.
template <typename Team, int kPerThread>
class BitCommandRunner {
 public:
  WS_DEVICE static void Run(const BitCommand* commands, int32_t begin, int32_t end) {
    BitCommand next = commands[begin];
    for (int32_t index = begin; index < end; ++index) {
      const BitCommand command = next;
      next = commands[Min(index + 1, end - 1)];  // It arrives while this one runs.
#ifdef __CUDA_ARCH__
      __builtin_assume(__isGlobal(command.to));
      __builtin_assume(__isGlobal(command.from));
#endif
      // Whatever writes has a barrier before its first store and after its last.
      if (command.kind == BitCommand::Kind::kCopy) {
        Copy(command);
      } else if (command.kind == BitCommand::Kind::kCount) {
        Count(command);
      } else if (command.kind == BitCommand::Kind::kFill) {
        Fill(command);
      } else {
        Find(command);
      }
    }
  }

 private:
  template <typename T>
  using Own = typename Team::template Own<T>;

  static constexpr int kThreads = Team::kThreads;
  static constexpr int kTileVectors = kThreads * kPerThread;
  static constexpr int kLineShift = TileSize(10, 7);
  static constexpr int kLineWords = (1 << kLineShift) / 32;
  static constexpr int kLineVectors = kLineWords / Vector::kWords;
  static_assert(kThreads >= 2 * kLineWords);

  // The bits of a word that lie in [begin, end).
  WS_DEVICE static uint32_t MaskOf(int32_t word, int32_t begin, int32_t end) {
    return OnesAfter(begin - word * 32) & ~OnesAfter(end - word * 32);
  }

  struct Range {
    // A thread's word of the first or the last line. Its mask is 0 if it has none.
    struct End {
      int32_t word;
      uint32_t mask;
    };

    WS_DEVICE Range(int32_t first_bit, int32_t count)
        : begin(first_bit),
          end(first_bit + count),
          first_line(first_bit >> kLineShift),
          last_line((first_bit + count - 1) >> kLineShift) {}

    WS_DEVICE int32_t first_vector() const { return (first_line + 1) * kLineVectors; }
    WS_DEVICE int32_t vectors() const { return (last_line - first_line - 1) * kLineVectors; }

    WS_DEVICE End EndOf(int thread) const {
      if (thread >= (first_line == last_line ? 1 : 2) * kLineWords) return {0, 0};
      const int32_t word = (thread < kLineWords ? first_line : last_line - 1) * kLineWords + thread;
      return {word, MaskOf(word, begin, end)};
    }

    int32_t begin;
    int32_t end;
    int32_t first_line;
    int32_t last_line;
  };

  WS_DEVICE static void Copy(const BitCommand& command) {
    struct Loaded {
      typename Range::End end;
      uint32_t old, high, low;
    };
    const Range range(command.to_bit, command.count);
    const int32_t offset = command.from_bit - command.to_bit;
    // The ends are read before, and written after, the lines between them.
    Own<Loaded> ends = {};
    Team::Each([&](int thread) {
      Loaded& own = ends[thread];
      own.end = range.EndOf(thread);
      if (own.end.mask == 0) return;
      const int32_t source = own.end.word + (offset >> 5);
      own.old = command.to[own.end.word];
      own.high = command.from[Max(source, 0)];
      own.low = command.from[source + 1];
    });
    if (range.vectors() > 0) {
      uint32_t* const to = command.to + range.first_vector() * Vector::kWords;
      const uint32_t* const from =
          command.from + (range.first_vector() + (offset >> 7)) * Vector::kWords;
      switch ((offset >> 5) & 3) {
        case 0:
          CopyVectors<0>(to, from, range.vectors(), offset);
          break;
        case 1:
          CopyVectors<1>(to, from, range.vectors(), offset);
          break;
        case 2:
          CopyVectors<2>(to, from, range.vectors(), offset);
          break;
        default:
          CopyVectors<3>(to, from, range.vectors(), offset);
      }
    } else {
      Team::Sync();
    }
    Team::Each([&](int thread) {
      const Loaded& own = ends[thread];
      if (own.end.mask == 0) return;
      const uint32_t bits = FunnelLeft(own.high, own.low, offset & 31);
      command.to[own.end.word] = own.old ^ ((own.old ^ bits) & own.end.mask);
    });
    Team::Sync();
  }

  // A tile is loaded into registers before any of it is stored, and the tiles go against the
  // direction of the move, so that none overwrites what a later one reads.
  template <int kSkippedWords>
  WS_DEVICE static void CopyVectors(uint32_t* to, const uint32_t* from, int32_t count,
                                    int32_t offset) {
    struct Tile {
      Vector pairs[kPerThread][2];
    };
    WS_KEEP_LOOP
    for (int32_t done = 0; done < count; done += kTileVectors) {
      const int32_t size = Min(count - done, int32_t{kTileVectors});
      const int32_t first = offset < 0 ? count - done - size : done;
      Own<Tile> tile = {};  // Left undefined, it would keep its registers from command to command.
      Team::Each([&](int thread) {
        const uint32_t* const source = from + (first + thread) * Vector::kWords;
        WS_UNROLL
        for (int turn = 0; turn < kPerThread; ++turn) {
          if (thread >= size - turn * kThreads) continue;
          tile[thread].pairs[turn][0] = LoadAligned<Vector>(source, turn * kThreads);
          tile[thread].pairs[turn][1] = LoadAligned<Vector>(source, turn * kThreads + 1);
        }
      });
      Team::Sync();
      Team::Each([&](int thread) {
        uint32_t* const target = to + (first + thread) * Vector::kWords;
        WS_UNROLL
        for (int turn = 0; turn < kPerThread; ++turn) {
          if (thread >= size - turn * kThreads) continue;
          const Vector* const pair = tile[thread].pairs[turn];
          Vector shifted;
          WS_UNROLL
          for (int i = 0; i < Vector::kWords; ++i) {
            const int at = i + kSkippedWords;
            shifted.words[i] = FunnelLeft(pair[at / 4].words[at % 4],
                                          pair[(at + 1) / 4].words[(at + 1) % 4], offset & 31);
          }
          StoreAligned(target, turn * kThreads, shifted);
        }
      });
    }
  }

  WS_DEVICE static void Fill(const BitCommand& command) {
    const Range range(command.to_bit, command.count);
    const auto bits = static_cast<uint32_t>(command.from_bit);
    Team::Sync();
    Team::Each([&](int thread) {
      WS_KEEP_LOOP
      for (int32_t index = thread; index < range.vectors(); index += kThreads) {
        StoreAligned(command.to, range.first_vector() + index, Vector{{bits, bits, bits, bits}});
      }
      if (const auto end = range.EndOf(thread); end.mask != 0) {
        command.to[end.word] ^= (command.to[end.word] ^ bits) & end.mask;
      }
    });
    Team::Sync();
  }

  // Adds two words to `sum`, column by column, and gives the carries.
  WS_DEVICE static uint32_t CarryOf(uint32_t& sum, uint32_t a, uint32_t b) {
    const uint32_t carry = (a & b) | (sum & (a | b));
    sum ^= a ^ b;
    return carry;
  }

  WS_DEVICE static uint32_t OnesOf(uint32_t word) {
#ifdef __CUDA_ARCH__
    return __popc(word);
#else
    return CountOnes(word);
#endif
  }

  // A GPU counts ones at a quarter of the rate of its logic, so adders leave it one word in four.
  WS_DEVICE static void Count(const BitCommand& command) {
    const Range range(command.from_bit, command.count);
    Own<uint32_t> counts;
    Team::Each([&](int thread) {
      const auto end = range.EndOf(thread);
      const uint32_t end_word = end.mask != 0 ? command.from[end.word] : 0;
      uint32_t ones = 0;
      uint32_t twos = 0;
      uint32_t fours = 0;
      WS_KEEP_LOOP
      for (int32_t first = thread; first < range.vectors(); first += kTileVectors) {
        const uint32_t* const source =
            command.from + (range.first_vector() + first) * Vector::kWords;
        Vector loaded[kPerThread] = {};
        WS_UNROLL
        for (int turn = 0; turn < kPerThread; ++turn) {
          if (first >= range.vectors() - turn * kThreads) continue;
          loaded[turn] = LoadAligned<Vector>(source, turn * kThreads);
        }
        WS_UNROLL
        for (const Vector& vector : loaded) {
          const uint32_t carry = CarryOf(ones, vector.words[0], vector.words[1]);
          fours += OnesOf(CarryOf(twos, carry, CarryOf(ones, vector.words[2], vector.words[3])));
        }
      }
      counts[thread] = OnesOf(end_word & end.mask) + OnesOf(ones) + 2 * OnesOf(twos) + 4 * fours;
    });
    Team::AddTo(command.to, counts);
  }

  // Each thread counts a short run of words, and the one whose run holds the answer looks closer.
  WS_DEVICE static void Find(const BitCommand& command) {
    constexpr int kRunWords = kPerThread * Vector::kWords;
    const int32_t begin = command.from_bit;
    const int32_t end = begin + command.count;
    auto skip = static_cast<uint32_t>(command.to_bit);
    for (int part = 1; part <= command.part; ++part) {
      const uint32_t ones = command.to[part];
      if ((skip < ones) != (part == command.part)) return;
      if (part < command.part) skip -= ones;
    }
    for (int32_t first = (begin >> 7) * Vector::kWords; first * 32 < end;
         first += kThreads * kRunWords) {
      Own<uint32_t> counts;
      Team::Each([&](int thread) {
        const int32_t word = first + thread * kRunWords;
        Vector run[kPerThread] = {};
        WS_UNROLL
        for (int turn = 0; turn < kPerThread; ++turn) {
          if ((word + turn * Vector::kWords) * 32 >= end) continue;
          run[turn] = LoadAligned<Vector>(command.from + word, turn);
        }
        counts[thread] = 0;
        WS_UNROLL
        for (int i = 0; i < kRunWords; ++i) {
          counts[thread] += OnesOf(run[i / 4].words[i % 4] & MaskOf(word + i, begin, end));
        }
      });
      Own<uint32_t> before = counts;
      const uint32_t total = Team::SumBefore(before);
      if (skip >= total) {
        skip -= total;
        continue;
      }
      Team::Each([&](int thread) {
        if (skip < before[thread] || skip - before[thread] >= counts[thread]) return;
        *command.to = Select(command, first + thread * kRunWords, skip - before[thread]) + 1;
      });
      return;
    }
  }

  // The position of the one that follows `skip` others, from `word` on. There is one.
  WS_DEVICE static uint32_t Select(const BitCommand& command, int32_t word, uint32_t skip) {
    for (;; ++word) {
      uint32_t bits =
          command.from[word] & MaskOf(word, command.from_bit, command.from_bit + command.count);
      const uint32_t ones = OnesOf(bits);
      if (skip < ones) {
        for (uint32_t later = ones - 1 - skip; later > 0; --later) bits &= bits - 1;
        return word * 32 + 31 - LowestOne(bits);
      }
      skip -= ones;
    }
  }
};

}  // namespace warpstring
