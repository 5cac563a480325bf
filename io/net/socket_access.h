#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace sluice {

// Who may connect to a Unix socket: whoever may write to its file. Without a mode, the umask decides.
struct SocketAccess {
  std::optional<mode_t> mode = {};
  std::optional<gid_t> group = {};
};

// Reads an octal mode such as "0660". Throws std::invalid_argument, whose message starts with `setting`.
mode_t parse_socket_mode(std::string_view text, const std::string& setting);

// Reads the values of the flags `flag_prefix`-mode and `flag_prefix`-group. A group is a name or a number, and brings
// the mode 0660 unless another is given. Throws std::invalid_argument, naming the flag.
SocketAccess parse_socket_access(const std::string& flag_prefix, const std::optional<std::string>& mode,
                                 const std::optional<std::string>& group);

// Gives a socket's file the group and the mode that `access` has. Throws std::runtime_error, saying what to do.
void grant_socket_access(const char* path, const SocketAccess& access);

// Who can connect to the socket as its file is now, such as "mode 0660, for its owner and the group www-data".
std::string describe_socket_access(const char* path);

// Whether a user other than the file's owner can connect, by its mode.
bool is_open_to_other_users(const char* path);

}  // namespace sluice
