// The files under --state or --live-state. Whatever fails here throws std::runtime_error, naming the file and the
// cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "io/base/descriptor.h"

namespace sluice {

// The file has been replaced, but the disk may hold either the old one or the new.
struct UncertainWrite : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A whole file, mapped for writing, with all its blocks allocated and all its pages present. It may be empty.
class MappedFile {
 public:
  MappedFile(int fd, uint64_t byte_count, const std::filesystem::path& path, std::string_view flag);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  // Waits until the first `byte_count` bytes are on the disk.
  void flush(size_t byte_count) const;

 private:
  std::filesystem::path path_;
  std::string_view flag_;
  std::span<std::byte> bytes_;
};

// A file that is reached by system calls. A thread that waits for the disk in one of those holds up no other, whereas
// in a page fault it can hold the lock on the whole process's memory map.
class PlainFile {
 public:
  PlainFile(Descriptor file, std::filesystem::path path, std::string_view flag)
      : file_(std::move(file)), path_(std::move(path)), flag_(flag) {}

  [[nodiscard]] uint64_t size() const;
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::vector<std::byte> read_all() const;
  void write(uint64_t offset, std::span<const std::byte> bytes) const;
  // Waits until all that was written is on the disk.
  void flush() const;

 private:
  Descriptor file_;
  std::filesystem::path path_;
  std::string_view flag_;
};

// Creates the folder if need be, and holds its lock. Its files are private to their owner.
class StateFolder {
 public:
  // `flag` is the one that named the folder, as a literal.
  explicit StateFolder(const std::string& path, std::string_view flag = "--state");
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

  [[nodiscard]] std::optional<PlainFile> open_plain(const std::string& name) const;
  // A file of that many zero bytes, all allocated, in the place of any that has the name.
  [[nodiscard]] PlainFile create_plain(const std::string& name, uint64_t byte_count) const;
  // As replace(), but without mapping the file.
  void replace_plain(const std::string& name, std::span<const std::byte> bytes) const;

  // Gives a file another's name, on the disk too. Returns false if there is no such file.
  bool rename(const std::string& name, const std::string& new_name) const;  // NOLINT(modernize-use-nodiscard)
  void remove(const std::string& name) const;

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> names() const;
  // For a file that this server has made, and that is gone.
  [[noreturn]] void throw_missing(const std::string& name) const;
  // Waits until the removals so far are on the disk.
  void flush() const;
  // The first of `stem`1, `stem`2 and so on, from `first_number`, that none of the files has been given yet.
  [[nodiscard]] std::string free_suffix(std::initializer_list<std::string> names, const std::string& stem,
                                        int first_number = 1) const;
  // Renames those of the files that exist, overwriting nothing, and returns the suffix that they now have.
  [[nodiscard]] std::string set_aside(std::initializer_list<std::string> names) const;

  // The same for every path to this folder, and for no other folder that exists.
  struct Identity {
    uint64_t device;
    uint64_t inode;
    bool operator==(const Identity&) const = default;
  };
  [[nodiscard]] Identity identity() const;
  [[nodiscard]] bool is_in_memory() const;

  // The folder's path, escaped so that it is safe to print.
  [[nodiscard]] std::string shown_path() const;

 private:
  void throw_if_deleted() const;

  std::filesystem::path path_;
  std::string_view flag_;
  int fd_;
};

}  // namespace sluice
