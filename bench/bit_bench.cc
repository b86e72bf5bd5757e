// Applies the same moves and counts to buffers on a server and to local bit vectors, checks that
// all counts and the final bits agree, and prints both rates as JSON.
//
//   bit-bench ADDRESS CONNECTIONS STREAMS BUFFER_BYTES OPS_A_MESSAGE MESSAGES_A_STREAM

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/bit_loops.h"
#include "bench/workload.h"
#include "warpstring/bit_buffer.h"

namespace warpstring::bench {
namespace {

constexpr int kDistinctMessages = 8;  // Of each stream, which repeats them.
constexpr int kMessagesInFlight = 3;

[[noreturn]] void Fail(const std::string& message) {
  std::cerr << "bit-bench: " << message << "\n";
  std::_Exit(1);
}

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return *std::move(result);
}

const BitLoops& BestBitLoops() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vpopcntdq")) {
    return kAvx512BitLoops;
  }
  if (__builtin_cpu_supports("avx2")) return kAvx2BitLoops;
#endif
  return kBaselineBitLoops;
}

// One buffer, on both sides.
class BitWorkload {
 public:
  BitWorkload(const Client& client, uint64_t seed, int64_t bytes, int ops)
      : bytes_(bytes), lines_(bytes / sizeof(Line) + 3) {
    std::mt19937_64 random(seed);
    std::generate_n(words(), bytes / 8, std::ref(random));
    remote_ = ValueOf(BitBuffer::Open(client, LocalBytes()));
    const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
    for (int message = 0; message < kDistinctMessages; ++message) {
      for (int index = 0; index < ops; ++index) {
        const auto [first, last] = std::minmax({below(bytes * 8), below(bytes * 8)});
        Op op = {.start = first, .count = last - first + 1, .moves = index % 2 == 0};
        if (op.moves) {
          op.delta = below(bytes * 8 - op.count + 1) - first;
          messages_[message].Move(op.start, op.count, op.delta);
        } else {
          messages_[message].CountOnes(op.start, op.count);
        }
        ops_[message].push_back(op);
      }
    }
  }

  void RunRemote(int messages) {
    for (int sent = 0, received = 0; received < messages; ++received) {
      for (; sent < std::min(messages, received + kMessagesInFlight); ++sent) {
        const absl::Status status = remote_->Send(messages_[sent % kDistinctMessages]);
        if (!status.ok()) Fail(status.ToString());
      }
      const BitResults reply = ValueOf(remote_->Receive());
      for (int op = 0; op < reply.size(); ++op) Note(remote_digest_, reply.value(op));
      executions_.push_back(reply.execution());
    }
  }

  void RunLocal(int messages) {
    const BitLoops& loops = BestBitLoops();
    uint64_t digest = local_digest_;
    for (int message = 0; message < messages; ++message) {
      for (const Op& op : ops_[message % kDistinctMessages]) {
        if (op.moves) loops.move(words(), op.start, op.count, op.delta);
        Note(digest, op.moves ? 0 : loops.count_ones(words(), op.start, op.count));
      }
    }
    local_digest_ = digest;
  }

  void Compare() {
    if (remote_digest_ != local_digest_) Fail("the counts differ");
    if (ValueOf(remote_->Apply(BitOps().Read(0, bytes_ * 8))).data(0) != LocalBytes()) {
      Fail("the final bits differ");
    }
  }

  const std::vector<v1::Execution>& executions() const { return executions_; }

 private:
  struct Op {
    int64_t start;
    int64_t count;
    int64_t delta = 0;
    bool moves;
  };

  struct alignas(64) Line {
    uint64_t words[8];
  };

  static void Note(uint64_t& digest, int64_t value) { digest = digest * 1'000'003 + value; }

  uint64_t* words() { return reinterpret_cast<uint64_t*>(lines_.data() + 1); }

  std::string LocalBytes() {
    std::string bytes(bytes_, '\0');
    for (int64_t word = 0; word < bytes_ / 8; ++word) {
      const uint64_t swapped = __builtin_bswap64(words()[word]);
      std::memcpy(&bytes[word * 8], &swapped, 8);
    }
    return bytes;
  }

  int64_t bytes_;
  std::vector<Line> lines_;
  std::optional<BitBuffer> remote_;
  std::vector<Op> ops_[kDistinctMessages];
  BitOps messages_[kDistinctMessages];
  uint64_t remote_digest_ = 0;
  uint64_t local_digest_ = 0;
  std::vector<v1::Execution> executions_;
};

void MeasureBits(const ClientOptions& options, unsigned streams, int64_t bytes, int ops,
                 int messages) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) Fail("cannot count the cores");
  const unsigned cores = std::min<unsigned>(CPU_COUNT(&allowed), streams);
  const Client client = ValueOf(Client::Create(options));
  std::vector<std::optional<BitWorkload>> loads(streams);
  const auto time = [&](unsigned threads, const auto& work) {
    return TimeInParallel(threads, streams, [&](unsigned, size_t index) { work(*loads[index]); });
  };
  TimeInParallel(cores, streams,
                 [&](unsigned, size_t index) { loads[index].emplace(client, index, bytes, ops); });

  const int warm_up = messages / 10 + 1;
  time(streams, [&](BitWorkload& load) { load.RunRemote(warm_up); });
  const double remote = time(streams, [&](BitWorkload& load) { load.RunRemote(messages); });
  // A core keeps to one vector until all its messages are done, which suits its cache best.
  time(cores, [&](BitWorkload& load) { load.RunLocal(warm_up); });
  const double local = time(cores, [&](BitWorkload& load) { load.RunLocal(messages); });
  time(cores, [](BitWorkload& load) { load.Compare(); });

  double on_gpu = 0;
  double batch_requests = 0;
  double queue_micros = 0;
  double run_micros = 0;
  for (const std::optional<BitWorkload>& load : loads) {
    for (const v1::Execution& execution : load->executions()) {
      on_gpu += execution.backend() == v1::BACKEND_CUDA ? 1 : 0;
      batch_requests += execution.batch_requests();
      queue_micros += static_cast<double>(execution.queue_micros());
      run_micros += static_cast<double>(execution.run_micros());
    }
  }
  const double millions = 1e-6 * streams * messages * ops;
  const double replies = 1.0 * streams * (warm_up + messages);
  std::cout << R"({"rate": )" << millions / remote << R"(, "peer_rate": )" << millions / local
            << R"(, "share_on_gpu": )" << on_gpu / replies << R"(, "batch_requests": )"
            << batch_requests / replies << R"(, "queue_micros": )" << queue_micros / replies
            << R"(, "run_micros": )" << run_micros / replies << "}\n";
}

}  // namespace
}  // namespace warpstring::bench

int main(int argc, char** argv) {
  if (argc != 7) {
    std::cout << "usage: bit-bench ADDRESS CONNECTIONS STREAMS BUFFER_BYTES OPS MESSAGES\n";
    return argc == 2 && std::string_view(argv[1]) == "--help" ? 0 : 2;
  }
  warpstring::bench::MeasureBits({.address = argv[1], .connections = std::stoi(argv[2])},
                                 std::stoi(argv[3]), std::stoll(argv[4]) / 8 * 8,
                                 std::stoi(argv[5]), std::stoi(argv[6]));
}
