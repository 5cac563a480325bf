// Private to call.cpp and response.cpp.
#pragma once

#include <cstdint>

#include "io/protocol/rls/call.h"

namespace sluice {

// What a reply must remember of a descriptor until the batch has its answers. A reply's text is a row of these, and
// each whose source has a limit has one of the reply's checks.
struct PlannedDescriptor {
  const RlsNode* node;
  RlsStatus::Source source;
  RlsUnit unit;
  uint16_t series;
};

}  // namespace sluice
