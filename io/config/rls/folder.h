// The files that --rls-config names, as bytes. Nothing here waits on a pipe, and a fault of the folder is a value, so
// that a caller which looks again and again can tell whether it is still the same fault.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// What a listing shows of a folder. It changes when a file is written, added, removed or swapped for another.
struct RlsFolderStamp {
  uint64_t hash = 0;
  uint64_t file_count = 0;
  uint64_t data_inode = 0;  // of the folder that a ConfigMap's ..data leads to; 0 if there is none

  bool operator==(const RlsFolderStamp&) const = default;
};

struct RlsFile {
  std::string path;  // for messages
  std::string text;
};

struct RlsFolder {
  std::vector<RlsFile> files = {};           // by name, and at least one unless there is a fault
  std::vector<std::string> subfolders = {};  // their paths; they are not read
  std::string fault = {};                    // "PATH: cause"
  RlsFolderStamp stamp = {};

  // Equal for two readings that found the same names and bytes, or the same fault.
  [[nodiscard]] uint64_t digest() const;
};

// `path` is a folder, whose dot files are skipped, or one file.
RlsFolderStamp stamp_rls_folder(const std::string& path);

// The files as they all were at one moment: if the folder changes meanwhile, it is read again.
RlsFolder read_rls_folder(const std::string& path);

}  // namespace sluice
