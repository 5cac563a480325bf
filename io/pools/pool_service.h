#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/prices.h"
#include "io/admin/exchange.h"
#include "io/stats/statistics.h"
#include "sluice/check.h"

namespace sluice {
namespace pools {
class RecordStore;
}

// The pool routes of the admin port, with their ledger. One thread, the control thread, calls every method.
// `now_ms` is the server's clock: Unix milliseconds, running `time_scale` times as fast as real time.
// Only the constructors and `statistics` throw.
class PoolService {
 public:
  struct Options {
    std::string state_dir = {};      // must exist; if empty, there is no ledger
    bool simulate_machines = false;  // a simulated provisioner carries out the orders
    double time_scale = 1;
    Prices prices = {};
    bool azure_shapes = false;
    // The Unix time less the server's clock, which the wall clock and earlier runs can have moved apart. If empty, 0.
    std::function<int64_t()> calendar_offset_ms = {};
  };

  // Runs a job on the control thread. Called from any thread, until the destructor returns. A job that runs after
  // that does nothing.
  using Post = std::function<void(std::function<void()>)>;
  // Decides the checks, in order, before it returns. Called on the control thread, never by constructor or destructor.
  using Decide = std::function<void(std::span<const Check>, std::span<Answer>)>;

  // Reads the ledger. Throws, naming the cause, if it cannot be read, is of a newer version, or holds the other kind of
  // machines. A damaged one is logged and left alone, and every pool route then answers 503. One that cannot be written
  // is read all the same.
  PoolService(Options options, Post post, Decide decide);
  // Keeps the records in `store`, and not in `options.state_dir`. It writes nothing until something changes. Throws if
  // the records cannot be read, contradict each other, or are of the other kind of machines.
  PoolService(Options options, std::unique_ptr<pools::RecordStore> store, Post post, Decide decide);
  // Finishes the ledger's writes and answers the requests that are still waiting.
  ~PoolService();

  // Answers now or later; 404 if the path is none of the pools'.
  void handle(const AdminRequest& request, Respond respond, uint64_t now_ms);

  // Answers every request that waits, long polls as if their time were up. It blocks for the writes that this takes.
  void answer_waiting_requests();

  // Call every 50 ms or so. Nearly free when nothing is due.
  void tick(uint64_t now_ms);

  [[nodiscard]] std::vector<PoolStatistics> statistics(uint64_t now_ms);

  // The new prices apply from the latest `now_ms` that any method was given.
  void set_prices(const Prices& prices);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice
