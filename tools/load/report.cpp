#include "tools/load/report.h"

#include <fmt/core.h>

#include "io/base/text.h"

namespace sluice::load {
namespace {

struct Count {
  std::string_view name;
  uint64_t value;
};

struct Quantile {
  std::string_view name;
  double share;
};
constexpr Quantile kQuantiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}};

}  // namespace

void print_report(const RunCounts& counts, const Findings& findings, bool json) {
  const Count rows[] = {{"admitted", counts[Verdict::admitted]},
                        {"throttled", counts[Verdict::throttled]},
                        {"too_costly", counts[Verdict::too_costly]},
                        {"overloaded", counts[Verdict::overloaded]},
                        {"blocked", counts[Verdict::blocked]},
                        {"errors", counts[Verdict::error]},
                        {"refunds", counts.refunds},
                        {"lost", counts.lost},
                        {"unsent", counts.unsent}};
  const auto latency_us = [&](double share) { return static_cast<double>(counts.latency_ns.quantile(share)) / 1000; };
  if (json) {
    const std::string report = json_object([&](JsonWriter& writer) {
      writer.member("decisions", counts.decisions());
      writer.member("seconds", JsonFixed{counts.seconds(), 6});
      writer.member("decisions_per_second", counts.decisions_per_second());
      for (const Count& count : rows) writer.member(count.name, count.value);
      for (const Quantile& each : kQuantiles) {
        writer.member(std::string(each.name) + "_us", JsonFixed{latency_us(each.share), 3});
      }
      if (counts.offload) {
        writer.member("gso", counts.offload->gso);
        writer.member("gro", counts.offload->gro);
      }
      for (const auto& write_members : findings.json_members) write_members(writer);
    });
    fmt::print("{}\n", report);
    return;
  }
  fmt::print("{} decisions in {:.2f} s: {} a second\n", with_commas(counts.decisions()), counts.seconds(),
             with_commas(counts.decisions_per_second()));
  for (const Count& count : rows) {
    if (count.value != 0) fmt::print("  {:<11}{:>15}\n", count.name, with_commas(count.value));
  }
  if (counts.offload) {
    fmt::print("UDP offload: {} for sending (GSO), {} for receiving (GRO)\n", counts.offload->gso ? "on" : "off",
               counts.offload->gro ? "on" : "off");
  }
  fmt::print("latency of a request, in µs:");
  for (const Quantile& each : kQuantiles) fmt::print("  {} {:.1f}", each.name, latency_us(each.share));
  fmt::print("\n{}", findings.lines);
}

}  // namespace sluice::load
