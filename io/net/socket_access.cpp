#include "io/net/socket_access.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr mode_t kModeForGroup = 0660;
constexpr uid_t kSameOwner = -1;
constexpr gid_t kSameGroup = -1;

gid_t parse_group(const std::string& text, const std::string& flag) {
  if (const group* known = getgrnam(text.c_str())) return known->gr_gid;
  gid_t number = 0;
  if (read_integer(text, number) && number != kSameGroup) return number;
  throw std::invalid_argument(fmt::format("{}: this machine has no group {}", flag, in_quotes(text)));
}

std::string name_of_group(gid_t number) {
  const group* known = getgrgid(number);
  return known != nullptr ? printable(known->gr_name) : std::to_string(number);
}

struct stat status_of(const char* path) {
  struct stat file {};
  lstat(path, &file);
  return file;
}

}  // namespace

mode_t parse_socket_mode(std::string_view text, const std::string& setting) {
  mode_t mode = 0;
  // A server connects to a socket that it finds, to learn whether it was left behind. So the owner must be able to.
  if (read_integer(text, mode, 8) && mode <= ACCESSPERMS && (mode & S_IWUSR) != 0) return mode;
  throw std::invalid_argument(setting + R"( must be an octal mode that lets the owner write, such as "0660")");
}

SocketAccess parse_socket_access(const std::string& flag_prefix, const std::optional<std::string>& mode,
                                 const std::optional<std::string>& group) {
  SocketAccess access;
  if (group) access = {kModeForGroup, parse_group(*group, flag_prefix + "-group")};
  if (mode) access.mode = parse_socket_mode(*mode, flag_prefix + "-mode");
  return access;
}

void grant_socket_access(const char* path, const SocketAccess& access) {
  // The group comes first, so that the mode never opens the socket to the group that the file was created with.
  if (access.group && lchown(path, kSameOwner, *access.group) != 0) {
    const char* cause = std::strerror(errno);
    throw std::runtime_error(fmt::format(
        "cannot give {0} to the group {1}: {2}; the server's user must be in it (in systemd, SupplementaryGroups={1})",
        printable(path), name_of_group(*access.group), cause));
  }
  if (access.mode && fchmodat(AT_FDCWD, path, *access.mode, AT_SYMLINK_NOFOLLOW) != 0) {
    const char* cause = std::strerror(errno);
    throw std::runtime_error(fmt::format("cannot set the mode of {}: {}", printable(path), cause));
  }
}

std::string describe_socket_access(const char* path) {
  const struct stat file = status_of(path);
  std::string users = "its owner only";
  if ((file.st_mode & S_IWGRP) != 0) users = "its owner and the group " + name_of_group(file.st_gid);
  if ((file.st_mode & S_IWOTH) != 0) users = "all users";
  return fmt::format("mode {:04o}, for {}", file.st_mode & ACCESSPERMS, users);
}

bool is_open_to_other_users(const char* path) { return (status_of(path).st_mode & (S_IWGRP | S_IWOTH)) != 0; }

}  // namespace sluice
