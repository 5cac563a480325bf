#include "io/server/worker_threads.h"

#include <pthread.h>

#include "io/base/log.h"
#include "io/net/close_listener.h"
#include "io/server/rls_counts.h"

namespace sluice {
namespace {

// Returns false, or throws, if some ring could not be made.
bool await_rings(std::span<std::future<void>> rings, const std::string& io) {
  // Every thread finishes trying before any drops its ring. Otherwise a late ring could get the address of a dropped
  // one, which ThreadSanitizer reports as a race, since it does not see liburing unmap memory.
  for (const std::future<void>& ring : rings) ring.wait();
  try {
    for (std::future<void>& ring : rings) ring.get();
    return true;
  } catch (const std::system_error& error) {
    const bool is_denied = error.code() == std::errc::operation_not_permitted ||
                           error.code() == std::errc::permission_denied ||
                           error.code() == std::errc::function_not_supported;
    const std::string cause =
        std::string("io_uring is not available (") + error.what() + "); " +
        (is_denied ? "a seccomp profile, such as a container's default, or kernel.io_uring_disabled probably forbids it"
                   : "it needs Linux 6.1, and some locked memory for each shard (ulimit -l)");
    if (io == "uring") throw std::runtime_error(cause + "; allow it, or use --io epoll");
    log_warning(cause + "; using epoll");
    return false;
  }
}

}  // namespace

WorkerThreads::WorkerThreads(WorkerGroup& group, const std::string& io, const DecisionPorts& ports,
                             const ServerClock& clock)
    : group_(group), ports_(ports), clock_(clock), stopped_(group.size() + 1) {
  for (uint32_t index = 0; index < group.size(); ++index) arrivals_.emplace_back(group.wakeup(index));
  try {
    const bool tries_uring = io != "epoll";
    std::promise<bool> choice;  // an exception breaks it, which ends the threads that wait for it
    const std::shared_future<bool> chosen = choice.get_future();
    std::vector<std::future<void>> rings;
    std::vector<std::future<Worker*>> workers;
    for (uint32_t index = 0; index < group.size(); ++index) {
      Start start{.tries_uring = tries_uring, .ring_made = {}, .uses_uring = chosen, .worker = {}};
      rings.push_back(start.ring_made.get_future());
      workers.push_back(start.worker.get_future());
      threads_.emplace_back(&WorkerThreads::run, this, index, std::move(start));
    }
    uses_uring_ = tries_uring && await_rings(rings, io);
    choice.set_value(uses_uring_);
    for (std::future<Worker*>& worker : workers) workers_.push_back(worker.get());
  } catch (...) {
    stop();
    throw;
  }
}

WorkerThreads::~WorkerThreads() {
  if (!has_drained_) let_connections_take_leave();
  stop();
}

// Every worker runs until the last connection has left, since one may hold a shard for which another's batch waits.
void WorkerThreads::let_connections_take_leave() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kLeaveMs);
  for (;;) {
    bool is_any_leaving = false;
    for (Worker* each : workers_) {
      each->call([&](Worker& worker) { is_any_leaving |= worker.connections().announce_stop(); });
    }
    if (!is_any_leaving || std::chrono::steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

// The last worker is asked first. It accepts from passed listeners, so once it is done, no other gets a new connection.
bool WorkerThreads::drain(StopStage stage) {
  has_drained_ = true;
  bool is_busy = false;
  for (auto each = workers_.rbegin(); each != workers_.rend(); ++each) {
    (*each)->call([&](Worker& worker) { is_busy |= worker.drain(stage); });
  }
  return is_busy;
}

void WorkerThreads::close_ports() {
  for (uint32_t index = 0; index < workers_.size(); ++index) {
    workers_[index]->call([&](Worker& worker) {
      for (const auto& [protocol, listeners] : ports_) {
        if (index < listeners.datagram_socket_count()) worker.stop_receiving_datagrams();
        if (listeners.is_on()) worker.connections().stop_accepting(listeners.stream(index));
      }
    });
  }
  for (const auto& [protocol, listeners] : ports_) {
    if (listeners.has_passed_stream()) continue;
    for (uint32_t index = 0; index < listeners.stream_count(); ++index) {
      for (Descriptor& socket : close_listener(listeners.stream(index)))
        arrivals_[index].add(std::move(socket), protocol);
    }
  }
}

void WorkerThreads::stop() {
  is_stopping_ = true;
  group_.wake_all();
  stopped_.count_down(group_.size() - threads_.size() + 1);
  for (std::thread& thread : threads_) thread.join();
}

std::unique_ptr<Loop> WorkerThreads::make_loop(Start& start) {
  std::unique_ptr<Loop> loop;
  try {
    if (start.tries_uring) loop = make_uring_loop();
    start.ring_made.set_value();
  } catch (...) {
    start.ring_made.set_exception(std::current_exception());
  }
  if (start.uses_uring.get()) return loop;
  loop.reset();
  return make_epoll_loop();
}

// The kernel shares out the server's own sockets, but not one that was passed. The first worker alone reads passed
// datagrams, so that a retry meets the cache that has its answer, and the last accepts for all.
void WorkerThreads::open_ports(uint32_t index, Loop& loop, Connections& connections) {
  connections.take_from(arrivals_[index]);
  for (const auto& [protocol, listeners] : ports_) {
    if (index < listeners.datagram_socket_count()) loop.receive_datagrams(listeners.datagrams(index));
    if (listeners.has_passed_stream()) {
      if (index + 1 == group_.size()) connections.listen_for_all(listeners.stream(index), protocol, arrivals_);
    } else if (listeners.is_on()) {
      connections.listen(listeners.stream(index), protocol);
    }
  }
}

void WorkerThreads::run(uint32_t index, Start start) {
  pthread_setname_np(pthread_self(), ("sluice-shard-" + std::to_string(index)).c_str());
  std::unique_ptr<Worker> worker;  // outlives the loop, which may still be sending its bytes
  std::unique_ptr<Loop> loop;
  try {
    loop = make_loop(start);
    worker = std::make_unique<Worker>(group_, index, *loop);
  } catch (...) {
    start.worker.set_exception(std::current_exception());
    return stopped_.count_down();
  }
  open_ports(index, *loop, worker->connections());
  start.worker.set_value(worker.get());
  while (!is_stopping_) {
    worker->wait();
    worker->turn(clock_.now());
    worker->end_turn([&] { return clock_.elapsed_ns(); });
  }
  stopped_.arrive_and_wait();  // until all have stopped, another may still write to this one's batches or wake it
}

void WorkerThreads::decide(std::span<const Check> checks, std::span<Answer> answers) {
  TaskMaker maker(group_.reload.in_force().policies);
  std::vector<Task> tasks(checks.size());
  for (size_t at = 0; at < checks.size(); ++at) maker.make(checks[at], tasks[at]);
  const auto shard_at = [&](size_t at) { return shard_of(tasks[at].subscription_key, group_.size()); };
  for (size_t begin = 0, end = 0; begin < tasks.size(); begin = end) {
    // Short runs, so that a large pool does not keep the shard from the clients.
    while (end < tasks.size() && end - begin < Batch::kFullAtCount && shard_at(end) == shard_at(begin)) ++end;
    group_.call_on_shard(shard_at(begin), [&](Shard& shard) {
      shard.decide(std::span(tasks).subspan(begin, end - begin), answers.subspan(begin, end - begin),
                   clock_.now().server_ns);
    });
  }
}

void WorkerThreads::for_each_task(std::span<const Task> tasks, const std::function<void(Shard&, size_t)>& visit) {
  constexpr size_t kSliceTasks = 256;  // so that no client waits long for the shard
  std::vector<std::vector<size_t>> indexes_by_shard(group_.size());
  for (size_t at = 0; at < tasks.size(); ++at) {
    indexes_by_shard[shard_of(tasks[at].subscription_key, group_.size())].push_back(at);
  }
  for (uint32_t index = 0; index < group_.size(); ++index) {
    for (std::span<const size_t> left = indexes_by_shard[index]; !left.empty();) {
      const std::span<const size_t> slice = left.first(std::min(left.size(), kSliceTasks));
      group_.call_on_shard(index, [&](Shard& shard) {
        shard.advance_clock(clock_.now().server_ns);
        for (const size_t at : slice) visit(shard, at);
      });
      left = left.subspan(slice.size());
    }
  }
}

void WorkerThreads::await_turns() {
  for (Worker* each : workers_) each->call([](Worker&) {});
}

void WorkerThreads::start_pass() {
  const uint64_t asked_ms = clock_.now().server_ns / kNsPerMs;
  for (Worker* each : workers_) {
    each->call([&](Worker& worker) {
      worker.dispatcher().shards().start_pass(asked_ms);
      worker.dispatcher().offenders().fade();
    });
  }
}

void WorkerThreads::take_survey(LimitSurvey& survey) {
  constexpr size_t kSliceLines = 2048;  // so that no client waits long for the shard
  bool has_more = false;
  // Made once, since a shard points to the survey until the last slice, and nothing may throw before that.
  const std::function<void(Shard&)> survey_slice = [&](Shard& shard) {
    has_more = shard.continue_survey(survey, kSliceLines, clock_.now().server_ns);
  };
  for (uint32_t index = 0; index < group_.size(); ++index) {
    do {
      group_.call_on_shard(index, survey_slice);
    } while (has_more);
  }
}

// All the memory is allocated first, so that the workers have only to copy numbers into it.
void WorkerThreads::add_counts_to(Statistics& statistics) {
  const Rules& rules = group_.reload.in_force();
  const std::span<const PolicyEntry> policies = rules.policies.policies();
  const std::span<const RlsRoot> domains = rules.rls ? rules.rls->roots() : std::span<const RlsRoot>();
  for (const PolicyEntry& policy : policies) statistics.policies.push_back({policy.name, policy.shadow});
  for (const RlsRoot& domain : domains) statistics.policies.push_back({domain.policy_name, rules.shadow});
  const std::string throttle_name = throttle_policy_name(statistics.policies);
  statistics.policies.push_back({throttle_name});
  statistics.shards.resize(workers_.size());
  std::vector<OffenderSketch> sketches(workers_.size());
  for (size_t index = 0; index < workers_.size(); ++index) {
    ShardStatistics& own = statistics.shards[index];
    group_.call_on_shard(index, [&](Shard& shard) {
      for (const PolicyEntry& policy : policies) {
        statistics.policies[policy.index].counts += shard.counts_of(policy);
        statistics.policies[policy.index].buckets_live += shard.shares().live_count(policy);
      }
      for (size_t at = 0; at < domains.size(); ++at) {
        statistics.policies[policies.size() + at].counts += shard.counts_of_tag(domains[at].tag);
        statistics.policies[policies.size() + at].buckets_live += shard.shares().live_count_of_tag(domains[at].tag);
      }
      statistics.policies.back().counts += shard.throttle_counts();
      statistics.policies.back().buckets_live += shard.shares().throttle_live_count();
      own = {.counts = shard.total_counts(),
             .buckets_live = shard.table().header().live_count,
             .buckets_promised = shard.table().header().promised_count,
             .passes = shard.pass_count()};
    });
    workers_[index]->call([&](Worker& worker) {
      Dispatcher& dispatcher = worker.dispatcher();
      own.forwarded = dispatcher.counts().forwarded;
      own.connections = worker.connections().count();
      own.input_paused_ms = worker.input_paused_ns() / kNsPerMs;
      statistics.errors += dispatcher.counts().errors;
      statistics.unmatched += dispatcher.counts().unmatched;
      statistics.latency += dispatcher.timer().histogram();
      statistics.resent_datagrams += worker.datagrams().resent_count();
      statistics.shed += worker.datagrams().shed_count() + worker.connections().shed_count();
      sketches[index] = dispatcher.offenders();
    });
    statistics.counts += own.counts;
    statistics.removed_policy_buckets += own.buckets_live;
  }
  for (const PolicyStatistics& policy : statistics.policies) {
    statistics.removed_policy_buckets -= std::min(statistics.removed_policy_buckets, policy.buckets_live);
  }
  OffenderSketch::report(sketches, statistics, throttle_name);
  if (rules.rls) statistics.rls = gather_rls_counts(*group_.rls_series, workers_);
}

}  // namespace sluice
