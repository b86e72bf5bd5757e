#include "server/patterns/pattern_cache.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/log/log.h"

namespace warpstring {

// Whoever takes a waiter out of its Compile answers it. Never free one under mutex_: that waits
// for a running on_cancel, which takes the lock.
struct PatternCache::Waiter {
  Done done;
  CompileQueue::Entry entry;
  std::optional<std::stop_callback<std::function<void()>>> on_cancel;
};

PatternCache::PatternCache(PatternCacheOptions options, PatternCacheObserver& observer)
    : options_(std::move(options)),
      observer_(observer),
      store_(options_.max_bytes, options_.max_idle_bytes),
      queue_(options_.max_small_cost) {
  for (int i = 0; i < options_.threads; ++i) {
    threads_.emplace_back([this, i](const std::stop_token& stop) { Work(i % 2 == 1, stop); });
  }
}

absl::StatusOr<PatternSetPtr> PatternCache::Find(const std::string& id) {
  std::unique_lock lock(mutex_);
  PatternSetPtr set = Touch(id);
  lock.unlock();
  observer_.OnLookup(set != nullptr);
  if (set != nullptr) return set;
  return MakeError(absl::StatusCode::kNotFound,
                   "this server has no pattern set with that id; send the patterns again",
                   {.reason = "UNKNOWN_SET_ID", .field = "patterns.id"});
}

void PatternCache::Get(PatternSpec spec, const std::stop_token& cancel, Done done,
                       const void* client) {
  const std::string id = SetId(spec);
  const int64_t cost = CompileCost(spec);
  std::unique_lock lock(mutex_);
  PatternSetPtr set = Touch(id);
  observer_.OnLookup(set != nullptr);
  if (set != nullptr) {
    lock.unlock();
    done(std::move(set));
    return;
  }
  const auto waiter = std::make_shared<Waiter>();
  waiter->done = std::move(done);
  const auto [compile, is_new] = compiles_.try_emplace(id);
  compile->second.waiters.push_back(waiter);
  if (is_new) compile->second.spec = std::move(spec);
  if (!compile->second.begun) {
    waiter->entry = queue_.Add(client, cost, id);
    queued_.notify_all();
  }
  lock.unlock();
  waiter->on_cancel.emplace(cancel, [this, id, self = waiter.get()] { Abandon(id, self); });
}

absl::StatusOr<PatternSetPtr> PatternCache::FindNamed(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = named_.find(name); found != named_.end()) {
    observer_.OnLookup(true);
    return found->second;
  }
  return MakeError(
      absl::StatusCode::kNotFound,
      "this server has no pattern set with that name; GetServerInfo lists those of its "
      "--patterns-dir",
      {.reason = "UNKNOWN_SET_NAME", .field = "patterns.name"});
}

absl::Status PatternCache::SetNamed(const std::string& name, PatternSpec spec) {
  const std::string id = SetId(spec);
  std::unique_lock lock(mutex_);
  absl::StatusOr<PatternSetPtr> set = NamedWithId(id);
  lock.unlock();
  if (*set == nullptr) set = CompileNow(id, std::move(spec));
  if (!set.ok()) return set.status();
  lock.lock();
  named_[name].swap(*set);
  lock.unlock();  // Before the old set is freed.
  return absl::OkStatus();
}

bool PatternCache::RemoveNamed(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto removed = named_.extract(name);
  lock.unlock();  // Before the set is freed.
  return !removed.empty();
}

std::map<std::string, PatternSetPtr> PatternCache::named() const {
  const std::scoped_lock lock(mutex_);
  return named_;
}

int64_t PatternCache::bytes() const { return store_.bytes(); }

void PatternCache::Work(bool only_small, const std::stop_token& stop) {
  while (true) {
    std::optional<CompileQueue::Work> work;
    std::unique_lock lock(mutex_);
    if (!queued_.wait(lock, stop, [&] { return work || (work = queue_.Begin(only_small)); }))
      return;
    Compile& compile = compiles_.at(work->id);
    for (const std::shared_ptr<Waiter>& waiter : compile.waiters) queue_.Remove(waiter->entry);
    compile.begun = true;
    PatternSpec spec = std::move(compile.spec);
    lock.unlock();
    Publish(*work, CompileNow(work->id, std::move(spec)));
  }
}

absl::StatusOr<PatternSetPtr> PatternCache::CompileNow(const std::string& id, PatternSpec spec) {
  const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<PatternSetPtr> set = options_.compile(id, std::move(spec));
  observer_.OnCompile(absl::FromChrono(std::chrono::steady_clock::now() - start));
  return set;
}

void PatternCache::Publish(const CompileQueue::Work& work, absl::StatusOr<PatternSetPtr> set) {
  if (set.ok()) set = store_.Add(*std::move(set), work.client);
  if (set.ok() && (*set)->memory_bytes > options_.max_idle_bytes &&
      !warned_of_size_.exchange(true)) {
    LogWarning(
        absl::StrCat("a pattern set of ", (*set)->memory_bytes,
                     " bytes is over --pattern-cache-bytes, so it is kept only while in use"));
  }
  std::vector<std::shared_ptr<Waiter>> waiters;
  {
    const std::scoped_lock lock(mutex_);
    waiters = std::move(compiles_.extract(work.id).mapped().waiters);
    queue_.End(work);
    queued_.notify_all();  // This thread has callers to answer first.
  }
  if (waiters.empty()) return;
  for (size_t i = 0; i + 1 < waiters.size(); ++i) waiters[i]->done(set);
  // The set must not still count as in use when its last caller has ended.
  waiters.back()->done(std::move(set));
}

void PatternCache::Abandon(const std::string& id, const Waiter* waiter) {
  std::shared_ptr<Waiter> leaving;
  {
    const std::scoped_lock lock(mutex_);
    const auto compile = compiles_.find(id);
    if (compile == compiles_.end()) return;
    auto& waiters = compile->second.waiters;
    const auto found = std::ranges::find(waiters, waiter, &std::shared_ptr<Waiter>::get);
    if (found == waiters.end()) return;
    leaving = std::move(*found);
    waiters.erase(found);
    if (!compile->second.begun) {
      queue_.Remove(leaving->entry);
      if (waiters.empty()) compiles_.erase(compile);
    }
  }
  leaving->done(absl::CancelledError("the call ended while its patterns were being compiled"));
}

PatternSetPtr PatternCache::Touch(const std::string& id) {
  PatternSetPtr set = store_.Use(id);
  return set != nullptr ? set : NamedWithId(id);
}

PatternSetPtr PatternCache::NamedWithId(const std::string& id) const {
  for (const auto& [name, set] : named_) {
    if (set->id == id) return set;
  }
  return nullptr;
}

}  // namespace warpstring
