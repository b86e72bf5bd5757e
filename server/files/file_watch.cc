#include "server/files/file_watch.h"

#include <sys/stat.h>

#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "server/files/read_file.h"
#include "server/log/log.h"

namespace warpstring {
namespace {

size_t HashOf(const absl::StatusOr<std::vector<std::string>>& contents) {
  return contents.ok() ? absl::HashOf(*contents) : absl::HashOf(contents.status().message());
}

}  // namespace

FileWatch::FileWatch(std::string subject, std::vector<std::string> paths, int64_t max_bytes,
                     Loader load)
    : subject_(std::move(subject)),
      paths_(std::move(paths)),
      max_bytes_(max_bytes),
      load_(std::move(load)) {}

// It leaves read_stamp_ empty: a write in the same clock tick as this read would keep the stamp.
absl::Status FileWatch::Load() {
  const auto contents = Read();
  last_outcome_ = HashOf(contents);
  return Explain(contents.ok() ? load_(*contents) : contents.status());
}

void FileWatch::Poll() {
  const std::string stamp = Stamp();
  if (std::exchange(seen_stamp_, stamp) != stamp || read_stamp_ == stamp) return;
  const auto contents = Read();
  if (Stamp() != stamp) return;
  read_stamp_ = contents.ok() ? std::optional(stamp) : std::nullopt;
  if (const size_t outcome = HashOf(contents); std::exchange(last_outcome_, outcome) == outcome) {
    return;
  }
  if (const absl::Status status = contents.ok() ? load_(*contents) : contents.status();
      status.ok()) {
    LogInfo(absl::StrCat("reloaded ", subject_));
  } else {
    LogError(absl::StrCat("not reloaded: ", Explain(status).message()));
  }
}

std::string FileWatch::Stamp() const {
  std::string stamp;
  for (const std::string& path : paths_) {
    if (struct stat info{}; stat(path.c_str(), &info) == 0) {
      absl::StrAppend(&stamp, info.st_dev, " ", info.st_ino, " ", info.st_size, " ",
                      info.st_ctim.tv_sec, " ", info.st_ctim.tv_nsec);
    }
    stamp += ';';
  }
  return stamp;
}

absl::StatusOr<std::vector<std::string>> FileWatch::Read() const {
  std::vector<std::string> contents;
  for (const std::string& path : paths_) {
    absl::StatusOr<std::string> content = ReadFile(path, max_bytes_);
    if (!content.ok()) return content.status();
    contents.push_back(*std::move(content));
  }
  return contents;
}

absl::Status FileWatch::Explain(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(subject_, ": ", status.message())};
}

}  // namespace warpstring
