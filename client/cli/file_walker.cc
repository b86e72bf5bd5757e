#include "client/cli/file_walker.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <system_error>
#include <utility>

#include "client/cli/formats/input.h"

namespace warpstring::cli {

FileWalker::FileWalker(const std::vector<std::string>& paths, bool recursive)
    : in_working_folder_(recursive && paths.empty()) {
  if (in_working_folder_) pending_.push_back({".", true});
  for (const std::string& path : paths) {
    std::error_code ignored;  // Opening the file will report it.
    pending_.push_back(
        {path, recursive && path != "-" && std::filesystem::is_directory(path, ignored)});
  }
  std::ranges::reverse(pending_);
}

std::optional<FileWalker::File> FileWalker::Next() {
  while (!pending_.empty()) {
    const Entry entry = std::move(pending_.back());
    pending_.pop_back();
    const absl::Status status = entry.is_folder ? Enter(entry.path) : absl::OkStatus();
    if (!entry.is_folder || !status.ok()) return File{entry.path, NameOf(entry.path), status};
  }
  return std::nullopt;
}

absl::Status FileWalker::Enter(const std::string& folder) {
  const std::string prefix = folder.substr(0, folder.find_last_not_of('/') + 1) + "/";
  const auto first = std::ssize(pending_);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code unknown;  // Opening the file will report it.
    if (entry->is_symlink(unknown)) continue;
    const bool is_folder = entry->is_directory(unknown);
    if (is_folder || entry->is_regular_file(unknown) || unknown) {
      pending_.push_back({prefix + entry->path().filename().string(), is_folder});
    }
  }
  std::ranges::sort(pending_.begin() + first, pending_.end(), std::greater(), &Entry::path);
  if (!error) return absl::OkStatus();
  return absl::FailedPreconditionError(NameOf(folder) + ": " + error.message());
}

std::string FileWalker::NameOf(const std::string& path) const {
  return in_working_folder_ && path.starts_with("./") ? path.substr(2) : DisplayName(path);
}

}  // namespace warpstring::cli
