#include "tools/load/report.h"

#include <fmt/core.h>

#include "io/formats/text.h"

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

void print_report(const Tally& tally, const Findings& findings, bool json) {
  const Count counts[] = {{"admitted", tally[Verdict::admitted]},
                          {"throttled", tally[Verdict::throttled]},
                          {"too_costly", tally[Verdict::too_costly]},
                          {"overloaded", tally[Verdict::overloaded]},
                          {"errors", tally[Verdict::error]},
                          {"refunds", tally.refunds},
                          {"lost", tally.lost},
                          {"unsent", tally.unsent}};
  const auto latency_us = [&](double share) { return static_cast<double>(tally.latency_ns.quantile(share)) / 1000; };
  if (json) {
    fmt::print(R"({{"decisions":{},"seconds":{:.6f},"decisions_per_second":{})", tally.decisions(), tally.seconds(),
               tally.decisions_per_second());
    for (const Count& count : counts) fmt::print(R"(,"{}":{})", count.name, count.value);
    for (const Quantile& each : kQuantiles) fmt::print(R"(,"{}_us":{:.3f})", each.name, latency_us(each.share));
    fmt::print("{}}}\n", findings.json_members);
    return;
  }
  fmt::print("{} decisions in {:.2f} s: {} a second\n", with_commas(tally.decisions()), tally.seconds(),
             with_commas(tally.decisions_per_second()));
  for (const Count& count : counts) {
    if (count.value != 0) fmt::print("  {:<11}{:>15}\n", count.name, with_commas(count.value));
  }
  fmt::print("latency of a request, in µs:");
  for (const Quantile& each : kQuantiles) fmt::print("  {} {:.1f}", each.name, latency_us(each.share));
  fmt::print("\n{}", findings.lines);
}

}  // namespace sluice::load
