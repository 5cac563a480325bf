#include "tools/pool/study_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/base/duration_text.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kSizesPerKeep = 12;
constexpr uint64_t kSizesPlotted = 30;
// The cost plot reaches to so many times the chosen pool's cold share, and over at least so many percent.
constexpr double kColdSharesPlotted = 5;
constexpr double kLeastPercentPlotted = 2;
constexpr double kLinearCostRatio = 4;

// The search tried only pools near its goal. These show what a lower goal would save, and a higher one cost.
std::vector<Outcome> pools_around(const Study& study, const Sizing& sizing) {
  std::vector<PoolShape> shapes;
  for (const Power power : study.powers) {
    uint64_t keep = 0;
    for (const Outcome& choice : sizing.choices) {
      if (choice.shape.power == power) keep = std::max({keep, choice.shape.min_ready, uint64_t{1}});
    }
    for (uint64_t step = 0; step <= kSizesPlotted && keep != 0; ++step) {
      const uint64_t size = std::min((keep * step + kSizesPerKeep - 1) / kSizesPerKeep, kMaxPoolSize);
      if (step == 0 || size != shapes.back().max_ready) shapes.push_back({size, size, power});
    }
  }
  ProgressBar progress("Plotting costs");
  std::vector<Outcome> pools = try_shapes(study.demand, shapes, study.conditions, progress.callback());
  pools.insert(pools.end(), sizing.tried.begin(), sizing.tried.end());
  std::sort(pools.begin(), pools.end(), is_better);
  return pools;
}

// The pools that no other beats on both cost and warm share, with the line cut where it leaves the plot on the left.
std::vector<Plot::Point> frontier_of(std::span<const Outcome> cheapest_first, Power power, double least_percent) {
  std::vector<Plot::Point> points;
  for (const Outcome& outcome : cheapest_first) {
    const Plot::Point point{outcome.warm_percent(), outcome.cost};
    if (outcome.shape.power != power || (!points.empty() && point.x <= points.back().x)) continue;
    if (!points.empty() && points.back().x < least_percent) {
      const Plot::Point outside = points.back();
      const double share = (least_percent - outside.x) / (point.x - outside.x);
      points.clear();
      if (share < 1) points.push_back({least_percent, outside.y + share * (point.y - outside.y)});
    }
    points.push_back(point);
  }
  std::erase_if(points, [&](const Plot::Point& point) { return point.x < least_percent; });
  return points;
}

bool are_alike(const std::vector<Plot::Point>& a, const std::vector<Plot::Point>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Plot::Point& one, const Plot::Point& other) {
    return one.x == other.x && std::abs(one.y - other.y) <= 1e-6 * one.y;
  });
}

}  // namespace

void add_table_and_conditions(HtmlReport& report, const Study& study, const TextTable& table) {
  const Durations& durations = study.conditions.durations;
  const Prices& prices = study.conditions.prices;
  report.add_paragraph(study.summary());
  for (const std::string& note : study.file_notes) report.add_paragraph(note);
  report.add_table(table);
  report.add_paragraph(fmt::format(
      "A machine takes {} to create, {} to start, {} to resume and {} to stop. An hour costs {} for compute, {} for "
      "storage and {} for network. Idle hours and cost are those of the pooled machines alone.",
      format_duration(durations.create_ms), format_duration(durations.start_ms), format_duration(durations.resume_ms),
      format_duration(durations.stop_ms), prices.compute, prices.storage, prices.network));
}

Plot cost_plot(const Study& study, const Sizing& sizing) {
  const Outcome& chosen = sizing.choices.front();
  const double plotted_percent = std::max(kColdSharesPlotted * (100 - chosen.warm_percent()), kLeastPercentPlotted);
  const std::vector<Outcome> pools = pools_around(study, sizing);
  Plot plot{"The least cost found for each warm share", Plot::Axis::number, "scale-outs served warm, %", "cost"};
  double dearest = 0;
  for (const Power power : study.powers) {
    std::vector<Plot::Point> points = frontier_of(pools, power, std::floor(100 - plotted_percent));
    if (points.empty()) continue;
    dearest = std::max(dearest, points.back().y);
    // The two stopped states cost the same, so they share a line. Others can come close, so the later ones are dashed.
    if (!plot.series.empty() && are_alike(plot.series.back().points, points)) {
      plot.series.back().name += fmt::format(" or {}", study.state_name(power));
    } else {
      plot.series.push_back({std::string(study.state_name(power)), std::move(points), false, !plot.series.empty()});
    }
  }
  plot.is_logarithmic = dearest > kLinearCostRatio * chosen.cost;
  plot.marks.push_back({{chosen.warm_percent(), chosen.cost},
                        fmt::format("max {}, min {}, {}: {:.2f}", chosen.shape.max_ready, chosen.shape.min_ready,
                                    study.state_name(chosen.shape.power), chosen.cost)});
  return plot;
}

// Each quantity gets its own plot, since a pool of five would be invisible on the scale of a demand of hundreds. So
// does each pool's size, which swings too much for another to show through it.
void add_timelines(HtmlReport& report, const Study& study, std::span<const PoolSpec> pools,
                   std::span<const std::string_view> names) {
  const uint64_t origin_ms = study.has_dates ? study.conditions.start_unix_ms : 0;
  const auto x_of = [&](uint64_t time_ms) { return static_cast<double>(origin_ms + time_ms) / 1000; };
  const auto plot_of = [&](std::string title, const char* unit) {
    return Plot{std::move(title), study.has_dates ? Plot::Axis::unix_seconds : Plot::Axis::elapsed_seconds,
                study.has_dates ? "date, in UTC" : "time since the start", unit};
  };
  Plot demand = plot_of("Demand", "instances");
  Plot cold = plot_of("Cold starts", "total so far");
  std::vector<Plot> sizes;
  double most_ready = 0;
  const uint64_t judged_from_ms = study.conditions.judged_from_ms;
  for (size_t at = 0; at < pools.size(); ++at) {
    ProgressBar progress("Plotting over time");
    std::vector<TimelinePoint> timeline;
    std::ignore = simulate_pool(study.demand, pools[at], study.conditions, &timeline, progress.callback());
    const auto series_of = [&](std::string_view name, uint64_t TimelinePoint::*count, uint64_t from_ms) {
      Plot::Series series{.name = std::string(name), .steps = true};
      uint64_t before = 0;
      for (const TimelinePoint& point : timeline) {
        if (point.time_ms < from_ms) {
          before = point.*count;
        } else {
          const auto value = static_cast<double>(point.*count - before);
          if (series.points.empty() || series.points.back().y != value || &point == &timeline.back()) {
            series.points.push_back({x_of(point.time_ms), value});
          }
        }
      }
      return series;
    };
    if (at == 0) demand.series.push_back(series_of("instances", &TimelinePoint::instances, 0));
    Plot& size = sizes.emplace_back(
        plot_of(names.empty() ? "Pool size" : fmt::format("Pool size: {}", names[at]), "ready machines"));
    size.series.push_back(series_of("ready machines", &TimelinePoint::ready, 0));
    for (const Plot::Point& point : size.series[0].points) most_ready = std::max(most_ready, point.y);
    cold.series.push_back(series_of(names.empty() ? "total so far" : names[at], &TimelinePoint::cold, judged_from_ms));
    cold.series.back().dashed = at != 0;
  }
  if (judged_from_ms != 0) {
    demand.marks.push_back({{x_of(judged_from_ms), 0}, "judged from here"});
    cold.title += " in the part that is judged";
  }
  report.add_plot(demand);
  for (Plot& size : sizes) {
    size.least_y_max = most_ready;
    report.add_plot(size);
  }
  report.add_plot(cold);
}

}  // namespace sluice::pools
