#include "io/server/worker_threads.h"

#include <pthread.h>

#include "io/formats/log.h"

namespace sluice {

Backend choose_backend(const std::string& wanted) {
  if (wanted == "epoll") return Backend::epoll;
  try {
    make_uring_loop();
    return Backend::uring;
  } catch (const std::system_error& error) {
    const bool is_denied = error.code() == std::errc::operation_not_permitted ||
                           error.code() == std::errc::permission_denied ||
                           error.code() == std::errc::function_not_supported;
    const std::string cause =
        std::string("io_uring is not available (") + error.what() + "); " +
        (is_denied ? "a seccomp profile, such as a container's default, or kernel.io_uring_disabled probably forbids it"
                   : "it needs Linux 6.1, and some locked memory (ulimit -l)");
    if (wanted == "uring") throw std::runtime_error(cause + "; allow it, or use --io epoll");
    log_warning(cause + "; using epoll");
    return Backend::epoll;
  }
}

WorkerThreads::WorkerThreads(Crew& crew, Backend backend, const BucketStore& store, const DecisionPorts& ports,
                             const ServerClock& clock)
    : crew_(crew), clock_(clock), stopped_(crew.size() + 1) {
  try {
    for (uint32_t index = 0; index < crew.size(); ++index) {
      std::promise<Worker*> started;
      std::future<Worker*> worker = started.get_future();
      threads_.emplace_back(&WorkerThreads::run, this, index, backend, store.table(index), std::cref(ports),
                            std::move(started));
      workers_.push_back(worker.get());
    }
  } catch (...) {
    stop();
    throw;
  }
}

WorkerThreads::~WorkerThreads() { stop(); }

void WorkerThreads::stop() {
  is_stopping_ = true;
  crew_.ring_all();
  stopped_.count_down(crew_.size() - workers_.size() + 1);
  for (std::thread& thread : threads_) thread.join();
}

void WorkerThreads::run(uint32_t index, Backend backend, BucketTable table, const DecisionPorts& ports,
                        std::promise<Worker*> started) {
  pthread_setname_np(pthread_self(), ("sluice-shard-" + std::to_string(index)).c_str());
  std::unique_ptr<Worker> worker;  // outlives the loop, which may still be sending its bytes
  std::unique_ptr<Loop> loop;
  try {
    loop = backend == Backend::uring ? make_uring_loop() : make_epoll_loop();
    worker = std::make_unique<Worker>(crew_, index, table, *loop);
  } catch (...) {
    return started.set_exception(std::current_exception());
  }
  if (ports.native.has_datagrams()) loop->receive_datagrams(ports.native.datagrams(index));
  if (ports.native.is_on()) worker->connections().listen(ports.native.stream(index), Protocol::native);
  if (ports.http.is_on()) worker->connections().listen(ports.http.stream(index), Protocol::http);
  if (ports.redis.is_on()) worker->connections().listen(ports.redis.stream(index), Protocol::redis);
  started.set_value(worker.get());
  while (!is_stopping_) {
    worker->wait();
    worker->turn(clock_.now());
  }
  stopped_.arrive_and_wait();  // until then, others may hold this worker's parcels, or wake its loop
}

void WorkerThreads::decide(std::span<const Check> checks, std::span<Answer> answers) {
  TaskMaker maker(crew_.latest_rules().policies);
  std::vector<Task> tasks(checks.size());
  for (size_t at = 0; at < checks.size(); ++at) maker.make(checks[at], tasks[at]);
  const auto shard_at = [&](size_t at) { return shard_of(tasks[at].subscription_key, crew_.size()); };
  for (size_t begin = 0, end = 0; begin < tasks.size(); begin = end) {
    // Short runs, so that a large pool does not hold up the worker's own clients.
    while (end < tasks.size() && end - begin < Batch::kFullAtCount && shard_at(end) == shard_at(begin)) ++end;
    workers_[shard_at(begin)]->call([&](Worker& worker) {
      worker.dispatcher().shard().decide(std::span(tasks).subspan(begin, end - begin),
                                         answers.subspan(begin, end - begin), clock_.now().server_ns);
    });
  }
}

void WorkerThreads::start_pass() {
  const uint64_t asked_ms = clock_.now().server_ns / kNsPerMs;
  for (Worker* each : workers_) {
    each->call([&](Worker& worker) {
      worker.dispatcher().shard().start_pass(asked_ms);
      worker.dispatcher().offenders().fade();
    });
  }
}

uint64_t WorkerThreads::swept_ms() {
  uint64_t oldest_ms = UINT64_MAX;
  for (Worker* each : workers_) {
    each->call([&](Worker& worker) {
      oldest_ms = std::min(oldest_ms, worker.dispatcher().shard().table().header().swept_ms);
    });
  }
  return oldest_ms;
}

// All the memory is set aside first, so that a worker only copies.
void WorkerThreads::add_counts_to(Statistics& statistics) {
  const std::span<const PolicyEntry> policies = crew_.latest_rules().policies.policies();
  for (const PolicyEntry& policy : policies) statistics.policies.push_back({policy.name, policy.shadow});
  statistics.policies.push_back({std::string(kThrottlePolicyName)});
  statistics.shards.resize(workers_.size());
  std::vector<OffenderSketch> sketches(workers_.size());
  for (size_t index = 0; index < workers_.size(); ++index) {
    workers_[index]->call([&](Worker& worker) {
      Dispatcher& dispatcher = worker.dispatcher();
      const Shard& shard = dispatcher.shard();
      for (const PolicyEntry& policy : policies) statistics.policies[policy.index].counts += shard.counts_of(policy);
      statistics.policies.back().counts += shard.throttle_counts();
      statistics.shards[index] = {.counts = shard.total_counts(),
                                  .buckets_live = shard.table().header().live_count,
                                  .buckets_promised = shard.table().header().promised_count,
                                  .forwarded = dispatcher.counts().forwarded,
                                  .connections = worker.connections().count(),
                                  .passes = shard.pass_count()};
      statistics.errors += dispatcher.counts().errors;
      statistics.unmatched += dispatcher.counts().unmatched;
      statistics.resent_datagrams += worker.datagrams().resent_count();
      statistics.shed += worker.datagrams().shed_count() + worker.connections().shed_count();
      sketches[index] = dispatcher.offenders();
    });
    statistics.counts += statistics.shards[index].counts;
  }
  OffenderSketch::report(sketches, statistics);
}

}  // namespace sluice
