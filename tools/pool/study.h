// What `simulate` and `size` share: their options, and how they show what they find.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "tools/command.h"
#include "tools/pool/pool_flags.h"
#include "tools/report/html_report.h"

namespace sluice::pools {

inline constexpr std::array<Power, 3> kEveryPower = {Power::running, Power::deallocated, Power::hibernated};

struct StudyOptions {
  StudyOptions();
  void add_to(std::vector<Argument>& arguments);

  PoolFlags pool;
  std::string demand_file;
  std::string html_file;
  bool json = false;
  std::array<double, 4> seconds = {};  // to create, start, resume and stop
  Prices prices;
};

// A demand file, and the conditions under which it is replayed.
struct Study {
  explicit Study(const StudyOptions& options);  // throws if the file or an option is wrong

  [[nodiscard]] Outcome run(const PoolShape& shape) const { return simulate(demand, shape, conditions); }
  [[nodiscard]] std::string summary() const;
  // A page with the summary, the conditions and the table.
  [[nodiscard]] HtmlReport report(const std::string& title, const TextTable& table) const;
  void add_timeline(HtmlReport& report, const PoolShape& shape) const;

  std::string name;
  Conditions conditions;
  std::vector<DemandStep> demand;
};

std::string flags_of(const PoolShape& shape);
TextTable outcome_table(std::span<const Outcome> outcomes);
// The first outcome's members, and all of them in an array of the given name.
std::string outcomes_json(std::span<const Outcome> outcomes, std::string_view array_name);

}  // namespace sluice::pools
