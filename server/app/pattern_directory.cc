#include "server/app/pattern_directory.h"

#include <cstdint>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/error.h"
#include "server/app/pattern_file.h"
#include "server/log/log.h"
#include "server/rpc/utf8.h"

namespace warpstring {
namespace {

// The largest set, with room for escapes and labels.
constexpr int64_t kMaxFileBytes = int64_t{256} << 20;

}  // namespace

PatternDirectory::PatternDirectory(std::string path, PatternCache& cache)
    : path_(std::move(path)), cache_(cache) {}

absl::Status PatternDirectory::Load() {
  absl::StatusOr<std::set<std::string>> names = ListNames();
  if (!names.ok()) return names.status();
  for (const std::string& name : *names) WS_RETURN_IF_ERROR(WatchOf(name).Load());
  last_names_ = *std::move(names);
  LogInfo(absl::StrCat("pattern sets loaded from ", path_, ": ", last_names_.size()));
  return absl::OkStatus();
}

void PatternDirectory::Poll() {
  absl::StatusOr<std::set<std::string>> names = ListNames();
  const bool is_news = std::exchange(last_listing_, names.status()) != names.status();
  if (!names.ok()) {
    if (is_news) LogError(absl::StrCat("not reloaded: ", names.status().message()));
    return;
  }
  // A file must be missing twice, as some editors save by removing it first.
  std::erase_if(watches_, [&](const auto& entry) {
    const std::string& name = entry.first;
    if (names->contains(name) || last_names_.contains(name)) return false;
    if (cache_.RemoveNamed(name)) LogInfo(absl::StrCat("removed the pattern set ", name));
    return true;
  });
  last_names_ = *std::move(names);
  for (const std::string& name : last_names_) WatchOf(name).Poll();
}

absl::StatusOr<std::set<std::string>> PatternDirectory::ListNames() const {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().stem();
    if (entry->path().extension() == ".json" && !name.starts_with('.')) names.insert(name);
  }
  if (!error) return names;
  return absl::FailedPreconditionError(
      absl::StrCat("--patterns-dir ", path_, ": cannot list it: ", error.message()));
}

FileWatch& PatternDirectory::WatchOf(const std::string& name) {
  const std::string file = std::filesystem::path(path_) / (name + ".json");
  const auto load = [this, name](const std::vector<std::string>& texts) {
    return LoadSet(name, texts[0]);
  };
  return watches_
      .try_emplace(name, "the pattern set " + file, std::vector{file}, kMaxFileBytes, load)
      .first->second;
}

absl::Status PatternDirectory::LoadSet(const std::string& name, const std::string& text) {
  if (ValidUtf8Bytes(name) != name.size()) {
    return absl::InvalidArgumentError("the file's name is not UTF-8");
  }
  absl::StatusOr<PatternSpec> spec = ParsePatternFile(text);
  if (!spec.ok()) return spec.status();
  return WithPatternIndex(cache_.SetNamed(name, *std::move(spec)));
}

}  // namespace warpstring
