#pragma once

#include <string_view>

#include "io/protocol/batch.h"

namespace sluice {

// Whether a datagram gets an answer. Answering scraps or replies would let two servers be set on each other.
bool deserves_answer(std::string_view datagram);

// Adds exactly one reply for such a datagram to a batch that is not full.
void read_datagram(std::string_view datagram, Batch& batch);

}  // namespace sluice
