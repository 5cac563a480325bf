// What a refusal says in its body.
#pragma once

#include "io/base/json_writer.h"
#include "io/protocol/http/decision.h"

namespace sluice {

// Writes the member `error` for a decision that was refused. It never shows a subscription or a resource.
void write_refusal_member(JsonWriter& json, const Decision& decision);

struct AzureRefusal {
  std::string_view policy;
  uint8_t level;
  uint64_t capacity;
  bool is_too_costly;
  uint64_t wall_ms;
  uint64_t retry_after_ms;
};

// Writes that member as Azure Compute does.
void write_azure_refusal_member(JsonWriter& json, const AzureRefusal& refusal);

}  // namespace sluice
