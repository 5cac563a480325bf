#include "tools/load/soak.h"

#include <fmt/core.h>

#include <random>

#include "io/base/text.h"
#include "io/stats/status_pages.h"
#include "tools/load/driver.h"
#include "tools/load/report.h"

namespace sluice::load {
namespace {

constexpr uint64_t kWarmUpParts = 4;  // the first quarter of the run is a warm-up, after which memory is first measured
constexpr uint64_t kFlatWithinBytes = 2 << 20;

// A random ending gives subscriptions that the server has never seen. Their buckets start full and start refilling
// during this run, so the most that they may admit can be computed exactly.
std::string unused_guid_tail() {
  std::random_device entropy;
  return fmt::format("-50a4-4c1e-{:04x}-{:04x}{:08x}", entropy() & 0xffff, entropy() & 0xffff, entropy());
}

uint64_t resident_bytes(const AdminClient& admin) {
  const auto status = read_stats_page(admin.call({"GET", "/v1/stats"}));
  if (!status || status->server.resident_bytes == 0) {
    throw std::runtime_error(admin.address() + " does not report its memory; is it Sluice's admin port?");
  }
  return status->server.resident_bytes;
}

int64_t allowance(const Limit& limit, const Policy& policy, double server_ms) {
  const double periods = server_ms / policy.period_ms;
  const double refills = (policy.refill == Refill::smooth ? periods : std::floor(periods)) * limit.refill;
  return limit.capacity + static_cast<int64_t>(std::min(refills, 0x1p62));
}

// Returns how many buckets admitted more than `allowed`.
size_t audit(std::string_view level, std::span<const int64_t> net_admitted, int64_t allowed, Findings& findings) {
  const size_t over =
      std::count_if(net_admitted.begin(), net_admitted.end(), [&](int64_t net) { return net > allowed; });
  const int64_t most = *std::max_element(net_admitted.begin(), net_admitted.end());
  findings.lines +=
      fmt::format("{} of {} {} buckets are over: the busiest admitted {} beyond its refunds, of {} allowed\n",
                  with_commas(over), with_commas(net_admitted.size()), level, most, allowed);
  findings.json_members.emplace_back([=](JsonWriter& json) {
    json.begin_object(level);
    json.member("over", over);
    json.member("most", most);
    json.member("allowed", allowed);
    json.end_object();
  });
  return over;
}

size_t audit_buckets(const Traffic& traffic, const Policy& policy, double server_ms, Findings& findings) {
  size_t over = 0;
  if (policy.resource) {
    over += audit("resource", traffic.net_admitted, allowance(*policy.resource, policy, server_ms), findings);
  }
  if (policy.subscription) {
    const KeySpace& keys = traffic.workload.keys;
    std::vector<int64_t> sums(keys.subscription_count());
    for (uint32_t key = 0; key < keys.count; ++key) sums[keys.subscription_of(key)] += traffic.net_admitted[key];
    over += audit("subscription", sums, allowance(*policy.subscription, policy, server_ms), findings);
  }
  return over;
}

uint64_t warm_up_part(uint64_t whole) { return whole == kNever ? kNever : (whole + kWarmUpParts - 1) / kWarmUpParts; }
uint64_t remaining_part(uint64_t whole) { return whole == kNever ? kNever : whole - warm_up_part(whole); }

}  // namespace

bool soak(Workload workload, const Policy& policy, uint64_t time_scale, const AdminClient& admin) {
  workload.keys.guid_tail = unused_guid_tail();
  Traffic traffic(workload);
  traffic.refund = RequestTemplate::native(workload.keys, workload.policy, Operation::refund, workload.batch);
  traffic.net_admitted.resize(workload.keys.count);
  resident_bytes(admin);  // fails now, and not after the warm-up, if the admin address is wrong
  Driver driver(traffic);

  const uint64_t began_ns = clock_ns();
  driver.run(warm_up_part(workload.duration_ns), warm_up_part(workload.check_count));
  const uint64_t warm_bytes = resident_bytes(admin);
  driver.run(remaining_part(workload.duration_ns), remaining_part(workload.check_count));
  // The server rounds a bucket's start to a whole millisecond of its own clock, so one more is allowed.
  const double server_ms = static_cast<double>(clock_ns() - began_ns) / 1e6 * static_cast<double>(time_scale) + 1;
  const uint64_t final_bytes = resident_bytes(admin);

  Findings findings;
  const bool exact = audit_buckets(traffic, policy, server_ms, findings) == 0;
  const bool flat = final_bytes <= warm_bytes + kFlatWithinBytes;
  findings.lines += fmt::format("memory {}: {} bytes after a quarter of the run, {} at its end\nthe soak {}\n",
                                flat ? "stayed flat" : "grew", with_commas(warm_bytes), with_commas(final_bytes),
                                exact && flat ? "passed" : "failed");
  findings.json_members.emplace_back([=](JsonWriter& json) {
    json.member("warm_bytes", warm_bytes);
    json.member("final_bytes", final_bytes);
    json.member("exact", exact);
    json.member("flat", flat);
  });
  print_report(traffic.counts, findings, workload.json);
  return exact && flat;
}

}  // namespace sluice::load
