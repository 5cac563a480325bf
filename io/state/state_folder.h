// The files under --state. Whatever fails here throws std::runtime_error, naming the file and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace sluice {

// The file has been replaced, but the disk may hold either the old one or the new.
struct UncertainWrite : std::runtime_error {
  using std::runtime_error::runtime_error;
};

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

  // Maps the named file, or returns null if there is none.
  [[nodiscard]] std::unique_ptr<MappedFile> open(const std::string& name) const;

  // Creates or replaces the named file. `fill` is given `byte_count` zero bytes to write the contents into. The new
  // file takes the name only once it is whole and on the disk. Until then, and if anything but UncertainWrite is
  // thrown, the old file stays.
  std::unique_ptr<MappedFile> replace(const std::string& name, uint64_t byte_count,
                                      const std::function<void(std::span<std::byte>)>& fill) const;

  // Gives a file another's name, on the disk too. Returns false if there is no such file.
  bool rename(const std::string& name, const std::string& new_name) const;  // NOLINT(modernize-use-nodiscard)
  void remove(const std::string& name) const;

  [[nodiscard]] bool has(const std::string& name) const;
  // Waits until the removals so far are on the disk.
  void flush() const;
  // The first of `stem`1, `stem`2 and so on, from `first_number`, that none of the files has been given yet.
  [[nodiscard]] std::string free_suffix(std::initializer_list<std::string> names, const std::string& stem,
                                        int first_number = 1) const;
  // Renames those of the files that exist, overwriting nothing, and returns the suffix that they now have.
  [[nodiscard]] std::string set_aside(std::initializer_list<std::string> names) const;

  // The folder's path, escaped so that it is safe to print.
  [[nodiscard]] std::string shown_path() const;

 private:
  std::filesystem::path path_;
  int fd_;
};

}  // namespace sluice
