#include "client/cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace warpstring::cli {
namespace {

constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kPrivateFileMode = 0600;
constexpr mode_t kPermissionBits = 0777;
constexpr int kMostLinks = 40;

std::atomic<const char*> unfinished_output = nullptr;

void RemoveUnfinishedOutput(int signal_number) {
  if (const char* name = unfinished_output.load()) unlink(name);
  raise(signal_number);
}

void RemoveOnSignals(const char* name) {
  unfinished_output = name;
  for (const int signal_number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ}) {
    struct sigaction action = {};
    sigaction(signal_number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = RemoveUnfinishedOutput;
    action.sa_flags = SA_RESETHAND;
    sigaction(signal_number, &action, nullptr);
  }
}

// The file that a link stands for need not exist yet.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  std::error_code error;
  for (int links = 0; links < kMostLinks && std::filesystem::is_symlink(path, error); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

std::string FolderOf(const std::string& path) {
  return std::filesystem::path(path).parent_path() / ".";
}

std::string NameOfDescriptor(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

bool IsStandardOutput(const struct stat& file) {
  struct stat standard = {};
  return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file.st_dev &&
         standard.st_ino == file.st_ino;
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError("--output needs a file's name");
  std::unique_ptr<OutputFile> file(new OutputFile(path));
  if (absl::Status status = file->Open(path); !status.ok()) return status;
  return file;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  unfinished_output = nullptr;
}

absl::Status OutputFile::Open(const std::string& path) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) return SystemError(subject_);
  if (exists && (!S_ISREG(old.st_mode) || IsStandardOutput(old))) {
    file_ = Descriptor(IsStandardOutput(old) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    return fd() < 0 ? SystemError(subject_) : absl::OkStatus();
  }

  target_ = FollowLinks(path);
  const mode_t mode = exists ? kPrivateFileMode : kNewFileMode;
  // A file with no name leaves nothing behind even after SIGKILL, but not every system has them.
  file_ = Descriptor(open(FolderOf(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (fd() < 0 || access(NameOfDescriptor(fd()).c_str(), F_OK) != 0) {
    file_ = Descriptor(open(ChooseTemporaryName(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (fd() < 0) return SystemError(subject_);
  }
  if (exists) {
    // What the old group was allowed is not for another one.
    const bool has_group = fchown(fd(), old.st_uid, old.st_gid) == 0 ||
                           fchown(fd(), static_cast<uid_t>(-1), old.st_gid) == 0;
    fchmod(fd(), old.st_mode & (has_group ? kPermissionBits : S_IRWXU | S_IRWXO));
  }
  return absl::OkStatus();
}

const char* OutputFile::ChooseTemporaryName() {
  std::random_device random;
  temporary_ =
      absl::StrCat(FolderOf(target_), "/.warpstring-", absl::Hex(random()), absl::Hex(random()));
  RemoveOnSignals(temporary_.c_str());
  return temporary_.c_str();
}

absl::Status OutputFile::Commit() {
  if (target_.empty()) return absl::OkStatus();
  if (fsync(fd()) != 0) return SystemError(subject_);
  // A link cannot replace a file, so it takes a rename as well.
  if (temporary_.empty() && linkat(AT_FDCWD, NameOfDescriptor(fd()).c_str(), AT_FDCWD,
                                   ChooseTemporaryName(), AT_SYMLINK_FOLLOW) != 0) {
    return SystemError(subject_);
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) return SystemError(subject_);
  unfinished_output = nullptr;
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace warpstring::cli
