// Private to this folder.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <string>

#include "io/azure/https/tls.h"

namespace sluice::https {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

// A socket that never blocks, with or without TLS. It drives OpenSSL itself, because Asio's own TLS stream keeps 68 KiB
// of buffers for each connection, and the proxy holds thousands that only wait.
class Stream {
 public:
  enum class Step : uint8_t { done, blocked, closed };

  explicit Stream(asio::ip::tcp::socket connected);

  // The handshake is made by the first reads and writes. Both return false if there is no memory for it.
  [[nodiscard]] bool accept_tls(SSL_CTX* context);
  [[nodiscard]] bool connect_tls(SSL_CTX* context, const std::string& host);
  // Looks at the first byte, without taking it.
  Step peek_for_tls(bool& is_tls);

  // Appends some bytes.
  Step read(std::string& input);
  // Sends all from `sent_bytes` on, and advances that as far as it gets.
  Step write(std::string_view output, size_t& sent_bytes);
  // After a step was blocked: calls `resume` once it is worth trying again, or the stream is closed.
  // `resume` must keep the stream alive.
  void wait(std::function<void()> resume);

  // Tells the peer that nothing more will be written.
  void finish_writing();
  void close();

  // Why a step said `closed`; empty if the peer just ended the stream.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool is_untrusted() const { return tls_ && SSL_get_verify_result(tls_.get()) != X509_V_OK; }

 private:
  using Direction = asio::socket_base::wait_type;

  Step step_after_call(ssize_t result, Direction direction);
  Step step_after_tls_call(int result);

  asio::ip::tcp::socket socket_;
  TlsSession tls_;
  Direction blocked_on_ = Direction::wait_read;
  bool awaits_reading_ = false;
  bool awaits_writing_ = false;
  std::string failure_;
};

}  // namespace sluice::https
