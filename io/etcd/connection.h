// HTTP/1.1 to one member of etcd, with or without TLS.
#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/etcd/client.h"
#include "io/etcd/interruption.h"
#include "io/etcd/url.h"

namespace sluice::etcd {

using Clock = std::chrono::steady_clock;

// How long a call may block.
struct Wait {
  Clock::time_point deadline;
  Interruption* interruption = nullptr;  // if it is raised, the call throws Interrupted
};

struct ConnectionError : std::runtime_error {
  ConnectionError(const std::string& message, bool may_pass) : std::runtime_error(message), is_passing(may_pass) {}

  bool is_passing;  // another try may well succeed
};

// The certificates. Throws std::invalid_argument for a bad file, naming the flag.
class TlsContext;
std::shared_ptr<TlsContext> load_tls_context(const Options& options);

// Every failure is a ConnectionError, after which the connection can only be destroyed.
class Connection {
 public:
  // `tls` is needed only for https.
  Connection(const Url& url, TlsContext* tls, Wait wait);
  ~Connection();

  // Sends a request, and returns the reply's status once its headers are in.
  unsigned post(std::string_view path, std::string_view json, Wait wait);
  // Adds to body(). Returns false if nothing came in time, which leaves the connection as it was.
  bool receive(Wait wait);
  // What has come of the reply. The caller may remove what it has read.
  std::string& body();
  [[nodiscard]] bool is_reply_complete() const;
  // Whether it can take another request: the last reply is complete, and the member has not hung up since.
  [[nodiscard]] bool is_reusable() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice::etcd
