#include "io/state/state_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "io/base/text.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kFileMode = 0600;
constexpr mode_t kFolderMode = 0700;

[[noreturn]] void fail(int error, std::string_view action, const fs::path& path, std::string_view flag) {
  const bool is_table = path.filename().native().starts_with("buckets.table");
  const char* const room = is_table ? "; make room, or lower --buckets" : "; make room";
  const std::string cure = error == ENOSPC || error == EDQUOT || error == EFBIG ? room
                           : error == ENOMEM                                    ? "; lower --buckets"
                                             : fmt::format("; {} needs a folder that this user can write to", flag);
  throw std::runtime_error(
      fmt::format("cannot {} {}: {}{}", action, printable(path.native()), std::strerror(error), cure));
}

int checked(int result, std::string_view action, const fs::path& path, std::string_view flag) {
  if (result < 0) fail(errno, action, path, flag);
  return result;
}

// Empty if the folder has no such file. `path` is for messages.
std::optional<Descriptor> open_in(int folder, const std::string& name, const fs::path& path, std::string_view flag) {
  const int fd = openat(folder, name.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0 && errno == ENOENT) return std::nullopt;
  return Descriptor(checked(fd, "open", path, flag), "open");
}

// The name must be free.
Descriptor create_in(int folder, const std::string& name, const fs::path& path, std::string_view flag) {
  const int fd = openat(folder, name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode);
  return {checked(fd, "create", path, flag), "open"};
}

int open_folder(fs::path path, std::string_view flag) {
  if (!path.has_filename()) path = path.parent_path();
  std::error_code reported_by_mkdir;
  fs::create_directories(path.parent_path(), reported_by_mkdir);
  if (mkdir(path.c_str(), kFolderMode) < 0 && errno != EEXIST) fail(errno, "create", path, flag);
  const int fd = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) fail(errno, "open", path, flag);
  return fd;
}

// Turns off copy-on-write. Btrfs would otherwise need a new block for each write, which a full disk cannot give. Other
// file systems refuse the request, which does no harm.
void ask_to_overwrite_in_place(int fd) {
  long flags = 0;
  if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0) ioctl(fd, FS_IOC_SETFLAGS, &(flags |= FS_NOCOW_FL));
}

// Trying would fill the disk for a moment, and fail a change to a pool or a tenant that comes just then.
bool is_new_and_too_large(int fd, uint64_t byte_count) {
  struct stat file {};
  struct statvfs disk {};
  return fstat(fd, &file) == 0 && file.st_size == 0 && fstatvfs(fd, &disk) == 0 && disk.f_blocks != 0 &&
         byte_count > disk.f_bfree * disk.f_frsize;
}

void allocate(int fd, uint64_t byte_count, const fs::path& path, std::string_view flag) {
  if (const int error =
          is_new_and_too_large(fd, byte_count) ? ENOSPC : posix_fallocate(fd, 0, static_cast<off_t>(byte_count))) {
    fail(error, fmt::format("reserve {} bytes for", with_commas(byte_count)), path, flag);
  }
}

}  // namespace

MappedFile::MappedFile(int fd, uint64_t byte_count, const fs::path& path, std::string_view flag)
    : path_(path), flag_(flag) {
  if (byte_count == 0) return;
  // Allocate every block now, because a write to a hole in a mapped file raises SIGBUS if the disk is full. An existing
  // file needs this too, since copying it may have left holes.
  allocate(fd, byte_count, path, flag_);
  void* start = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
  if (start == MAP_FAILED) fail(errno, "map", path, flag_);
  bytes_ = {static_cast<std::byte*>(start), byte_count};
}

MappedFile::~MappedFile() { munmap(bytes_.data(), bytes_.size()); }

void MappedFile::flush(size_t byte_count) const {
  assert(byte_count <= bytes_.size());
  checked(msync(bytes_.data(), byte_count, MS_SYNC), "write", path_, flag_);
}

uint64_t PlainFile::size() const {
  struct stat status {};
  checked(fstat(file_.get(), &status), "examine", path_, flag_);
  return status.st_size;
}

void PlainFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(file_.get(), bytes.data() + done, bytes.size() - done, offset + done);
    if (count <= 0) fail(count < 0 ? errno : ENODATA, "read", path_, flag_);
    done += count;
  }
}

std::vector<std::byte> PlainFile::read_all() const {
  std::vector<std::byte> bytes(size());
  read(0, bytes);
  return bytes;
}

void PlainFile::write(uint64_t offset, std::span<const std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(file_.get(), bytes.data() + done, bytes.size() - done, offset + done);
    if (count <= 0) fail(count < 0 ? errno : EIO, "write", path_, flag_);
    done += count;
  }
}

void PlainFile::flush() const { checked(fdatasync(file_.get()), "write", path_, flag_); }

StateFolder::StateFolder(const std::string& path, std::string_view flag)
    : path_(path), flag_(flag), fd_(open_folder(path_, flag)) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that `ulimit -f` gives an error, like any other full disk
  if (flock(fd_, LOCK_EX | LOCK_NB) == 0) return;
  const int error = errno;
  close(fd_);
  if (error != EWOULDBLOCK) fail(error, "lock", path_, flag_);
  throw std::runtime_error(
      fmt::format("another server is using the state folder {}; stop it, or give this one its own", shown_path()));
}

StateFolder::~StateFolder() { close(fd_); }

// Making the folder again would not help, since the descriptor and the lock are those of the old one.
void StateFolder::throw_if_deleted() const {
  struct stat status {};
  if (fstat(fd_, &status) < 0 || status.st_nlink > 0) return;
  throw std::runtime_error(
      fmt::format("the {} folder {} was deleted while the server ran; restart the server, which makes it again", flag_,
                  shown_path()));
}

void StateFolder::throw_missing(const std::string& name) const {
  throw std::runtime_error(fmt::format("{} has left {}", name, shown_path()));
}

std::unique_ptr<MappedFile> StateFolder::open(const std::string& name) const {
  const fs::path path = path_ / name;
  remove(name + ".new");  // left behind if a kill interrupted replace()
  const std::optional<Descriptor> file = open_in(fd_, name, path, flag_);
  if (!file) return nullptr;
  const int fd = file->get();
  struct stat status {};
  checked(fstat(fd, &status), "examine", path, flag_);
  if ((status.st_mode & ALLPERMS) != kFileMode) checked(fchmod(fd, kFileMode), "keep others out of", path, flag_);
  return std::make_unique<MappedFile>(fd, status.st_size, path, flag_);
}

std::unique_ptr<MappedFile> StateFolder::replace(const std::string& name, uint64_t byte_count,
                                                 const std::function<void(std::span<std::byte>)>& fill) const {
  throw_if_deleted();
  const fs::path path = path_ / name;
  const std::string draft = name + ".new";
  const Descriptor file = create_in(fd_, draft, path, flag_);
  try {
    ask_to_overwrite_in_place(file.get());
    auto mapped = std::make_unique<MappedFile>(file.get(), byte_count, path, flag_);
    fill(mapped->bytes());
    checked(fsync(file.get()), "write", path, flag_);
    if (!rename(draft, name)) fail(ENOENT, "replace", path, flag_);
    return mapped;
  } catch (...) {
    remove(draft);
    throw;
  }
}

std::optional<PlainFile> StateFolder::open_plain(const std::string& name) const {
  std::optional<Descriptor> file = open_in(fd_, name, path_ / name, flag_);
  if (!file) return std::nullopt;
  return PlainFile(std::move(*file), path_ / name, flag_);
}

PlainFile StateFolder::create_plain(const std::string& name, uint64_t byte_count) const {
  throw_if_deleted();
  const fs::path path = path_ / name;
  remove(name);
  Descriptor file = create_in(fd_, name, path, flag_);
  try {
    ask_to_overwrite_in_place(file.get());
    if (byte_count > 0) allocate(file.get(), byte_count, path, flag_);
  } catch (...) {
    remove(name);
    throw;
  }
  return {std::move(file), path, flag_};
}

void StateFolder::replace_plain(const std::string& name, std::span<const std::byte> bytes) const {
  const PlainFile draft = create_plain(name + ".new", bytes.size());
  draft.write(0, bytes);
  draft.flush();
  rename(name + ".new", name);
}

bool StateFolder::rename(const std::string& name, const std::string& new_name) const {
  if (renameat(fd_, name.c_str(), fd_, new_name.c_str()) < 0) {
    if (errno == ENOENT) return false;
    fail(errno, "replace", path_ / new_name, flag_);
  }
  flush();
  return true;
}

void StateFolder::flush() const {
  if (fsync(fd_) < 0) throw UncertainWrite(fmt::format("cannot write {}: {}", shown_path(), std::strerror(errno)));
}

bool StateFolder::has(const std::string& name) const { return faccessat(fd_, name.c_str(), F_OK, 0) == 0; }

std::vector<std::string> StateFolder::names() const {
  throw_if_deleted();
  std::vector<std::string> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) found.push_back(entry.path().filename());
  return found;
}

StateFolder::Identity StateFolder::identity() const {
  struct stat status {};
  checked(fstat(fd_, &status), "examine", path_, flag_);
  return {status.st_dev, status.st_ino};
}

bool StateFolder::is_in_memory() const {
  struct statfs system {};
  return fstatfs(fd_, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

std::string StateFolder::free_suffix(std::initializer_list<std::string> names, const std::string& stem,
                                     int first_number) const {
  for (int number = first_number;; ++number) {
    std::string suffix = stem + std::to_string(number);
    if (std::none_of(names.begin(), names.end(), [&](const std::string& name) { return has(name + suffix); })) {
      return suffix;
    }
  }
}

void StateFolder::remove(const std::string& name) const { unlinkat(fd_, name.c_str(), 0); }

std::string StateFolder::set_aside(std::initializer_list<std::string> names) const {
  std::string suffix = free_suffix(names, ".damaged-");
  for (const std::string& name : names) {
    if (renameat(fd_, name.c_str(), fd_, (name + suffix).c_str()) < 0 && errno != ENOENT) {
      fail(errno, "set aside", path_ / name, flag_);
    }
  }
  return suffix;
}

std::string StateFolder::shown_path() const { return printable(path_.native()); }

}  // namespace sluice
