#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "engine/pools/fleet.h"
#include "io/journal/journal.h"
#include "io/pools/pool_service.h"

namespace sluice {

// A cluster node's pools. While the journal is writable, a PoolService runs them. Otherwise they are only read, from a
// fleet that is built when somebody asks. The control thread calls every method.
class SharedPools {
 public:
  // The journal's subject must be pools::journal_subject().
  SharedPools(journal::Journal& journal, PoolService::Options options, PoolService::Post post,
              PoolService::Decide decide);

  // Starts or ends the service, as the journal's status calls for, and returns that status. Call it on every change.
  journal::Status follow();
  // Answers every request that waits, and ends the service until the next follow().
  void end_service();
  // Ends it as a lone node does when it stops: long polls get 503, and no order is leased.
  void stop_service() { service_.reset(); }

  void handle(const AdminRequest& request, const Respond& respond, uint64_t now_ms);
  void tick(uint64_t now_ms);
  void set_prices(const Prices& prices);
  [[nodiscard]] std::vector<PoolStatistics> statistics(uint64_t now_ms);
  // Why this node cannot use the records that the journal has. Empty if it can, or has not tried.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Fault {
    uint64_t version;
    journal::Refusal refusal;
  };
  struct View {
    std::unique_ptr<pools::Fleet> fleet;
    uint64_t version;
    uint64_t asked_ms;
    Clock::time_point rebuild_time;  // until then it serves even if it is out of date
  };

  // Runs `build` unless the records of this version are known to be of no use. Returns whether it succeeded.
  bool try_building(uint64_t version, const std::function<void()>& build);
  // Null if there is a fault.
  pools::Fleet* viewed_fleet(const journal::Status& status, uint64_t now_ms);

  journal::Journal& journal_;
  PoolService::Options options_;
  PoolService::Post post_;
  PoolService::Decide decide_;
  std::optional<Fault> fault_;
  std::optional<View> view_;
  uint64_t service_version_ = 0;
  std::optional<PoolService> service_;
};

}  // namespace sluice
