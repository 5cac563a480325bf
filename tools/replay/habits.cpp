#include "tools/replay/habits.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <unordered_map>

namespace sluice {
namespace {

constexpr auto kSignedNsPerMs = static_cast<int64_t>(kNsPerMs);
constexpr int64_t kNever = INT64_MIN;
// A backlog is followed for this long past the end of the log. By then nothing but paced requests is left.
constexpr int64_t kLongestBacklogNs = 62 * kDayMs * kNsPerMs;

// The median of gaps, which are sorted, if their middle half is within a factor of two of it. Otherwise 0.
int64_t regular_gap_ns(std::span<const std::pair<uint32_t, int64_t>> gaps) {
  if (gaps.size() < 2) return 0;
  const size_t quarter = gaps.size() / 4;
  const int64_t median = gaps[gaps.size() / 2].second;
  return gaps[quarter].second >= median / 2 && gaps[gaps.size() - 1 - quarter].second / 2 <= median ? median : 0;
}

int64_t earliest_ns(const Pace& pace, int64_t last_ns) {
  const auto interval_ns = static_cast<int64_t>(pace.interval_ms * kNsPerMs);
  return interval_ns == 0 || last_ns == kNever ? kNever : last_ns + interval_ns;
}

}  // namespace

Habits::Habits(const Replay& replay, const Origins& origins)
    : log_(replay.judged_log()), stream_by_request_(replay.requests().size()) {
  std::map<std::array<uint32_t, 4>, uint32_t> habit_numbers;
  std::unordered_map<uint64_t, uint32_t> stream_numbers;
  for (const Sending& sending : log_) {
    const Origin& origin = origins.of_requests[sending.request];
    const ReplayedCheck& last_check = replay.all_checks_of(replay.requests()[sending.request]).back();
    const uint32_t region = replay.buckets()[last_check.subscription].region;
    const auto [habit, is_new_habit] =
        habit_numbers.try_emplace({origin.caller, origin.operation, origin.subscription, region}, habits.size());
    if (is_new_habit) habits.push_back({origin, region});
    habits[habit->second].origin.is_read &= origin.is_read;
    const auto [stream, is_new_stream] =
        stream_numbers.try_emplace(uint64_t{habit->second} << 32 | origin.resource, streams.size());
    if (is_new_stream) streams.push_back({habit->second, origin.resource});
    stream_by_request_[sending.request] = stream->second;
  }
  find_polls();
  rule_out_crawls(origins);
}

void Habits::find_polls() {
  std::vector<int64_t> last_ns(streams.size(), kNever);
  std::vector<std::pair<uint32_t, int64_t>> gaps;  // each with its stream
  for (const Sending& sending : log_) {
    const uint32_t stream = stream_of(sending.request);
    const int64_t before_ns = std::exchange(last_ns[stream], sending.time_ns);
    if (before_ns != kNever && habits[streams[stream].habit].origin.is_read) {
      gaps.emplace_back(stream, sending.time_ns - before_ns);
    }
  }
  std::sort(gaps.begin(), gaps.end());
  for (size_t first = 0, end = 0; first < gaps.size(); first = end) {
    while (end < gaps.size() && gaps[end].first == gaps[first].first) ++end;
    const int64_t gap_ns = regular_gap_ns(std::span(gaps).subspan(first, end - first));
    streams[gaps[first].first].poll_interval_ms = (gap_ns + kSignedNsPerMs / 2) / kSignedNsPerMs;
  }
}

// Where a route names no resource, one stream may read many things once each. Reading less often would lose work.
void Habits::rule_out_crawls(const Origins& origins) {
  std::vector<std::pair<uint32_t, uint32_t>> reads;  // each with its stream and its path
  for (const Sending& sending : log_) {
    const uint32_t stream = stream_of(sending.request);
    if (streams[stream].poll_interval_ms > 0)
      reads.emplace_back(stream, origins.of_requests[sending.request].path_hash);
  }
  std::sort(reads.begin(), reads.end());
  std::vector<int64_t> repeats_less_firsts(streams.size());
  for (size_t at = 0; at < reads.size(); ++at) {
    repeats_less_firsts[reads[at].first] += at > 0 && reads[at] == reads[at - 1] ? 1 : -1;
  }
  for (size_t stream = 0; stream < streams.size(); ++stream) {
    if (repeats_less_firsts[stream] < 0) streams[stream].poll_interval_ms = 0;
  }
}

std::vector<Sending> Habits::paced_log() const {
  std::vector<int64_t> stream_last_ns(streams.size(), kNever);
  std::vector<int64_t> habit_last_ns(habits.size(), kNever);
  std::vector<Sending> paced;
  paced.reserve(log_.size());
  for (const Sending& logged : log_) {
    const Stream& stream = streams[stream_of(logged.request)];
    int64_t& of_stream_ns = stream_last_ns[stream_of(logged.request)];
    int64_t& of_habit_ns = habit_last_ns[stream.habit];
    if (stream.polls_less() && of_stream_ns >= logged.time_ns) continue;
    const int64_t time_ns = std::max(
        {logged.time_ns, earliest_ns(stream.pace, of_stream_ns), earliest_ns(habits[stream.habit].pace, of_habit_ns)});
    if (time_ns > log_.back().time_ns + kLongestBacklogNs) continue;
    of_stream_ns = of_habit_ns = time_ns;
    paced.push_back({time_ns, logged.request});
  }
  std::sort(paced.begin(), paced.end());
  return paced;
}

}  // namespace sluice
