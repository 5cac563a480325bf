#pragma once

#include "io/base/descriptor.h"
#include "io/net/address.h"

namespace sluice {

// A non-blocking socket of this type (SOCK_STREAM or SOCK_DGRAM) that has begun to connect. It becomes writable once
// the attempt is over. Throws std::system_error if the attempt fails at once.
Descriptor start_connecting(const Address& address, int type);

// How the attempt ended: 0, or an errno value.
int connect_error_of(int socket);

}  // namespace sluice
