#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "io/azure/emulator/emulator.h"
#include "io/azure/https/message.h"
#include "sluice/check.h"
#include "tables/rules.h"

namespace sluice {
class BucketStore;
class Shard;
}  // namespace sluice

namespace sluice::emulator {

// Whose buckets a call pays.
struct Home {
  std::string region = {};  // empty: the configured one
  // Of the top-level resource, or 0 if there is none. It is part of the names of the resource's buckets and of its
  // children's, so a resource that is created again finds them full.
  uint64_t serial = 0;
};

// Azure's throttling: Resource Manager's buckets, if they are on, and then those of the configuration's routes.
class Buckets {
 public:
  // Under --state they lie in a folder of their own, so that they can never be mistaken for a server's.
  explicit Buckets(const EmulatorOptions& options);
  ~Buckets();

  // The time that the saved buckets have reached, or else `options.start_ms`.
  [[nodiscard]] uint64_t opening_ms() const;

  // Both add the tokens that are left to the headers of `token_counts`, and return the refusal if there is one.
  [[nodiscard]] std::optional<https::Response> pay_resource_manager(const https::Request& request, uint64_t now_ms,
                                                                    https::Response& token_counts);
  [[nodiscard]] std::optional<https::Response> pay_provider(const https::Request& request, const Home& home,
                                                            uint64_t now_ms, https::Response& token_counts);

  // Call it often. It seldom does anything.
  void sweep_if_due(uint64_t now_ms);

 private:
  [[nodiscard]] Answer decide_one(const Check& check, uint64_t now_ms);
  [[nodiscard]] https::Response refusal_of(const Check& check, const Answer& answer, bool is_resource_manager) const;

  bool has_arm_limits_;
  uint64_t time_scale_;
  std::unique_ptr<BucketStore> store_;
  std::unique_ptr<const Rules> rules_;
  std::unique_ptr<Shard> shard_;
  std::unique_ptr<RouteScratch> scratch_ = std::make_unique<RouteScratch>();
  uint64_t next_sweep_ms_ = 0;
};

}  // namespace sluice::emulator
