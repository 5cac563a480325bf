// What Azure will charge for a request.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pacing/pacer.h"
#include "io/azure/https/message.h"
#include "io/azure/pacer/known_resources.h"
#include "tables/azure/resource_manager.h"
#include "tables/rules.h"

namespace sluice::pacer {

struct BillItem {
  pacing::Charge charge;
  std::string_view policy;              // lives as long as the Biller
  uint8_t level;                        // kResourceLevel or kSubscriptionLevel
  const ArmPolicyNames* arm = nullptr;  // set for a bucket of Resource Manager's
};

struct Bill {
  std::vector<BillItem> items = {};  // the narrowest bucket first
  std::string region = {};           // empty if it is not known
};

class Biller {
 public:
  // Throws std::invalid_argument for a configuration that cannot be paced by.
  Biller(Configuration configuration, bool has_arm_limits);

  [[nodiscard]] Bill bill_for(const https::Request& request, std::string_view principal,
                              const KnownResources& resources) const;

 private:
  void add_check(Bill& bill, const Check& check, std::string_view region_key, uint32_t creations,
                 const ArmPolicyNames* arm) const;

  Rules rules_;
  bool has_arm_limits_;
  std::unique_ptr<RouteScratch> scratch_ = std::make_unique<RouteScratch>();
};

}  // namespace sluice::pacer
