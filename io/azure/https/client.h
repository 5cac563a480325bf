#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/azure/https/event_loop.h"
#include "io/azure/https/message.h"
#include "io/net/url.h"

namespace sluice::https {

struct ClientOptions {
  Url url;
  std::string ca_file = {};  // empty: the system's certificates
  std::string ca_flag = {};  // names that file in messages
  std::chrono::milliseconds connect_time = std::chrono::seconds(30);
  std::chrono::milliseconds response_time = std::chrono::minutes(5);
  std::chrono::milliseconds idle_time = std::chrono::seconds(60);
  uint64_t body_bytes = 64 << 20;
  size_t unfinished_bytes = 256 << 20;  // of all the responses that are being read
};

struct Outcome {
  std::optional<Response> response = {};
  // If there is no response:
  std::string failure = {};
  bool has_timed_out = false;
  bool may_have_arrived = false;
};

// Calls one server over HTTP/1.1, with a connection for each call under way, and keeps them open for later calls. It
// verifies the server's certificate, and follows no redirect.
class Client {
 public:
  // Throws std::invalid_argument for a bad `ca_file`.
  Client(EventLoop& loop, ClientOptions options);
  // Calls that are under way get no outcome.
  ~Client();

  // `on_outcome` is called once, and never from within this call.
  void send(const Request& request, std::function<void(Outcome)> on_outcome);

 private:
  struct Pool;
  class Connection;
  std::unique_ptr<Pool> pool_;
};

}  // namespace sluice::https
