// What `simulate` and `size` share: their options, and how they show what they find.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "io/base/json_writer.h"
#include "tools/command.h"
#include "tools/pool/incident_flags.h"
#include "tools/pool/pool_flags.h"
#include "tools/read_flags.h"
#include "tools/report/html_report.h"
#include "tools/report/progress.h"

namespace sluice::pools {

struct StudyOptions {
  StudyOptions();
  void add_to(std::vector<Argument>& arguments);

  PoolFlags pool;
  std::vector<std::string> zones;
  IncidentFlags incidents;
  std::string demand_file;
  ReadFlags reading;
  std::optional<std::string> start;
  std::optional<std::string> judge_from;
  std::string html_file;
  bool json = false;
  std::array<double, 5> seconds = {};  // to create, start, resume, stop and probe
  Prices prices;
};

// A line on the terminal, for as long as this lives.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : progress_(std::move(label), kSteps) {}
  [[nodiscard]] OnProgress callback() {
    return [this](double share) { progress_.update(static_cast<uint64_t>(share * kSteps)); };
  }

 private:
  static constexpr uint64_t kSteps = 1000;
  Progress progress_;
};

// A demand file, and the conditions under which it is replayed.
struct Study {
  explicit Study(const StudyOptions& options);  // throws if the file or an option is wrong

  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string_view state_name(Power power) const;
  [[nodiscard]] TextTable table_of(std::span<const Outcome> outcomes) const;
  void write_members(JsonWriter& json, const Outcome& outcome) const;
  // The first outcome's members, and all of them in an array of the given name.
  [[nodiscard]] std::string json_of(std::span<const Outcome> outcomes, std::string_view array_name) const;

  // The flags that were given, with the size and the state of this pool.
  [[nodiscard]] PoolFlags flags_for(const PoolSpec& pool) const;

  std::string name;
  PoolFlags flags;
  std::vector<Power> powers;  // the states to try
  bool has_dates = false;
  Conditions conditions;
  std::vector<DemandStep> demand;
  std::vector<std::string> file_notes;  // what was left out of the demand file, or assumed about it
};

// The flags that are set, as they would be typed into a shell.
std::string text_of(PoolFlags flags);

}  // namespace sluice::pools
