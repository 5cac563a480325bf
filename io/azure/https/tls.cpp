#include "io/azure/https/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "io/base/text.h"

namespace sluice::https {
namespace {

constexpr long kSecondsPerDay = 86'400;

void require(bool has_succeeded) {
  if (!has_succeeded) throw std::runtime_error("cannot set up TLS: " + tls_failure());
}

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method));
  require(context != nullptr);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  // Releasing the buffers saves 34 KiB for each connection that waits.
  SSL_CTX_set_mode(context.get(),
                   SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

void add_extension(X509* certificate, int kind, const char* value) {
  X509V3_CTX issuer{};
  X509V3_set_ctx(&issuer, certificate, certificate, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, Freed<X509_EXTENSION_free>> extension(
      X509V3_EXT_conf_nid(nullptr, &issuer, kind, value));
  require(extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1);
}

// OpenSSL would keep the two keys of the key exchange, up to 4 KiB, for as long as the connection. Nothing needs them,
// since there is no renegotiation. Giving a key a type clears it.
void clear_handshake_keys(const SSL* session, int event, int) {
  if ((event & SSL_CB_HANDSHAKE_DONE) == 0) return;
  for (const int which : {SSL_CTRL_GET_TMP_KEY, SSL_CTRL_GET_PEER_TMP_KEY}) {
    EVP_PKEY* key = nullptr;
    if (SSL_ctrl(const_cast<SSL*>(session), which, 0, &key) == 1) EVP_PKEY_set_type(key, EVP_PKEY_EC);
    EVP_PKEY_free(key);
  }
}

}  // namespace

TlsContext make_server_context() {
  const std::unique_ptr<EVP_PKEY, Freed<EVP_PKEY_free>> key(EVP_EC_gen("P-256"));
  const std::unique_ptr<X509, Freed<X509_free>> owner(X509_new());
  const std::unique_ptr<BIGNUM, Freed<BN_free>> serial(BN_new());
  X509* const certificate = owner.get();
  require(key && owner && serial && BN_rand(serial.get(), 64, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1);
  X509_set_version(certificate, X509_VERSION_3);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate));
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kSecondsPerDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 800 * kSecondsPerDay);  // macOS refuses more than 825
  // Clients look a certificate up by its name, so an emulator's and a proxy's can be in one file only if those differ.
  const std::string name = "Sluice " + std::to_string(BN_get_word(serial.get()));
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
  X509_set_pubkey(certificate, key.get());
  add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(certificate, NID_ext_key_usage, "serverAuth");
  add_extension(certificate, NID_subject_alt_name, "IP:127.0.0.1,DNS:localhost");
  add_extension(certificate, NID_subject_key_identifier, "hash");
  add_extension(certificate, NID_authority_key_identifier, "keyid:always");
  require(X509_sign(certificate, key.get(), EVP_sha256()) > 0);

  TlsContext context = make_context(TLS_server_method());
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_info_callback(context.get(), clear_handshake_keys);
  require(SSL_CTX_use_certificate(context.get(), certificate) == 1 &&
          SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1);
  return context;
}

std::string certificate_pem_of(const TlsContext& server_context) {
  const std::unique_ptr<BIO, Freed<BIO_free>> memory(BIO_new(BIO_s_mem()));
  require(memory && PEM_write_bio_X509(memory.get(), SSL_CTX_get0_certificate(server_context.get())) == 1);
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &text);
  return {text, size};
}

TlsContext make_client_context(const std::string& ca_file, const std::string& flag) {
  TlsContext context = make_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const std::string named = flag + " " + printable(ca_file);
  if (ca_file.empty()) {
    require(SSL_CTX_set_default_verify_paths(context.get()) == 1);
  } else if (access(ca_file.c_str(), R_OK) != 0) {
    throw std::invalid_argument("cannot read " + named + ": " + std::strerror(errno));
  } else if (SSL_CTX_load_verify_file(context.get(), ca_file.c_str()) != 1) {
    throw std::invalid_argument(named + " must hold a certificate in PEM (" + tls_failure() + ")");
  }
  return context;
}

std::string tls_failure() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return reason != nullptr ? reason : "no reason given";
}

}  // namespace sluice::https
