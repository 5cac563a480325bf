#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// An IPv4, IPv6 or Unix socket address.
struct Address {
  sockaddr_storage storage = {};
  socklen_t size = 0;

  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] int family() const { return storage.ss_family; }
  [[nodiscard]] uint16_t port() const;     // 0 for a Unix socket
  [[nodiscard]] const char* path() const;  // only for a Unix socket
};

// Resolves "HOST:PORT", "[::1]:PORT" or "unix:PATH". Of a name's addresses it prefers IPv4, which is what a server
// binds by default. It may block on DNS. Throws std::invalid_argument, naming the cause.
Address resolve_address(std::string_view text);
// The host may be an IPv6 address, with or without brackets.
Address resolve_address(std::string_view host, uint16_t port);

// In a form that resolve_address reads.
std::string to_string(const Address& address);

// Where a socket is bound. Throws std::system_error.
Address local_address(int socket);

// Splits "a:1, b:2" at its commas.
std::vector<std::string> split_addresses(std::string_view list);

}  // namespace sluice
