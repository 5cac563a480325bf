// What `sluice emulate` and `sluice proxy` share: the flags of their one port, and the lines that point an SDK at it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/azure/https/server.h"
#include "io/config/config_file.h"
#include "tools/command.h"

namespace sluice {

struct EndpointOptions {
  uint64_t port = 0;
  std::string certificate_path = {};
  bool is_plain = false;
  uint64_t time_scale = 1;
  std::string config_path = {};

  // --port, --cert-out, --no-tls, --time-scale and --config.
  void add_to(std::vector<Argument>& arguments);

  // Throws for flags that are out of range or contradict each other.
  [[nodiscard]] https::ServerOptions server_options() const;
  // Prints the file's warnings.
  [[nodiscard]] ConfigFile load_config() const;
};

// The server's certificate, in the file of --cert-out, or else in a temporary one that lasts as long as this does.
class CertificateFile {
 public:
  CertificateFile(const EndpointOptions& options, const https::Server& server);
  CertificateFile(const CertificateFile&) = delete;
  CertificateFile& operator=(const CertificateFile&) = delete;
  ~CertificateFile();

  // Absolute; empty without TLS.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  bool is_temporary_ = false;
};

// Prints `title`, the endpoint and the certificate, the lines for the Python and Node SDKs, and last "Try: `hint`".
// With `takes_any_token` those lines make a dummy credential, and otherwise they leave the user's own in place.
void print_endpoint_banner(const std::string& title, const https::Server& server, const CertificateFile& certificate,
                           bool takes_any_token, const std::string& hint);

}  // namespace sluice
