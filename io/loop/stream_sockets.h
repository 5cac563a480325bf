// What both loops need to know about stream sockets: their addresses and their queues.
#pragma once

#include <cstddef>

#include "io/net/peer.h"

namespace sluice {

// A listener that finds no descriptor free rests for this long, since trying again at once would spin.
inline constexpr int kAcceptRestMs = 100;

Peer peer_of(int socket);

// Whether the connect is over, or else whether a read would not have to wait.
bool is_ready(int socket, bool is_connecting);
size_t bytes_in_send_queue(int socket);

}  // namespace sluice
