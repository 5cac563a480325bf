#pragma once

#include <vector>

#include "io/base/descriptor.h"

namespace sluice {

// Makes a non-blocking listener refuse new connections, and returns those that waited in its queue, which closing it
// would reset. It acts on the socket and not on the descriptor, so it is not for a socket that was passed to us.
std::vector<Descriptor> close_listener(int listener);

}  // namespace sluice
