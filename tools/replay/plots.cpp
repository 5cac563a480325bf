#include "tools/replay/plots.h"

#include <algorithm>
#include <optional>

#include "io/base/duration_text.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr int64_t kMostBins = 500;
constexpr int64_t kLooksPerPlot = 800;  // about one for each pixel, so that the refills between requests show
constexpr double kMostRatioOnLinearScale = 30;

double seconds_of(int64_t time_ns) { return static_cast<double>(time_ns) / kNsPerSecond; }

int64_t bin_seconds_for(int64_t span_seconds) {
  for (const int64_t seconds : {1, 10, 60, 600, 3'600, 21'600}) {
    if (span_seconds / seconds < kMostBins) return seconds;
  }
  return (span_seconds / 86'400 / kMostBins + 1) * 86'400;
}

// Whether some refusals would lie flat on the axis, beside the highest count.
bool hides_refusals(const std::vector<Plot::Point>& admitted, const std::vector<Plot::Point>& refused) {
  const double most =
      std::max(std::ranges::max(admitted, {}, &Plot::Point::y).y, std::ranges::max(refused, {}, &Plot::Point::y).y);
  return std::ranges::any_of(refused,
                             [&](Plot::Point bin) { return bin.y > 0 && bin.y * kMostRatioOnLinearScale < most; });
}

// From when the bucket was last full to the end of its worst spell. With no spell, that is the whole log.
TimeRange draining_of(const WorstBucket& worst, const ReplayedBucket& bucket, std::span<const TokensLeft> left) {
  if (worst.spells.empty()) return {};
  TimeRange draining{0, worst.worst_spell().last_ns};
  const int64_t dry_from_ns = worst.worst_spell().first_ns;
  for (const auto [time_ns, tokens] : left) {
    if (time_ns <= dry_from_ns && tokens >= static_cast<int64_t>(bucket.capacity())) draining.from_ns = time_ns;
  }
  return draining;
}

std::optional<TimeRange> close_up_of(const WorstBucket& worst, const ReplayedBucket& bucket, TimeRange whole) {
  if (worst.spells.empty()) return std::nullopt;
  const DrySpell spell = worst.worst_spell();
  // The margins show the bucket being drained, and starting to refill.
  const int64_t margin_ns =
      std::max({spell.length_ns() / 2, 2 * int64_t{bucket.policy->period_ms} * int64_t{kNsPerMs}, 5 * kNsPerSecond});
  const TimeRange close{std::max(whole.from_ns, spell.first_ns - margin_ns),
                        std::min(whole.to_ns, spell.last_ns + margin_ns)};
  return close.length_ns() < whole.length_ns() / 10 ? std::optional(close) : std::nullopt;
}

Plot plot_of(const WorstBucket& worst, const ReplayedBucket& bucket, std::span<const TokensLeft> left, TimeRange range,
             std::string title) {
  Plot plot{.title = std::move(title),
            .x_axis = Plot::Axis::unix_seconds,
            .x_label = "time (UTC)",
            .y_label = "tokens",
            .series = {{.name = "tokens left", .steps = true}},
            .least_y_max = static_cast<double>(bucket.capacity()),
            .band_name = "refusing",
            .is_low = true};
  for (const auto [time_ns, tokens] : left) {
    if (!range.contains(time_ns)) continue;
    plot.series[0].points.push_back({seconds_of(time_ns), static_cast<double>(std::max<int64_t>(tokens, 0))});
  }
  const auto first = std::ranges::lower_bound(worst.refusals_ns, range.from_ns);
  const auto last = std::ranges::upper_bound(worst.refusals_ns, range.to_ns);
  for (const DrySpell& spell : spells_of({first, last}, range.length_ns() / 200)) {
    plot.bands.push_back({seconds_of(spell.first_ns), seconds_of(spell.last_ns)});
  }
  return plot;
}

}  // namespace

Plot requests_over_time(const Replay& replay, const Totals& totals, const PolicyEntry* policy) {
  const int64_t bin_seconds = bin_seconds_for((totals.last_ns - totals.first_ns) / kNsPerSecond);
  const auto bin_of = [&](int64_t time_ns) { return time_ns / kNsPerSecond / bin_seconds; };
  std::vector<Plot::Point> admitted;
  for (int64_t bin = bin_of(totals.first_ns); bin <= bin_of(totals.last_ns) + 1; ++bin) {
    admitted.push_back({static_cast<double>(bin * bin_seconds), 0});
  }
  std::vector<Plot::Point> refused = admitted;
  for (const ReplayedRequest& request : replay.requests()) {
    if (request.outcome != ReplayedRequest::Outcome::judged) continue;
    const std::optional<bool> is_refused =
        policy != nullptr ? is_refused_by(*policy, replay, request) : request.verdict != Verdict::admitted;
    if (is_refused) ++(*is_refused ? refused : admitted)[bin_of(request.time_ns) - bin_of(totals.first_ns)].y;
  }
  const bool in_decades = hides_refusals(admitted, refused);
  return {.title = policy != nullptr ? policy->name : "All policies",
          .x_axis = Plot::Axis::unix_seconds,
          .x_label = "time (UTC)",
          .y_label = "requests per " + format_duration(bin_seconds * 1000),
          .series = {{policy != nullptr ? "not refused by it" : "admitted", std::move(admitted), true},
                     {"refused", std::move(refused), true}},
          .counts_in_decades = in_decades,
          .is_low = true};
}

std::vector<BucketHistory> histories_of(const Replay& replay, const Totals& totals,
                                        std::span<const WorstBucket> buckets) {
  const TimeRange whole{totals.first_ns, std::max(totals.last_ns, totals.first_ns + kNsPerSecond)};
  std::vector<int64_t> times_ns;
  const auto look_during = [&](TimeRange range) {
    for (int64_t look = 0; look < kLooksPerPlot; ++look) {
      times_ns.push_back(range.from_ns + range.length_ns() / kLooksPerPlot * look);
    }
    times_ns.push_back(range.to_ns);
  };
  look_during(whole);
  std::vector<uint32_t> numbers;
  std::vector<std::optional<TimeRange>> close_ups;
  for (const WorstBucket& worst : buckets) {
    numbers.push_back(worst.number);
    if (const auto& close = close_ups.emplace_back(close_up_of(worst, replay.buckets()[worst.number], whole))) {
      look_during(*close);
    }
  }
  std::ranges::sort(times_ns);

  const std::vector<std::vector<TokensLeft>> left = replay.tokens_left_in(numbers, times_ns);
  std::vector<BucketHistory> histories;
  for (size_t at = 0; at < buckets.size(); ++at) {
    const ReplayedBucket& bucket = replay.buckets()[numbers[at]];
    BucketHistory& history = histories.emplace_back(BucketHistory{draining_of(buckets[at], bucket, left[at])});
    history.plots.push_back(plot_of(buckets[at], bucket, left[at], whole, "The whole log"));
    if (const std::optional<TimeRange>& close = close_ups[at]) {
      history.plots.push_back(plot_of(buckets[at], bucket, left[at], *close,
                                      "From close up, on " + format_time(close->from_ns).substr(0, 10)));
    }
  }
  return histories;
}

}  // namespace sluice
