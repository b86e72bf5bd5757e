#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kernels/core/spin.h"
#include "server/patterns/compile_queue.h"
#include "server/patterns/pattern_set.h"
#include "server/patterns/set_store.h"

namespace warpstring {

// Hears what the cache does, on any thread, before the callers concerned are answered. It must not
// call the cache.
class PatternCacheObserver {
 public:
  virtual ~PatternCacheObserver() = default;

  // Once for each Find or Get, and each FindNamed that succeeds. It is a hit if the set was ready.
  virtual void OnLookup(bool /*hit*/) {}
  virtual void OnCompile(absl::Duration /*time*/) {}
};

struct PatternCacheOptions {
  int64_t max_bytes = int64_t{2} << 30;
  int64_t max_idle_bytes = int64_t{1} << 30;  // The part that no caller holds.
  // Every second one takes only small sets, so that those do not wait for large ones.
  int threads = 4;
  int64_t max_small_cost = 256 << 10;  // As CompileCost counts.
  std::function<absl::StatusOr<PatternSetPtr>(std::string, PatternSpec)> compile = CompilePatterns;
};

// Compiles sets on threads of its own, and keeps them in a SetStore, so callers must drop their
// sets before the cache ends. Named sets stay until they are replaced or removed, outside the
// store's limits, and are found by id too. Thread-safe.
class PatternCache {
 public:
  // Runs exactly once, with no lock held: inside Get or request_stop, or on a compiling thread.
  using Done = std::function<void(absl::StatusOr<PatternSetPtr>)>;

  // The observer must outlive the cache.
  PatternCache(PatternCacheOptions options, PatternCacheObserver& observer);

  // Waits for the compiles that still have a caller, and for those that have begun.
  ~PatternCache() = default;

  // NOT_FOUND, with the reason UNKNOWN_SET_ID, unless the set is in the cache now.
  absl::StatusOr<PatternSetPtr> Find(const std::string& id);

  // Never waits for a compile. Callers that want the same set share one. A caller that is
  // cancelled gets CANCELLED at once, and a compile that loses all its callers before it begins is
  // dropped. Failures are not remembered. UNAVAILABLE if the sets in use leave no room, or
  // those compiled for this client fill its share. `client` only tells clients apart.
  void Get(PatternSpec spec, const std::stop_token& cancel, Done done,
           const void* client = nullptr);

  // NOT_FOUND, with the reason UNKNOWN_SET_NAME, unless a set has that name now.
  absl::StatusOr<PatternSetPtr> FindNamed(const std::string& name);

  // Compiles on the calling thread. Until it succeeds, the name keeps its old set.
  absl::Status SetNamed(const std::string& name, PatternSpec spec);

  // Whether a set had that name.
  bool RemoveNamed(const std::string& name);

  std::map<std::string, PatternSetPtr> named() const;

  // What the sets hold, in use or idle, named ones aside.
  int64_t bytes() const;

 private:
  struct Waiter;

  struct Compile {
    PatternSpec spec;
    bool begun = false;
    std::vector<std::shared_ptr<Waiter>> waiters;
  };

  void Work(bool only_small, const std::stop_token& stop);
  absl::StatusOr<PatternSetPtr> CompileNow(const std::string& id, PatternSpec spec);
  void Publish(const CompileQueue::Work& work, absl::StatusOr<PatternSetPtr> set);
  void Abandon(const std::string& id, const Waiter* waiter);

  // These need mutex_.
  PatternSetPtr Touch(const std::string& id);
  PatternSetPtr NamedWithId(const std::string& id) const;

  const PatternCacheOptions options_;
  PatternCacheObserver& observer_;
  std::atomic<bool> warned_of_size_ = false;

  SetStore store_;

  mutable BriefMutex mutex_;
  std::map<std::string, PatternSetPtr> named_;
  std::unordered_map<std::string, Compile> compiles_;
  CompileQueue queue_;  // Has an entry for each waiter of a compile that has not begun.
  std::condition_variable_any queued_;

  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace warpstring
