#pragma once

#include <memory>

#include "io/protocol/codec.h"

namespace sluice {

std::unique_ptr<Codec> make_redis_codec();

}  // namespace sluice
