// MinHash on the device. Each shingle is hashed once. Rows are then cut into tasks of a few hundred
// hashes, and a thread takes one task for some of the signature's values, which stay in registers.

#include <vector>

#include "kernels/device/launch.cuh"
#include "kernels/device/primitives.h"
#include "kernels/hash/handover.cuh"
#include "kernels/hash/min_hash.h"
#include "kernels/hash/min_hash_stage.h"
#include "kernels/hash/shingle_units.h"
#include "kernels/hash/xxhash.cuh"

namespace warpstring {
namespace {

// Long tasks cost less for each hash, but a small batch needs short ones to spread over the GPU.
constexpr int32_t kShortTaskShingles = TileSize(128, 5);
constexpr int32_t kLongTaskShingles = TileSize(512, 19);
constexpr int32_t kBytesForLongTasks = TileSize(1 << 20, 1 << 12);
constexpr int32_t kShinglesPerThread = Vector::kWords;
// It divides the default count, and wastes little of 64, 128 or 256.
constexpr int kValuesPerThread = 13;
static_assert(kValuesPerThread <= MinHashParameters::kPadding);

// Bounds the signatures that wait to become bands, which can be far larger than the result.
constexpr int32_t kValuesPerSlab = TileSize(1 << 24, 1 << 12);
// These two keep a launch to a millisecond or two.
constexpr int32_t kSigningThreadsPerLaunch = TileSize(1 << 22, 1 << 11);
constexpr int32_t kShingleBytesPerLaunch = TileSize(1 << 30, 1 << 14);

WS_DEVICE uint32_t LeastOfThree(uint32_t first, uint32_t second, uint32_t third) {
#ifdef __CUDA_ARCH__
  return __vimin3_u32(first, second, third);  // One instruction since Hopper.
#else
  return Min(first, Min(second, third));
#endif
}

// While others lower it. A stale value is only ever too high.
WS_DEVICE uint32_t PeekAtValue(const uint32_t* target) {
#ifdef __CUDA_ARCH__
  return __ldca(target);
#else
  return *target;
#endif
}

WS_DEVICE void LowerSharedValue(uint32_t* target, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMin(target, value);
#else
  *target = Min(*target, value);
#endif
}

// What the batch has before some row.
struct SlabEdge {
  int32_t row;
  int32_t unit;
  int32_t task;
};

// Adjacent rows of live pieces, which are signed together.
struct Slab {
  SlabEdge begin;
  SlabEdge end;

  WS_HOST_DEVICE int32_t rows() const { return end.row - begin.row; }
};

struct SigningPlan {
  Shingling shingling;
  ShingleUnits units;
  int32_t* first_tasks;  // For each row. Even an empty one has a task.
  uint32_t* hashes;      // Of the shingle that starts at each unit.
  const uint32_t* a;
  const uint32_t* b;
  int32_t count;
  int32_t threads_per_task;
};

// Covers the pieces that have room in the result, which starts at starts[p] for piece p.
std::vector<Slab> CutSlabs(const DeviceBatch& batch, const std::vector<int64_t>& starts,
                           int32_t most_rows) {
  std::vector<Slab> slabs;
  for (size_t p = 0; p < batch.pieces().size(); ++p) {
    if (starts[p] == starts[p + 1]) continue;
    for (int32_t row = batch.piece_rows()[p]; row < batch.piece_rows()[p + 1];) {
      if (slabs.empty() || slabs.back().end.row != row || slabs.back().rows() == most_rows) {
        slabs.push_back({{row, 0, 0}, {row, 0, 0}});
      }
      row = Min(batch.piece_rows()[p + 1], slabs.back().begin.row + most_rows);
      slabs.back().end.row = row;
    }
  }
  return slabs;
}

// Adds the units and tasks to the rows. Waits.
std::vector<Slab> MeasureSlabs(const std::vector<Slab>& slabs, const SigningPlan& plan,
                               Workspace& workspace) {
  Slab* on_device = workspace.Upload(slabs);
  ForEachAsync(
      static_cast<int32_t>(2 * slabs.size()),
      [=] WS_KERNEL(int32_t index) {
        SlabEdge& edge = index % 2 == 0 ? on_device[index / 2].begin : on_device[index / 2].end;
        edge.unit = plan.units.firsts[edge.row];
        edge.task = plan.first_tasks[edge.row];
      },
      workspace);
  return workspace.Read(on_device, 0, std::ssize(slabs));
}

// The shingles at the first four bytes, where each character is one byte. They share their loads.
WS_DEVICE Vector HashByteShingles(const Shingling& shingling, const OverlappingBytes& bytes) {
  Murmur3State<uint32_t> states[kShinglesPerThread];
  WS_UNROLL
  for (int i = 0; i < kShinglesPerThread; ++i) states[i].hash = shingling.seed;
  uint64_t pair = uint64_t{bytes.Read32(4)} << 32 | bytes.Read32(0);
  for (int32_t at = 4; at <= shingling.size; at += 4) {
    WS_UNROLL
    for (int i = 0; i < kShinglesPerThread; ++i)
      states[i].Add(static_cast<uint32_t>(pair >> (8 * i)));
    pair = uint64_t{bytes.Read32(at + 4)} << 32 | pair >> 32;
  }
  const uint32_t rest_mask = (1U << (8 * (shingling.size & 3))) - 1;
  Vector hashes;
  WS_UNROLL
  for (int i = 0; i < kShinglesPerThread; ++i) {
    states[i].AddRest(static_cast<uint32_t>(pair >> (8 * i)) & rest_mask);
    states[i].Finish(shingling.size);
    hashes.words[i] = Max(states[i].hash, 1U);
  }
  return hashes;
}

// `batch_bytes` bounds the bytes of the slab's units.
void HashShinglesAsync(const SigningPlan& plan, const Slab& slab, int32_t batch_bytes,
                       const Handover& handover, Workspace& workspace) {
  const Shingling shingling = plan.shingling;
  const ShingleUnits units = plan.units;
  uint32_t* hashes = plan.hashes;
  // Hashing the shingles that cross rows too, which nothing reads, is cheaper than finding rows.
  const int32_t end = slab.end.unit - shingling.size + 1;
  // One shingle of words may already take a thread a millisecond.
  const int32_t per_thread = shingling.words ? 1 : kShinglesPerThread;
  const int32_t first = slab.begin.unit / per_thread * per_thread;
  const int32_t threads = DivideUp(Max(end - first, 0), per_thread);
  // Words may be long in one part of a batch only, so the launches take every n-th of them. A byte
  // is in `size` adjacent shingles, which gives each launch the same share of it.
  const int64_t work = shingling.words ? int64_t{batch_bytes} * shingling.size
                                       : int64_t{threads} * per_thread * Max(shingling.size, 16);
  const auto launches =
      static_cast<int32_t>(Min<int64_t>(DivideUp<int64_t>(work, kShingleBytesPerLaunch), threads));
  for (int32_t launch = 0; launch < launches; ++launch) {
    const int32_t share = DivideUp(threads, launches);
    const int32_t start = shingling.words ? launch : launch * share;
    const int32_t stride = shingling.words ? launches : 1;
    ForEachAsync(
        Min(share, DivideUp(Max(threads - start, 0), stride)),
        [=] WS_KERNEL(int32_t thread) {
          const int32_t begin = first + (start + thread * stride) * per_thread;
          const int32_t covered = shingling.size + per_thread - 1;
          if (begin + per_thread <= end && !shingling.words) {
            const OverlappingBytes bytes = units.Bytes(begin, begin + covered);
            if (bytes.size == covered)
              return StoreAligned(hashes + begin, 0, HashByteShingles(shingling, bytes));
          }
          for (int32_t unit = Max(begin, slab.begin.unit); unit < Min(begin + per_thread, end);
               ++unit) {
            const OverlappingBytes bytes = units.Bytes(unit, unit + shingling.size);
            if (bytes.size <= kMaxDeviceHashRowBytes) {
              hashes[unit] = shingling.HashOf(bytes);
              continue;
            }
            const int32_t row = LastNotAbove(units.firsts, slab.begin.row, slab.end.row - 1, unit);
            if (unit + shingling.size <= units.firsts[row + 1]) handover.Ask(row);
          }
        },
        workspace);
  }
  ForEachAsync(
      slab.rows(),
      [=] WS_KERNEL(int32_t index) {
        const int32_t row = slab.begin.row + index;
        if (units.CountIn(row) == 0 || units.CountIn(row) >= shingling.size) return;
        const OverlappingBytes bytes = units.Bytes(units.firsts[row], units.firsts[row + 1]);
        if (bytes.size > kMaxDeviceHashRowBytes) return handover.Ask(row);
        hashes[units.firsts[row]] = shingling.HashOf(bytes);
      },
      workspace);
}

// The threads of a task take its values in turn, so that they write neighbouring words.
WS_DEVICE void SignTask(const SigningPlan& plan, const Slab& slab, int32_t task, int32_t thread,
                        uint32_t* signatures) {
  constexpr int kAtOnce = 8;
  const int32_t row =
      LastNotAbove(plan.first_tasks, Max(slab.begin.row, slab.end.row - (slab.end.task - task)),
                   Min(slab.end.row - 1, slab.begin.row + (task - slab.begin.task)), task);
  const int32_t shingles = plan.shingling.CountIn(plan.units.CountIn(row));
  // Equal shares keep the tasks of a warp in step. The last may get none.
  const int32_t tasks = plan.first_tasks[row + 1] - plan.first_tasks[row];
  const int32_t share = tasks == 1 ? shingles : DivideUp(shingles, tasks * kAtOnce) * kAtOnce;
  const int32_t before = Min((task - plan.first_tasks[row]) * share, shingles);
  const uint32_t* hashes = plan.hashes + plan.units.firsts[row] + before;
  uint32_t a[kValuesPerThread];
  uint32_t b[kValuesPerThread];
  uint32_t least[kValuesPerThread];
  WS_UNROLL
  for (int i = 0; i < kValuesPerThread; ++i) {
    a[i] = plan.a[thread + i * plan.threads_per_task];
    b[i] = plan.b[thread + i * plan.threads_per_task];
    least[i] = shingles == 0 ? 0 : ~0U;
  }
  const auto lower = [&](uint32_t first, uint32_t second) {
    WS_UNROLL
    for (int i = 0; i < kValuesPerThread; ++i) {
      least[i] = LeastOfThree(least[i], a[i] * first + b[i], a[i] * second + b[i]);
    }
  };
  int32_t left = Min(shingles - before, share);
  for (; left >= kAtOnce; left -= kAtOnce, hashes += kAtOnce) {
    WS_UNROLL
    for (int i = 0; i < kAtOnce; i += 2) lower(hashes[i], hashes[i + 1]);
  }
  for (; left > 0; left -= 2, hashes += 2) lower(hashes[0], hashes[left > 1 ? 1 : 0]);

  uint32_t* signature = signatures + (row - slab.begin.row) * plan.count;
  const auto index_of = [&](int i) { return thread + i * plan.threads_per_task; };
  // Looking first keeps a long row's tasks from queueing, and all looks are under way at once.
  uint32_t known[kValuesPerThread];
  WS_UNROLL
  for (int i = 0; i < kValuesPerThread; ++i) {
    known[i] = tasks > 1 && index_of(i) < plan.count ? PeekAtValue(signature + index_of(i)) : 0;
  }
  WS_UNROLL
  for (int i = 0; i < kValuesPerThread; ++i) {
    if (least[i] < known[i]) LowerSharedValue(signature + index_of(i), least[i]);
    if (tasks == 1 && index_of(i) < plan.count) signature[index_of(i)] = least[i];
  }
}

void SignSlabAsync(const SigningPlan& plan, const Slab& slab, uint32_t* signatures,
                   Workspace& workspace) {
  if (slab.end.task - slab.begin.task > slab.rows()) {
    ForEachAsync(
        slab.rows() * plan.count,
        [=] WS_KERNEL(int32_t index) {
          const int32_t row = slab.begin.row + index / plan.count;
          if (plan.first_tasks[row + 1] - plan.first_tasks[row] > 1) signatures[index] = ~0U;
        },
        workspace);
  }
  const int32_t threads = plan.threads_per_task;
  const int32_t per_launch = kSigningThreadsPerLaunch / threads;
  for (int32_t first = slab.begin.task; first < slab.end.task; first += per_launch) {
    ForEachAsync(
        Min(per_launch, slab.end.task - first) * threads,
        [=] WS_KERNEL(int32_t index) {
          SignTask(plan, slab, first + index / threads, index % threads, signatures);
        },
        workspace);
  }
}

// The usual, short bands get a kernel without the registers and stack that long ones need.
template <bool kLong>
void HashBandsAsync(const MinHashParameters& parameters, const uint32_t* signatures, int32_t rows,
                    uint64_t* hashes, Workspace& workspace) {
  const int32_t bands = parameters.bands();
  const auto size = static_cast<int32_t>(parameters.band_size * sizeof(uint32_t));
  const Xxh3Secret secret = MakeXxh3Secrets(0).standard;
  ForEachAsync(
      rows * bands,
      [=] WS_KERNEL(int32_t index) {
        const DeviceBytes bytes = {reinterpret_cast<const uint8_t*>(signatures), index * size,
                                   size};
        const int32_t band = index % bands;
        hashes[index] = kLong ? xxhash::Xxh3Long(bytes, xxhash::SeededSecret(secret, band))
                              : xxhash::Xxh3Short(bytes, secret, band);
      },
      workspace);
}

}  // namespace

void MinHashStage::RunCuda(DeviceBatch& batch) const {
  limit_.Enforce(batch);
  Workspace& workspace = batch.workspace();
  const DeviceRows rows = batch.rows();
  const int32_t count = parameters_.count;
  const int64_t row_bytes = parameters_.bytes_per_row();
  std::vector<int64_t> starts = {0};
  for (Piece* piece : batch.pieces()) {
    const int64_t bytes = piece->outcome.row_count * row_bytes;
    starts.push_back(starts.back() + (piece->Charge(bytes) ? bytes : 0));
  }
  const Handover handover(batch,
                          parameters_.shingling.words && rows.bytes > kMaxDeviceHashRowBytes);

  const SigningPlan plan = {.shingling = parameters_.shingling,
                            .units = FindShingleUnitsAsync(batch, parameters_.shingling.words),
                            .first_tasks = workspace.Allocate<int32_t>(rows.count + 1),
                            .hashes = workspace.Allocate<uint32_t>(rows.bytes),
                            .a = workspace.Upload(parameters_.a),
                            .b = workspace.Upload(parameters_.b),
                            .count = count,
                            .threads_per_task = DivideUp(count, kValuesPerThread)};
  const int32_t per_task = rows.bytes < kBytesForLongTasks ? kShortTaskShingles : kLongTaskShingles;
  ForEachAsync(
      rows.count,
      [=] WS_KERNEL(int32_t row) {
        const int32_t shingles = plan.shingling.CountIn(plan.units.CountIn(row));
        plan.first_tasks[row] = Max(DivideUp(shingles, per_task), 1);
      },
      workspace);
  PrefixSumAsync(plan.first_tasks, rows.count, workspace);
  const std::vector<Slab> slabs =
      MeasureSlabs(CutSlabs(batch, starts, Max(kValuesPerSlab / count, 1)), plan, workspace);

  int32_t most_rows = 0;
  for (const Slab& slab : slabs) most_rows = Max(most_rows, slab.rows());
  const bool banded = parameters_.band_size > 0;
  uint32_t* unbanded = banded ? workspace.Allocate<uint32_t>(most_rows * count) : nullptr;
  auto* const result = workspace.Allocate<char>(starts.back());
  if (!workspace.ok()) return;
  const bool long_bands = parameters_.band_size * int{sizeof(uint32_t)} > xxhash::kMaxShortBytes;
  const auto hash_bands = long_bands ? &HashBandsAsync<true> : &HashBandsAsync<false>;
  char* next = result;
  for (const Slab& slab : slabs) {
    HashShinglesAsync(plan, slab, rows.bytes, handover, workspace);
    SignSlabAsync(plan, slab, banded ? unbanded : reinterpret_cast<uint32_t*>(next), workspace);
    if (banded) {
      hash_bands(parameters_, unbanded, slab.rows(), reinterpret_cast<uint64_t*>(next), workspace);
    }
    next += slab.rows() * row_bytes;
  }
  batch.BeginDownload();
  batch.DownloadRangesAsync(result, starts, kMinHashValues);
  handover.Finish(batch);
}

}  // namespace warpstring
