#pragma once

#include "engine/pools/records.h"

namespace sluice::pools {

// Parts of requests' bodies are saved as text, and later copied into replies unread. Throws std::runtime_error if one
// of them is no longer JSON.
void require_saved_json(const Records& records);

}  // namespace sluice::pools
