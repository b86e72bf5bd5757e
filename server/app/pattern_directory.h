#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "server/files/file_watch.h"
#include "server/patterns/pattern_cache.h"

namespace warpstring {

// Keeps the cache's named sets equal to the NAME.json files of a folder, hidden ones aside. It
// compiles on the calling thread, and is for one thread at a time.
class PatternDirectory {
 public:
  // The cache must outlive this.
  PatternDirectory(std::string path, PatternCache& cache);

  // The first reading. It fails, naming the file and the cause, unless every file is good.
  absl::Status Load();

  // Picks up what has changed and stayed so since the last call. A broken file, or a folder that
  // cannot be listed, is logged once and leaves the old sets serving.
  void Poll();

 private:
  absl::StatusOr<std::set<std::string>> ListNames() const;
  FileWatch& WatchOf(const std::string& name);
  absl::Status LoadSet(const std::string& name, const std::string& text);

  const std::string path_;
  PatternCache& cache_;
  std::map<std::string, FileWatch> watches_;
  std::set<std::string> last_names_;
  absl::Status last_listing_;
};

}  // namespace warpstring
