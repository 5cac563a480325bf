#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/prices.h"
#include "io/admin/exchange.h"
#include "sluice/check.h"

namespace sluice {

// The pool routes of the admin port, with their ledger. One thread, the control thread, calls every method.
// `now_ms` is the server's clock: Unix milliseconds, running `time_scale` times as fast as real time.
class PoolService {
 public:
  struct Options {
    std::string state_dir = {};      // exists already; empty: no ledger
    bool simulate_machines = false;  // a stand-in carries out the orders
    double time_scale = 1;
    Prices prices = {};
  };

  // Runs a job on the control thread. Called from any thread, until the destructor returns. A job that runs after
  // that does nothing.
  using Post = std::function<void(std::function<void()>)>;
  // Decides the checks, in order, before it returns. Called on the control thread, never by constructor or destructor.
  using Decide = std::function<void(std::span<const Check>, std::span<Answer>)>;

  // Reads the ledger. Throws, naming the cause, if it cannot be opened or is of a newer version. A damaged one is
  // logged and left alone, and every pool route then answers 503.
  PoolService(Options options, Post post, Decide decide);
  // Finishes the ledger's writes and answers the requests that are still waiting.
  ~PoolService();

  // Answers now or later; 404 if the path is none of the pools'.
  void handle(const AdminRequest& request, Respond respond, uint64_t now_ms);

  // Call every 50 ms or so. Nearly free when nothing is due.
  void tick(uint64_t now_ms);

  [[nodiscard]] std::vector<PoolStatistics> statistics(uint64_t now_ms);

  // Applies from the latest `now_ms` seen.
  void set_prices(const Prices& prices);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice
