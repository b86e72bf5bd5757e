#include "server/shm/region.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <system_error>

namespace warpstring {

absl::StatusOr<int64_t> SizeOfSealedFile(int file) {
  // The seals come first: only they make the size final, and asking for them cannot block.
  const int seals = fcntl(file, F_GET_SEALS);
  if (seals < 0) return absl::InvalidArgumentError("the descriptor is not a memfd");
  if ((seals & F_SEAL_SHRINK) == 0) {
    return absl::InvalidArgumentError("the file is not sealed against shrinking (F_SEAL_SHRINK)");
  }
  struct statfs file_system = {};
  struct stat status = {};
  if (fstatfs(file, &file_system) != 0 || fstat(file, &status) != 0) {
    return absl::InvalidArgumentError("cannot examine the file: " +
                                      std::generic_category().message(errno));
  }
  // Its owner could punch a hole in it, and the pool may have no page left to fill that.
  if (file_system.f_type == HUGETLBFS_MAGIC) {
    return absl::InvalidArgumentError("the file has reserved huge pages (MFD_HUGETLB)");
  }
  if (status.st_size <= 0) return absl::InvalidArgumentError("the file is empty");
  return status.st_size;
}

absl::StatusOr<std::unique_ptr<Region>> Region::Map(int file, int64_t size, const Pinner& pin) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) {
    if (errno == EPERM || errno == EACCES) {
      return absl::InvalidArgumentError("the file is read-only or sealed against writing");
    }
    return absl::UnavailableError("cannot map the file: " + std::generic_category().message(errno));
  }
  madvise(start, size, MADV_DONTDUMP);  // Clients' gigabytes have no place in a core file.
  std::unique_ptr<Region> region(
      new Region({static_cast<char*>(start), static_cast<size_t>(size)}));
  region->pin_ = pin(region->bytes_);
  return region;
}

Region::~Region() {
  pin_.reset();
  munmap(bytes_.data(), bytes_.size());
}

}  // namespace warpstring
