// Private to this folder. The certificates of both ends.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace sluice::https {

template <auto kFree>
struct Freed {
  void operator()(auto* object) const { kFree(object); }
};
using TlsContext = std::unique_ptr<SSL_CTX, Freed<SSL_CTX_free>>;
using TlsSession = std::unique_ptr<SSL, Freed<SSL_free>>;

// With a new self-signed certificate for 127.0.0.1 and localhost. It can sign no other, so trusting it risks nothing
// else.
TlsContext make_server_context();
std::string certificate_pem_of(const TlsContext& server_context);

// It trusts the certificates in `ca_file`, or the system's if that is empty. Throws std::invalid_argument, naming
// `flag`.
TlsContext make_client_context(const std::string& ca_file, const std::string& flag);

// OpenSSL's reason for its latest failure on this thread.
std::string tls_failure();

}  // namespace sluice::https
