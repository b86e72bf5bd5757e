#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace warpstring::cli {

// Gives the files to read, one at a time, so that a large tree costs neither memory nor a wait.
class FileWalker {
 public:
  struct File {
    std::string path;
    std::string name;     // To show.
    absl::Status status;  // An error for a folder that cannot be listed.
  };

  // As in grep -r, `recursive` replaces each folder with the regular files below it, follows only
  // the links among `paths`, and takes no paths for the working folder. Each folder's entries come
  // in order of name.
  FileWalker(const std::vector<std::string>& paths, bool recursive);

  std::optional<File> Next();

 private:
  struct Entry {
    std::string path;
    bool is_folder = false;
  };

  absl::Status Enter(const std::string& folder);
  std::string NameOf(const std::string& path) const;

  std::vector<Entry> pending_;  // The next one is last.
  bool in_working_folder_;
};

}  // namespace warpstring::cli
