// What Azure's answer says of the buckets that a request was billed to.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "io/azure/https/message.h"
#include "io/azure/pacer/bill.h"
#include "io/azure/pacer/body_fields.h"

namespace sluice::pacer {

// One for each item of the bill. For a 429, one of them is a refusal, unless the bill lacks the bucket at fault.
std::vector<pacing::Reading> readings_of(const Bill& bill, const https::Response& response, const BodyFields& fields);

// The wait that the response asks for, in any of the forms that Azure's SDKs read; at most a day.
std::optional<std::chrono::milliseconds> retry_after_of(const https::Response& response, uint64_t unix_ms);

}  // namespace sluice::pacer
