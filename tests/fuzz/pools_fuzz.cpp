// Each line is a request to the pool routes, `METHOD PATH BODY`, or `+SECONDS` to let time pass. A leading S or P in a
// path is short for the id of a fixed scale set or pool. The lines are run with each kind of shapes, and the whole
// input is also read as a demand file.
#include <algorithm>
#include <cassert>
#include <nlohmann/json.hpp>
#include <sstream>

#include "io/pools/names.h"
#include "io/pools/routes.h"
#include "tools/input/demand_file.h"

namespace sluice::pools {
namespace {

// Larger fleets are legal, and only slow the search down.
constexpr uint64_t kMostMachines = 500;

AdminRequest request_in(const std::string& line) {
  AdminRequest request;
  std::istringstream words(line);
  std::getline(words >> request.method >> request.path, request.body);
  if (request.path.starts_with('S')) request.path.replace(0, 1, id_text({"s", "g", "web"}, kScaleSetType));
  if (request.path.starts_with('P')) request.path.replace(0, 1, id_text({"s", "g", "web"}, kPoolType));
  if (request.body.ends_with(' ')) request.idempotency_key = "key";
  return request;
}

// False if the fleet has grown too large to go on with.
bool check_state(const FleetState& fleet_state) {
  uint64_t machine_count = 0;
  for (const auto& [serial, set] : fleet_state.scale_sets()) {
    assert(set.ready_count() <= set.pooled_count() && set.pooled_count() <= set.target());
    assert(set.activity.paused_until_ms != 0 || set.pooled_count() == set.target());
    assert(set.claimed_count <= set.instances.size());
    machine_count += set.machine_count;
  }
  return machine_count <= kMostMachines;
}

void run_requests(const std::string& input, bool azure_shapes) {
  Fleet fleet({.note_changes = true}, {});
  fleet.advance(1);
  const Throttle unpaced;
  const RouteContext context{.fleet = fleet, .throttle = unpaced, .azure_shapes = azure_shapes};
  std::istringstream lines(input);
  for (std::string line; std::getline(lines, line) && check_state(fleet.fleet_state());) {
    if (line.starts_with('+')) {
      fleet.advance(fleet.fleet_state().now_ms() + std::strtoull(line.c_str(), nullptr, 10) % 100'000 * 1000);
      continue;
    }
    std::ignore = fleet.take_changes();
    const AdminRequest request = request_in(line);
    const RouteResult reply = route(context, request);
    const std::optional<AdminResponse> response = reply.response ? reply.response : reply.poll(context, true);
    const bool has_no_body = azure_shapes && response && (response->status == 202 || response->status == 204);
    assert(response && (has_no_body || nlohmann::json::accept(response->body)));
    if (response->status >= 400 || request.method == "GET") assert(!fleet.fleet_state().has_changes());
  }
}

void read_as_demand(const std::string& input) {
  try {
    LineReader lines("demand", input);
    const std::vector<DemandStep> steps = read_demand(lines);
    assert(std::is_sorted(steps.begin(), steps.end(), [](auto& a, auto& b) { return a.time_ms < b.time_ms; }));
    for (const DemandStep& step : steps) assert(step.instances <= kMaxInstances);
  } catch (const std::runtime_error& refusal) {
    assert(std::string_view(refusal.what()).find("demand") != std::string_view::npos);
  }
}

}  // namespace
}  // namespace sluice::pools

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string input(data, data + size);
  for (const bool azure_shapes : {false, true}) sluice::pools::run_requests(input, azure_shapes);
  sluice::pools::read_as_demand(input);
  return 0;
}
