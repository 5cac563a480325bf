#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "io/azure/https/event_loop.h"
#include "io/azure/https/message.h"

namespace sluice::https {

// A request that awaits its response.
class Exchange {
 public:
  Request request;
  // The handler may set this. It is called if the client hangs up before the response.
  std::function<void()> on_client_gone;

  // Call it once, now or later, on the loop's thread. It does nothing if the client has gone.
  virtual void respond(Response response) = 0;

 protected:
  ~Exchange() = default;
};

// If it throws, the client gets a 500.
using Handler = std::function<void(const std::shared_ptr<Exchange>&)>;

struct ServerLimits {
  size_t connections = 20'000;  // or what the limit on descriptors allows
  uint32_t head_bytes = 64 << 10;
  uint64_t body_bytes = 4 << 20;     // Resource Manager's own limit
  size_t request_bytes = 256 << 20;  // of all the requests that are being read or await a response
  size_t response_bytes =
      256 << 20;  // of all unsent responses; past it, the clients that are slowest to read are cut off
  std::chrono::milliseconds transfer_time =
      std::chrono::seconds(30);  // for a request to arrive, or a response to leave
  std::chrono::milliseconds idle_time = std::chrono::minutes(4);
};

struct ServerOptions {
  uint16_t port = 0;  // 0 takes a free one
  bool uses_tls = true;
  // With TLS, plain HTTP is refused, except for a GET of this path.
  std::string plain_path = {};
  ServerLimits limits = {};
};

// HTTP/1.1 on 127.0.0.1, under a certificate that it makes for itself. The key never leaves memory.
class Server {
 public:
  // Listens at once. Throws, naming the cause and --port, if it cannot.
  Server(EventLoop& loop, const ServerOptions& options, Handler handler);
  ~Server();

  [[nodiscard]] std::string address() const;          // "127.0.0.1:8443"
  [[nodiscard]] std::string origin() const;           // "https://127.0.0.1:8443"
  [[nodiscard]] std::string certificate_pem() const;  // empty without TLS

  // Takes no more connections or requests, and calls `on_done` once every request has had its response sent.
  void drain(std::function<void()> on_done);

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace sluice::https
