#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "io/net/address.h"
#include "io/net/socket_access.h"

namespace sluice {

// The sockets behind one port flag: a listener for each worker and, for the native protocol, a datagram socket too.
class Listeners {
 public:
  struct Options {
    std::string flag;  // the command-line flag, which error messages name
    std::string host;
    std::string port;  // a number, "off" or "unix:PATH"
    uint32_t count = 1;
    bool with_datagrams = false;
    SocketAccess access = {};  // for a Unix socket
    // Sockets that the parent process has bound, or -1. They take the place of `host` and `port`.
    int passed_stream = -1;
    int passed_datagrams = -1;
  };

  // Binds and listens. Throws an exception whose message says what is wrong and what to do.
  explicit Listeners(const Options& options);
  Listeners(const Listeners&) = delete;
  Listeners& operator=(const Listeners&) = delete;
  ~Listeners();

  // The address that these options ask for. Its size is 0 if the port is "off".
  static Address address_for(const Options& options);

  [[nodiscard]] bool is_on() const { return !streams_.empty(); }
  [[nodiscard]] bool has_datagrams() const { return !datagrams_.empty(); }
  [[nodiscard]] const Address& address() const { return address_; }
  // A passed socket goes on to the next server with whatever waits in it. There is only one for all the workers.
  [[nodiscard]] bool has_passed_stream() const { return has_passed_stream_; }
  [[nodiscard]] bool has_passed_datagrams() const { return has_passed_datagrams_; }
  [[nodiscard]] size_t stream_count() const { return streams_.size(); }
  [[nodiscard]] size_t datagram_socket_count() const { return datagrams_.size(); }
  // Workers share the one socket of a Unix listener.
  [[nodiscard]] int stream(uint32_t worker) const { return streams_[worker % streams_.size()].get(); }
  [[nodiscard]] int datagrams(uint32_t worker) const { return datagrams_[worker].get(); }

 private:
  void open_unix(const SocketAccess& access);
  void open_internet(const Options& options);

  Address address_;
  bool has_passed_stream_;
  bool has_passed_datagrams_;
  std::vector<Descriptor> streams_;
  std::vector<Descriptor> datagrams_;
};

// A connection inherits these from its listener, unless it was waiting in a passed one before the server began.
void set_stream_options(int socket);

}  // namespace sluice
