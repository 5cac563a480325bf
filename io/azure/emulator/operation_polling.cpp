#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/protocol/http/json.h"
#include "tables/azure/region.h"

namespace sluice::emulator {
namespace {

const AsyncOperation& operation_in(Cloud& cloud, const Call& call) {
  const std::string& id = call.names.back();
  cloud.operations.retry_if_overdue(id, cloud.now_ms);
  const AsyncOperation* operation = cloud.operations.find(id);
  const bool names_location = call.names.size() > 2;
  if (operation != nullptr &&
      equal_folded(ancestor_of(operation->resource_id, kSubscriptionDepth), ancestor_of(call.id, kSubscriptionDepth)) &&
      (!names_location || plain_location(call.names[2]) == operation->location)) {
    return *operation;
  }
  throw ArmError(404, "NotFound",
                 fmt::format("The operation '{}' was not found. Of those that have ended, the latest {} are kept.", id,
                             cloud.options.config.emulator.max_operations));
}

// What Azure-AsyncOperation leads to.
https::Response status_of(const Cloud& cloud, const AsyncOperation& operation) {
  const Outcome& outcome = operation.outcome;
  https::Response response =
      https::json_response(200, json_object([&](JsonWriter& json) {
                             json.member("name", operation.id);
                             json.member("status", !operation.has_ended         ? "InProgress"
                                                   : outcome.error_code.empty() ? "Succeeded"
                                                                                : "Failed");
                             json.member("startTime", time_text(operation.start_ms));
                             if (operation.has_ended) json.member("endTime", time_text(operation.end_ms));
                             if (!outcome.error_code.empty())
                               write_error_member(json, outcome.error_code, outcome.error_message);
                             if (outcome.output.empty()) return;
                             json.begin_object("properties");
                             json.member("output", JsonRaw{outcome.output});
                             json.end_object();
                           }));
  if (!operation.has_ended) response.headers.push_back(cloud.retry_after(operation));
  return response;
}

// What Location leads to.
https::Response result_of(const Cloud& cloud, const Call& call, const AsyncOperation& operation) {
  const Outcome& outcome = operation.outcome;
  if (!operation.has_ended) return cloud.accepted(call, operation);
  if (!outcome.error_code.empty()) return https::error_response(409, outcome.error_code, outcome.error_message);
  return https::json_response(200, outcome.output);
}

}  // namespace

void add_operation_polling(Cloud& cloud) {
  for (const char* word : {"operations", "operationStatuses"}) {
    cloud.route("GET", fmt::format("/subscriptions/*/providers/*/locations/*/{}/*", word), [&](const Call& call) {
      const AsyncOperation& operation = operation_in(cloud, call);
      return equal_folded(call.query("monitor"), "true") ? result_of(cloud, call, operation)
                                                         : status_of(cloud, operation);
    });
  }
  cloud.route("GET", "/subscriptions/*/operationresults/*",
              [&](const Call& call) { return result_of(cloud, call, operation_in(cloud, call)); });
}

}  // namespace sluice::emulator
