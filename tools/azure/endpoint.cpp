#include "tools/azure/endpoint.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "io/base/descriptor.h"
#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "io/config/setting_ranges.h"
#include "tools/config_warnings.h"
#include "tools/report/output_file.h"
#include "tools/report/shell_word.h"

namespace sluice {
namespace {

void print_python_lines(const std::string& origin, const std::string& certificate, bool takes_any_token) {
  fmt::print("\nPython:\n");
  if (takes_any_token) {
    fmt::print(
        "  from azure.core.credentials import AccessToken\n"
        "  class Credential:\n"
        "      def get_token(self, *scopes, **options):\n"
        "          return AccessToken(\"dummy\", 2**31 - 1)\n"
        "  credential = Credential()\n");
  }
  fmt::print(
      "  client = ComputeManagementClient(credential, subscription, base_url=\"{}\",\n"
      "                                   connection_verify={})\n",
      origin, json_string(certificate));
}

void print_node_lines(const std::string& origin, const std::string& certificate, bool takes_any_token) {
  fmt::print("\nNode, with NODE_EXTRA_CA_CERTS={} in its environment:\n", shell_word(certificate));
  if (takes_any_token) {
    fmt::print(
        "  const credential = {{ getToken: async () => ({{ token: \"dummy\", expiresOnTimestamp: 2 ** 42 }}) }};\n");
  }
  // Without the scope, this SDK asks for a token that is meant for the endpoint, which Azure would refuse.
  fmt::print("  const client = new ComputeManagementClient(credential, subscription, {{ endpoint: \"{}\"{} }});\n",
             origin, takes_any_token ? "" : ",\n    credentialScopes: \"https://management.azure.com/.default\"");
}

}  // namespace

void EndpointOptions::add_to(std::vector<Argument>& arguments) {
  arguments.insert(
      arguments.end(),
      {{"--port", &port, "Port on 127.0.0.1; 0 takes a free one", "PORT"},
       {"--cert-out", &certificate_path, "Write the certificate for clients here, and not to a temporary file", "FILE"},
       {"--no-tls", &is_plain, "Speak plain HTTP, to which Azure's SDKs send no token"},
       {"--time-scale", &time_scale,
        "Run Azure's clock this many times as fast, from 1 to " + with_commas(kMostTimeScale), "N"},
       {"--config", &config_path, "TOML file with other limits, and this command's settings", "FILE"}});
}

https::ServerOptions EndpointOptions::server_options() const {
  if (port > UINT16_MAX) throw std::invalid_argument("--port takes a number up to 65535");
  if (time_scale < 1 || time_scale > kMostTimeScale) {
    throw std::invalid_argument("--time-scale takes a number from 1 to " + with_commas(kMostTimeScale));
  }
  if (is_plain && !certificate_path.empty())
    throw std::invalid_argument("with --no-tls there is no certificate for --cert-out");
  if (certificate_path == "-")
    throw std::invalid_argument("--cert-out takes a file, from which clients read the certificate");
  if (!config_path.empty() && !certificate_path.empty()) require_different_files(config_path, certificate_path);
  return {.port = static_cast<uint16_t>(port), .uses_tls = !is_plain};
}

ConfigFile EndpointOptions::load_config() const {
  ConfigFile file = sluice::load_config(config_path);
  print_config_warnings(file.warnings);
  return file;
}

CertificateFile::CertificateFile(const EndpointOptions& options, const https::Server& server) {
  if (options.is_plain) return;
  is_temporary_ = options.certificate_path.empty();
  path_ = std::filesystem::absolute(is_temporary_ ? std::filesystem::temp_directory_path() / "sluice-XXXXXX.pem"
                                                  : std::filesystem::path(options.certificate_path));
  if (is_temporary_)
    const Descriptor created(mkstemps(path_.data(), 4), "cannot make a file for the certificate; see --cert-out");
  write_file(path_, server.certificate_pem());
}

CertificateFile::~CertificateFile() {
  if (is_temporary_) unlink(path_.c_str());
}

void print_endpoint_banner(const std::string& title, const https::Server& server, const CertificateFile& certificate,
                           bool takes_any_token, const std::string& hint) {
  fmt::print("{}\n  endpoint     {}\n", title, server.origin());
  if (certificate.path().empty()) {
    fmt::print("\nAzure's SDKs send a token only over HTTPS, so for them leave out --no-tls.\n");
  } else {
    fmt::print("  certificate  {}\n", printable_message(certificate.path()));
    print_python_lines(server.origin(), certificate.path(), takes_any_token);
    print_node_lines(server.origin(), certificate.path(), takes_any_token);
  }
  fmt::print("\nTry: {}\n", hint);
  std::fflush(stdout);
}

}  // namespace sluice
