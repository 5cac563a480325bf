#include "io/etcd/connection.h"

#include <fmt/format.h>
#include <poll.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <cstring>
#include <optional>
#include <thread>

#include "io/base/text.h"
#include "io/protocol/http/message_parser.h"

namespace sluice::etcd {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr uint64_t kMaxReplyBytes = 256 << 20;
constexpr size_t kMaxUnparsedBytes = 1 << 20;  // of a header, or of the line before a chunk

void load_file(const char* flag, const std::string& path, const char* expected, auto load) {
  const std::string named = fmt::format("{} {}", flag, printable(path));
  if (access(path.c_str(), R_OK) != 0) throw std::invalid_argument("cannot read " + named + ": " + strerror(errno));
  try {
    load();
  } catch (const boost::system::system_error& error) {
    throw std::invalid_argument(fmt::format("{} must hold {} in PEM ({})", named, expected, error.code().message()));
  }
}

}  // namespace

class TlsContext : public asio::ssl::context {
 public:
  TlsContext() : context(tls_client) {}
};

std::shared_ptr<TlsContext> load_tls_context(const Options& options) {
  if (options.cert_file.empty() != options.key_file.empty()) {
    throw std::invalid_argument("--etcd-cert-file and --etcd-key-file go together; give both");
  }
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  // OpenSSL would otherwise ask on the terminal for the password of a key.
  tls->set_password_callback([](size_t, auto) { return std::string(); });
  tls->set_verify_mode(asio::ssl::verify_peer);
  if (options.ca_file.empty()) {
    tls->set_default_verify_paths();
  } else {
    load_file("--etcd-ca-file", options.ca_file, "a certificate", [&] { tls->load_verify_file(options.ca_file); });
  }
  if (options.cert_file.empty()) return tls;
  load_file("--etcd-cert-file", options.cert_file, "a certificate",
            [&] { tls->use_certificate_chain_file(options.cert_file); });
  load_file("--etcd-key-file", options.key_file, "the key of --etcd-cert-file, with no password,", [&] {
    tls->use_private_key_file(options.key_file, TlsContext::pem);
    // A key of another type than the certificate's loads without complaint.
    if (SSL_CTX_check_private_key(tls->native_handle()) != 1) {
      throw boost::system::system_error(static_cast<int>(ERR_get_error()), asio::error::get_ssl_category());
    }
  });
  return tls;
}

// It runs one asynchronous step at a time, since only those can be given a deadline. The handler of a step that is
// abandoned never runs, because nobody runs the context again.
class Connection::Parts final : HttpListener {
 public:
  Parts(const Url& url, TlsContext* tls, Wait wait) : authority_(url.authority()) {
    resolve(url, wait);
    asio::async_connect(socket_, endpoints_, [this](error_code error, const tcp::endpoint&) { outcome_ = error; });
    finish("cannot connect", wait);
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    if (url.is_tls) shake_hands(url.host, *tls, wait);
  }

  unsigned post(std::string_view path, std::string_view json, Wait wait) {
    // With `hasleader`, a member that is cut off from the others says so, and ends its watches.
    request_ = fmt::format(
        "POST {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\nGrpc-Metadata-hasleader: true\r\n"
        "Content-Length: {}\r\n\r\n{}",
        path, authority_, json.size(), json);
    parser_.restart();
    progress_ = {};
    body_.clear();
    on_stream([&](auto& stream) { asio::async_write(stream, asio::buffer(request_), Transferred{this}); });
    finish("cannot send", wait);
    while (!progress_.is_head_done) {
      if (!receive(wait)) throw ConnectionError("no answer in time", true);
    }
    return status_;
  }

  bool receive(Wait wait) {
    if (!std::exchange(is_reading_, true)) {
      on_stream([&](auto& stream) { stream.async_read_some(asio::buffer(block_), Transferred{this}); });
    }
    if (!run(wait)) return false;
    is_reading_ = false;
    const error_code error = *std::exchange(outcome_, std::nullopt);
    if (error.category() == asio::error::get_ssl_category()) fail_tls(error);
    if (error) {
      const bool is_first = !tls_ && !has_answered_;
      throw ConnectionError(is_first ? "it hung up; does it expect https?" : "it hung up", has_answered_);
    }
    parse({block_.data(), transferred_bytes_});
    return true;
  }

  std::string& body() { return body_; }
  [[nodiscard]] bool is_reply_complete() const { return progress_.is_done; }

  bool is_reusable() {
    pollfd hang_up{.fd = socket_.native_handle(), .events = POLLIN};
    return progress_.is_done && progress_.keep_alive && unparsed_.empty() && poll(&hang_up, 1, 0) == 0;
  }

 private:
  struct Transferred {
    Parts* parts;
    void operator()(error_code error, size_t bytes) const {
      parts->outcome_ = error;
      parts->transferred_bytes_ = bytes;
    }
  };

  void on_stream(auto start) { tls_ ? start(*tls_) : start(socket_); }

  // Returns whether the step ended in time.
  bool run(Wait wait) {
    Interruption none;
    Interruption& interruption = wait.interruption != nullptr ? *wait.interruption : none;
    interruption.wake_with([context = context_] { asio::post(*context, [] {}); });
    bool is_interrupted = false;
    while (!outcome_ && !(is_interrupted = interruption.take()) && context_->run_one_until(wait.deadline) != 0) {
    }
    interruption.wake_with(nullptr);
    if (is_interrupted) throw Interrupted();
    // If this process was held up, the answer may have come in time and lie unread.
    if (!outcome_) context_->poll();
    return outcome_.has_value();
  }

  void finish(const std::string& failure, Wait wait) {
    if (!run(wait)) throw ConnectionError(failure + " in time", true);
    const error_code error = *std::exchange(outcome_, std::nullopt);
    if (error && error.category() == asio::error::get_ssl_category()) fail_tls(error);
    if (error) throw ConnectionError(failure + ": " + error.message(), has_answered_);
  }

  // A look-up cannot be cancelled, and Asio's own thread for them is joined. So a name gets a thread that can be left.
  void resolve(const Url& url, Wait wait) {
    error_code is_name;
    endpoints_ = {{asio::ip::make_address(url.host, is_name), url.port}};
    if (!is_name) return;
    std::thread([this, url, context = context_] {
      error_code error;
      const auto found =
          tcp::resolver(*context).resolve(url.host, std::to_string(url.port), tcp::resolver::numeric_service, error);
      asio::post(*context, [this, error, found] {
        endpoints_.assign(found.begin(), found.end());
        outcome_ = error;
      });
    }).detach();
    finish("cannot resolve the name", wait);
  }

  void shake_hands(const std::string& host, TlsContext& tls, Wait wait) {
    SSL* const session = tls_.emplace(socket_, tls).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
      if (SSL_set1_host(session, host.c_str()) != 1) throw ConnectionError("TLS cannot verify that name", false);
      SSL_set_tlsext_host_name(session, host.c_str());
    }
    tls_->async_handshake(asio::ssl::stream_base::client, [this](error_code error) { outcome_ = error; });
    finish("cannot begin TLS", wait);
  }

  [[noreturn]] void fail_tls(error_code error) {
    if (const long verdict = SSL_get_verify_result(tls_->native_handle()); verdict != X509_V_OK) {
      throw ConnectionError(fmt::format("its certificate is not trusted: {} (see --etcd-ca-file)",
                                        X509_verify_cert_error_string(verdict)),
                            false);
    }
    const bool is_alert = ERR_GET_REASON(error.value()) >= SSL_AD_REASON_OFFSET;
    throw ConnectionError(fmt::format("TLS failed: {}{}", error.message(),
                                      is_alert ? " (see --etcd-cert-file)" : "; does it expect http?"),
                          false);
  }

  void parse(std::string_view bytes) {
    unparsed_ += bytes;
    size_t used_bytes = 0;
    do {
      progress_ = parser_.parse(std::string_view(unparsed_).substr(used_bytes));
      used_bytes += progress_.used_bytes;
    } while (progress_.outcome == HttpOutcome::advanced && !progress_.is_done && used_bytes < unparsed_.size());
    unparsed_.erase(0, used_bytes);
    if (progress_.outcome == HttpOutcome::body_too_long || unparsed_.size() > kMaxUnparsedBytes) {
      throw ConnectionError("its reply is too large", false);
    }
    if (progress_.outcome != HttpOutcome::advanced && progress_.outcome != HttpOutcome::needs_more) {
      throw ConnectionError(tls_ ? "its reply is not HTTP" : "its reply is not HTTP; does it expect https?", false);
    }
    has_answered_ |= progress_.is_done;
  }

  void on_status(unsigned status) override { status_ = status; }
  void on_body(std::string_view bytes) override { body_ += bytes; }

  std::string authority_;
  std::shared_ptr<asio::io_context> context_ = std::make_shared<asio::io_context>();
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_->get_executor()};
  std::vector<tcp::endpoint> endpoints_;
  tcp::socket socket_{*context_};
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;

  std::optional<error_code> outcome_;  // of the step, once it has ended
  size_t transferred_bytes_ = 0;
  bool is_reading_ = false;
  bool has_answered_ = false;

  std::string request_;
  std::array<char, 64 << 10> block_;
  std::string unparsed_;
  HttpMessageParser<HttpKind::response> parser_{*this, {.body_bytes = kMaxReplyBytes}};
  HttpStep progress_;
  unsigned status_ = 0;
  std::string body_;
};

Connection::Connection(const Url& url, TlsContext* tls, Wait wait) try
    : parts_(std::make_unique<Parts>(url, tls, wait)) {
} catch (const std::system_error& error) {  // no thread to be had
  throw ConnectionError(error.what(), false);
} catch (const boost::system::system_error& error) {  // no descriptor
  throw ConnectionError(error.what(), false);
}

Connection::~Connection() = default;

unsigned Connection::post(std::string_view path, std::string_view json, Wait wait) {
  return parts_->post(path, json, wait);
}
bool Connection::receive(Wait wait) { return parts_->receive(wait); }
std::string& Connection::body() { return parts_->body(); }
bool Connection::is_reply_complete() const { return parts_->is_reply_complete(); }
bool Connection::is_reusable() const { return parts_->is_reusable(); }

}  // namespace sluice::etcd
