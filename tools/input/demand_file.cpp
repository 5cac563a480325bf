#include "tools/input/demand_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "io/base/text.h"
#include "tools/input/record_file.h"

namespace sluice::pools {
namespace {

enum : size_t { kTime, kInstances, kStart, kEnd, kDate, kJob, kState };
constexpr Meaning kMeanings[] = {
    {"time", "time timestamp ts datetime timegenerated date"},
    {"instances", "instances instancecount replicas machines vms nodes demand count"},
    {"start", "start starttime startedat started startdate begin begintime createdat creationtime created"},
    {"end",
     "end endtime endedat ended enddate finish finishtime finishedat completedat completiontime stop stoptime "
     "deletedat deletiontime deleted"},
    {"date", "date"},
    {"job", "jobid jobidraw"},
    {"state", "state status"},
};

struct Count {
  FileTime time;
  uint64_t instances;
  size_t line;
};

struct Job {
  std::optional<FileTime> start;
  std::optional<FileTime> end;
  size_t line;
};

int64_t ms_of(const FileTime& time) { return time.ns() / 1'000'000; }

// Spreadsheets write 12 as 12.0 or 12,00. A point or comma with three digits after it could mark thousands, so 1.000 is
// refused.
uint64_t parse_instances(std::string_view text) {
  const char* end = text.data() + text.size();
  uint64_t count = 0;
  const auto read = std::from_chars(text.data(), end, count);
  const std::string_view rest(read.ptr, end);
  const bool is_whole = rest.empty() || (rest.find_first_of(".,") == 0 && rest.size() != 4 &&
                                         rest.find_first_not_of('0', 1) == std::string_view::npos);
  if (read.ec != std::errc{} || !is_whole || count > kMaxInstances) {
    throw std::invalid_argument(fmt::format("instances {} must be a whole number from 0 to {}, in plain digits",
                                            in_quotes(text), kMaxInstances));
  }
  return count;
}

// As databases, data frames, schedulers and Go write it.
bool is_missing(std::string_view cell) {
  return cell.starts_with("0001-01-01") ||
         equals_any_folded(cell, {"", "-", "null", "none", "na", "n/a", "nan", "nat", "unknown"});
}

// Slurm lists the steps of job 7 after it, as 7.batch and 7.0. In anyone else's column of ids, 7.1 may be a job.
bool is_step_of(std::string_view job, const ColumnFinder& columns) {
  const std::string_view id = columns[kJob];
  return columns.column_of(kJob).starts_with("JobID") && !job.empty() && id.starts_with(job) &&
         id.substr(job.size()).starts_with('.');
}

bool never_ran(const ColumnFinder& columns) {
  if (!is_missing(columns[kStart])) return false;
  const std::string state = lower_case(columns[kState]);
  return std::ranges::any_of(std::array{"pending", "queued", "waiting", "created", "cancel", "skipped", "manual"},
                             [&](std::string_view word) { return state.starts_with(word); });
}

bool ends_before_start(const Job& job) { return job.start && job.end && ms_of(*job.end) < ms_of(*job.start); }

Job read_job(RecordFile& file) {
  const auto time_in = [&](size_t meaning) {
    return is_missing(file.columns()[meaning]) ? std::nullopt : std::optional(file.read_time(meaning));
  };
  const std::string_view start = file.columns()[kStart];
  const std::string_view end = file.columns()[kEnd];
  Job job{time_in(kStart), time_in(kEnd), file.record().line()};
  if (ends_before_start(job) && job.start->is_settled() && job.end->is_settled()) {
    throw std::invalid_argument(fmt::format("end {} is before start {}", in_quotes(end), in_quotes(start)));
  }
  return job;
}

DemandTrace trace_of(std::vector<Count>& counts, const LineReader& lines) {
  const auto is_earlier = [](const Count& a, const Count& b) { return ms_of(a.time) < ms_of(b.time); };
  // In a sorted file, rows with equal times apply in file order. In an unsorted file that order means nothing, so two
  // different counts for one time are an error.
  if (!std::is_sorted(counts.begin(), counts.end(), is_earlier)) {
    std::stable_sort(counts.begin(), counts.end(), is_earlier);
    const auto clash = std::adjacent_find(counts.begin(), counts.end(), [](const Count& a, const Count& b) {
      return ms_of(a.time) == ms_of(b.time) && a.instances != b.instances;
    });
    if (clash != counts.end()) {
      lines.fail(clash[1].line,
                 fmt::format("line {} has another count for the same time, and the rows are out of order, "
                             "so either could be the later; sort them, oldest first",
                             clash->line));
    }
  }
  const int64_t first_ms = ms_of(counts.front().time);
  std::vector<DemandStep> steps;
  steps.reserve(counts.size());
  for (const Count& count : counts)
    steps.push_back({static_cast<uint64_t>(ms_of(count.time) - first_ms), count.instances});
  return {static_cast<uint64_t>(first_ms), std::move(steps)};
}

DemandTrace trace_of(const std::vector<Job>& jobs, const LineReader& lines) {
  struct Event {
    int64_t time_ms;
    bool starts;
  };
  std::vector<Event> events;
  std::vector<DemandStep> steps(1);
  for (const Job& job : jobs) {
    steps[0].instances += job.start ? 0 : 1;
    if (job.start) events.push_back({ms_of(*job.start), true});
    if (job.end) events.push_back({ms_of(*job.end), false});
  }
  if (events.empty()) lines.fail(0, "no job has a start or an end");
  std::stable_sort(events.begin(), events.end(), [](const Event& a, const Event& b) { return a.time_ms < b.time_ms; });
  for (const Event& event : events) {
    const uint64_t running = event.starts ? steps.back().instances + 1 : steps.back().instances - 1;
    steps.push_back({static_cast<uint64_t>(event.time_ms - events.front().time_ms), running});
  }
  if (std::ranges::max(steps, {}, &DemandStep::instances).instances > kMaxInstances) {
    lines.fail(0, fmt::format("more than {} jobs run at once", kMaxInstances));
  }
  return {static_cast<uint64_t>(events.front().time_ms), std::move(steps)};
}

// A file may have the columns of both kinds, and then --column says which is meant.
FileContents contents_for(const ReadOptions& options) {
  FileContents contents{kMeanings, {{kTime, kInstances}, {kStart, kEnd}}, "time, instances or with start, end"};
  for (const NamedColumn& named : options.columns) {
    const size_t meaning = std::ranges::find(kMeanings, lower_case(named.meaning), &Meaning::name) - kMeanings;
    if (meaning > kEnd) {
      throw std::runtime_error("--column of a demand file is for time, instances, start or end, and not for " +
                               in_quotes(named.meaning));
    }
    if (contents.layouts.size() > 1) contents.layouts.erase(contents.layouts.begin() + (meaning < kStart ? 1 : 0));
  }
  return contents;
}

// Jobs may have a date and a count of nodes beside their start and end, so those only win by their own names.
bool holds_counts(const ColumnFinder& columns, const FileContents& contents) {
  if (contents.layouts.size() == 1 && contents.layouts[0][0] == kStart) return false;
  if (!columns.has(kTime) || !columns.has(kInstances)) return false;
  const bool has_own_names =
      equal_folded(columns.column_of(kTime), "time") && equal_folded(columns.column_of(kInstances), "instances");
  return has_own_names || contents.layouts.size() == 1 || !columns.has(kStart) || !columns.has(kEnd);
}

void note_assumptions(const std::vector<Job>& jobs, std::string_view unused_column, DemandTrace& trace) {
  std::vector<std::string>& notes = trace.notes;
  if (const size_t count = std::ranges::count_if(jobs, [](const Job& job) { return !job.start; }); count > 0) {
    notes.push_back(fmt::format("Jobs with no start count from the beginning: {}.", with_commas(count)));
  }
  if (!unused_column.empty()) {
    notes.push_back("Each job counts as one instance, whatever its column " + in_quotes(unused_column) + " says.");
  }
  if (trace.first_ms < kEarliestDateMs && trace.first_ms + trace.steps.back().time_ms >= 10 * kEarliestDateMs) {
    notes.emplace_back(
        "The file has dates, and also a time before 1973. If 0 stands for no time, leave its cell empty.");
  }
}

}  // namespace

DemandTrace read_demand_trace(LineReader& lines, const ReadOptions& options) {
  const FileContents contents = contents_for(options);
  UnusedRows unused;
  RecordFile file(lines, contents, options, unused);
  const ColumnFinder& columns = file.columns();
  std::vector<Count> counts;
  std::vector<Job> jobs;
  std::string last_job_id;
  std::string unused_column;
  const auto take = [&] {
    if (jobs.empty() && holds_counts(columns, contents)) {
      counts.push_back({file.read_time(kTime, kDate), parse_instances(columns[kInstances]), file.record().line()});
      return true;
    }
    if (!counts.empty() || (!columns.has(kStart) && !columns.has(kEnd))) return false;
    if (is_step_of(last_job_id, columns)) return false;
    last_job_id = columns[kJob];
    if (never_ran(columns)) return false;
    if (columns.has(kInstances)) unused_column = columns.column_of(kInstances);
    jobs.push_back(read_job(file));
    return true;
  };
  while (file.next(take)) continue;

  // The order of day and month may not have been known when these were read.
  std::erase_if(jobs, [&](const Job& job) {
    if (ends_before_start(job)) file.skip_or_fail(lines.message(job.line, "the end is before the start"));
    return ends_before_start(job);
  });
  if (counts.empty() && jobs.empty()) lines.fail(0, "it has a header and no rows");
  DemandTrace trace = counts.empty() ? trace_of(jobs, lines) : trace_of(counts, lines);
  trace.notes = unused.sentences("demand");
  note_assumptions(jobs, unused_column, trace);
  return trace;
}

}  // namespace sluice::pools
