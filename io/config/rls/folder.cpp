#include "io/config/rls/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>

#include "io/base/descriptor.h"
#include "io/base/text.h"
#include "io/config/rls/limits.h"
#include "tables/hash.h"

namespace sluice {
namespace {

constexpr int kMostReadings = 100;
constexpr uint64_t kMaxFolderBytes = kMaxRlsFolderMib << 20;
constexpr const char* kDataLink = "..data";

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};
using OpenFolder = std::unique_ptr<DIR, CloseFolder>;

[[noreturn]] void fail(const std::string& path, std::string_view cause) {
  throw std::runtime_error(fmt::format("{}: {}", path, cause));
}

[[noreturn]] void fail_as_too_large(const std::string& path) {
  fail(path, fmt::format("with this file the rules are larger than {} MiB; if it holds none, move it out of the folder",
                         kMaxRlsFolderMib));
}

// If it fails, errno says why. A link that is swapped while the kernel follows it can lead to a folder that has just
// been deleted, so one failure does not show that there is no folder.
OpenFolder open_folder(const std::string& path) {
  constexpr int kMostTries = 5;
  OpenFolder folder;
  for (int tries = 0; !folder && tries < kMostTries; ++tries) folder.reset(opendir(path.c_str()));
  return folder;
}

// 0 if it is not open.
uint64_t inode_of(const OpenFolder& folder) {
  struct stat status {};
  return folder && fstat(dirfd(folder.get()), &status) == 0 ? status.st_ino : 0;
}

bool is_link_into_data(int folder, const std::string& name) {
  std::array<char, NAME_MAX + 16> target;
  const ssize_t size = readlinkat(folder, name.c_str(), target.data(), target.size());
  return size > 0 && std::string_view(target.data(), size) == fmt::format("{}/{}", kDataLink, name);
}

// Keeps the folders open, so that its files are found in them even after a link has been swapped.
class Listing {
 public:
  explicit Listing(std::string path) : path_(std::move(path)) {
    try {
      list();
    } catch (const std::runtime_error& error) {
      fault_ = error.what();
    }
  }

  [[nodiscard]] RlsFolderStamp stamp() const {
    RlsFolderStamp stamp{hash_bytes(fault_, inode_of(folder_)), entries_.size(), inode_of(data_)};
    for (const auto& [name, entry] : entries_) {
      const struct stat& status = entry.status;
      stamp.hash = hash_bytes(name, stamp.hash);
      if (S_ISDIR(status.st_mode)) continue;
      stamp.hash = hash_bytes(
          fmt::format("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                      status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec),
          stamp.hash);
    }
    return stamp;
  }

  [[nodiscard]] RlsFolder read() const {
    if (!fault_.empty()) return {.fault = fault_, .stamp = stamp()};
    RlsFolder folder{.stamp = stamp()};
    try {
      for (const auto& [name, entry] : entries_) {
        if (S_ISDIR(entry.status.st_mode)) {
          folder.subfolders.push_back(path_of(name));
        } else {
          folder.files.push_back({path_of(name), text_of(name, entry)});
        }
      }
      if (folder.files.empty()) fail_as_empty(folder.subfolders);
    } catch (const std::runtime_error& error) {
      return {.fault = error.what(), .stamp = folder.stamp};
    }
    return folder;
  }

 private:
  struct Entry {
    int folder;
    struct stat status;
  };

  void list() {
    folder_ = open_folder(path_);
    if (!folder_ && errno == ENOTDIR) return add(AT_FDCWD, path_);
    if (!folder_) fail(path_, fmt::format("{}; --rls-config takes a folder of YAML files", std::strerror(errno)));
    // Kubernetes swaps ..data first, and mends the links beside it later. So only ..data always holds a whole set.
    data_ = open_folder(path_of(kDataLink));
    if (data_) add_all(data_.get());
    add_all(folder_.get());
  }

  void add_all(DIR* folder) {
    while (true) {
      errno = 0;
      const dirent* const entry = readdir(folder);
      if (entry == nullptr && errno != 0) fail(path_, std::strerror(errno));
      if (entry == nullptr) return;
      const std::string name = entry->d_name;
      if (!name.starts_with('.') && !(data_ && is_link_into_data(dirfd(folder), name))) add(dirfd(folder), name);
    }
  }

  void add(int folder, const std::string& name) {
    if (entries_.size() == kMaxRlsFiles) {
      fail(path_, fmt::format("it has more than {} files; is it the folder of the rules?", with_commas(kMaxRlsFiles)));
    }
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, 0) != 0) {
      fail(path_of(name),
           errno == ENOENT ? "it is a link that leads nowhere; mend or remove it" : std::strerror(errno));
    }
    if (S_ISREG(status.st_mode)) {
      total_bytes_ += status.st_size;
      if (total_bytes_ > kMaxFolderBytes) fail_as_too_large(path_of(name));
    } else if (!S_ISDIR(status.st_mode)) {
      fail(path_of(name), "it is a pipe, a socket or a device; the rules must be in ordinary files");
    }
    entries_[name] = {folder, status};
  }

  // A file that has grown since the listing is cut short, and the next listing shows that it changed.
  [[nodiscard]] std::string text_of(const std::string& name, const Entry& entry) const {
    const int number = openat(entry.folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (number < 0) fail(path_of(name), std::strerror(errno));
    const Descriptor file(number, "openat");
    std::string text(entry.status.st_size, '\0');
    for (size_t size = 0; size < text.size();) {
      const ssize_t count = ::read(file.get(), text.data() + size, text.size() - size);
      if (count < 0) fail(path_of(name), std::strerror(errno));
      if (count == 0) text.resize(size);
      size += count;
    }
    return text;
  }

  [[noreturn]] void fail_as_empty(const std::vector<std::string>& subfolders) const {
    if (subfolders.empty()) fail(path_, "it has no files, dot files aside; put a YAML file in it for each domain");
    fail(path_, "it has no files, and subfolders are not read; give the one that has them, such as " + subfolders[0]);
  }

  [[nodiscard]] std::string path_of(const std::string& name) const {
    return folder_ ? path_ + (path_.ends_with('/') ? "" : "/") + name : name;
  }

  std::string path_;
  OpenFolder folder_;  // null if the path is one file
  OpenFolder data_;
  uint64_t total_bytes_ = 0;
  std::map<std::string, Entry> entries_;
  std::string fault_;
};

}  // namespace

uint64_t RlsFolder::digest() const {
  uint64_t hash = hash_bytes(fault, 1);
  for (const RlsFile& file : files) hash = hash_bytes(file.text, hash_bytes(file.path, hash));
  for (const std::string& path : subfolders) hash = hash_bytes(path, hash);
  return hash;
}

RlsFolderStamp stamp_rls_folder(const std::string& path) { return Listing(path).stamp(); }

RlsFolder read_rls_folder(const std::string& path) {
  for (int reading = 0; reading < kMostReadings; ++reading) {
    // This stays open during the second listing, or a newer folder could be given its inode and pass for it.
    const Listing listing(path);
    RlsFolder folder = listing.read();
    if (folder.stamp == stamp_rls_folder(path)) return folder;
  }
  return {.fault = path + ": it kept changing while it was read; try again when its writer has finished"};
}

}  // namespace sluice
