#include "io/azure/arm/token.h"

#include <openssl/evp.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/azure/arm/route_headers.h"

namespace sluice::arm {
namespace {

constexpr size_t kMaxClaimBytes = 128;

// Empty if the text is not base64url.
std::string from_base64url(std::string text) {
  std::replace(text.begin(), text.end(), '-', '+');
  std::replace(text.begin(), text.end(), '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), text.size());
  return size < 0 ? "" : bytes.substr(0, bytes.find('\0'));  // the padding decodes to NULs
}

}  // namespace

TokenIdentity identity_of(const https::Request& request) {
  const std::string_view token = bearer_token_in(request);
  if (std::count(token.begin(), token.end(), '.') != 2) return {};
  const size_t start = token.find('.') + 1;
  const auto claims =
      nlohmann::json::parse(from_base64url(std::string(token.substr(start, token.rfind('.') - start))), nullptr, false);
  const auto claim = [&](const char* name, const std::string& otherwise) {
    const auto found = claims.find(name);
    return found != claims.end() && found->is_string() ? found->get<std::string>().substr(0, kMaxClaimBytes)
                                                       : otherwise;
  };
  const std::string application = claim("appid", claim("azp", ""));
  return {application, claim("oid", application)};
}

}  // namespace sluice::arm
