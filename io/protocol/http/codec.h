#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/protocol/codec.h"

namespace sluice {

// `allowed_hosts`, which outlives the codec, is for is_trusted_caller().
std::unique_ptr<Codec> make_http_codec(const std::vector<std::string>& allowed_hosts);

}  // namespace sluice
