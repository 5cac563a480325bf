// The files under --state. Whatever fails here throws std::runtime_error, naming the file and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace sluice {

// A whole file, mapped for writing, with all its blocks allocated and all its pages present. It may be empty.
class MappedFile {
 public:
  MappedFile(int fd, uint64_t byte_count, const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  // Waits until the first `byte_count` bytes are on the disk.
  void flush(size_t byte_count) const;

 private:
  std::filesystem::path path_;
  std::span<std::byte> bytes_;
};

// Creates the folder if need be, and holds its lock. Its files are private to their owner.
class StateFolder {
 public:
  explicit StateFolder(const std::string& path);
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;
  ~StateFolder();

  // Null if there is no such file.
  [[nodiscard]] std::unique_ptr<MappedFile> open(const std::string& name) const;

  // `fill` gets `byte_count` zeroes. The new file takes the name only once it is whole and on the disk; until then,
  // and if anything throws, the old one stays.
  std::unique_ptr<MappedFile> replace(const std::string& name, uint64_t byte_count,
                                      const std::function<void(std::span<std::byte>)>& fill) const;

  // Renames those of the files that exist, overwriting nothing, and returns the suffix that they now have.
  [[nodiscard]] std::string set_aside(std::initializer_list<std::string> names) const;

  // Safe to print.
  [[nodiscard]] std::string shown_path() const;

 private:
  std::filesystem::path path_;
  int fd_;
};

}  // namespace sluice
