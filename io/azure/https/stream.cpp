#include "io/azure/https/stream.h"

#include <openssl/err.h>

#include <array>
#include <cstring>

namespace sluice::https {

Stream::Stream(asio::ip::tcp::socket connected) : socket_(std::move(connected)) {
  boost::system::error_code ignored;
  socket_.non_blocking(true, ignored);
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
}

bool Stream::accept_tls(SSL_CTX* context) {
  tls_.reset(SSL_new(context));
  if (!tls_) return false;
  SSL_set_accept_state(tls_.get());
  return SSL_set_fd(tls_.get(), socket_.native_handle()) == 1;
}

bool Stream::connect_tls(SSL_CTX* context, const std::string& host) {
  if (!accept_tls(context)) return false;
  SSL_set_connect_state(tls_.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), host.c_str()) == 1) return true;
  return SSL_set1_host(tls_.get(), host.c_str()) == 1 && SSL_set_tlsext_host_name(tls_.get(), host.c_str()) == 1;
}

Stream::Step Stream::peek_for_tls(bool& is_tls) {
  char first = 0;
  const Step step = step_after_call(recv(socket_.native_handle(), &first, 1, MSG_PEEK), Direction::wait_read);
  is_tls = first == SSL3_RT_HANDSHAKE;
  return step;
}

Stream::Step Stream::read(std::string& input) {
  std::array<char, 16 << 10> block;  // a whole TLS record, so that none of one is left inside OpenSSL
  ERR_clear_error();
  const ssize_t count = tls_ ? SSL_read(tls_.get(), block.data(), block.size())
                             : recv(socket_.native_handle(), block.data(), block.size(), 0);
  if (count > 0) input.append(block.data(), count);
  return tls_ ? step_after_tls_call(count) : step_after_call(count, Direction::wait_read);
}

Stream::Step Stream::write(std::string_view output, size_t& sent_bytes) {
  while (sent_bytes < output.size()) {
    const std::string_view rest = output.substr(sent_bytes);
    ERR_clear_error();
    const ssize_t count = tls_ ? SSL_write(tls_.get(), rest.data(), rest.size())
                               : send(socket_.native_handle(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count <= 0) return tls_ ? step_after_tls_call(count) : step_after_call(count, Direction::wait_write);
    sent_bytes += count;
  }
  return Step::done;
}

void Stream::wait(std::function<void()> resume) {
  bool& is_waiting = blocked_on_ == Direction::wait_read ? awaits_reading_ : awaits_writing_;
  if (std::exchange(is_waiting, true)) return;
  socket_.async_wait(blocked_on_, [&is_waiting, resume = std::move(resume)](boost::system::error_code) {
    is_waiting = false;
    resume();
  });
}

void Stream::finish_writing() {
  if (tls_) SSL_shutdown(tls_.get());
  tls_.reset();
  shutdown(socket_.native_handle(), SHUT_WR);
}

void Stream::close() {
  tls_.reset();
  boost::system::error_code ignored;
  socket_.close(ignored);
}

Stream::Step Stream::step_after_call(ssize_t result, Direction direction) {
  if (result > 0) return Step::done;
  blocked_on_ = direction;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return Step::blocked;
  if (result < 0) failure_ = std::strerror(errno);
  return Step::closed;
}

Stream::Step Stream::step_after_tls_call(int result) {
  if (result > 0) return Step::done;
  const int error = SSL_get_error(tls_.get(), result);
  blocked_on_ = error == SSL_ERROR_WANT_WRITE ? Direction::wait_write : Direction::wait_read;
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return Step::blocked;
  if (is_untrusted()) {
    failure_ = X509_verify_cert_error_string(SSL_get_verify_result(tls_.get()));
  } else if (error == SSL_ERROR_SYSCALL) {
    failure_ = std::strerror(errno);
  } else if (error == SSL_ERROR_SSL && ERR_GET_REASON(ERR_peek_last_error()) != SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    failure_ = "TLS failed: " + tls_failure();
  }
  return Step::closed;
}

}  // namespace sluice::https
