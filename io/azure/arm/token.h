#pragma once

#include <string>

#include "io/azure/https/message.h"

namespace sluice::arm {

// Who a bearer token says that it is for. Neither is a secret, and nothing is verified. Both are empty unless the
// token is a JWT.
struct TokenIdentity {
  std::string application = {};  // `appid`, or `azp`
  std::string principal = {};    // `oid`, or else the application
};

TokenIdentity identity_of(const https::Request& request);

}  // namespace sluice::arm
