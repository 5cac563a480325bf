// Compute keeps a subscription's buckets in each region, and most URLs do not name theirs. So the proxy remembers where
// it has seen each resource and each resource group to be.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "io/azure/https/message.h"
#include "io/azure/pacer/body_fields.h"

namespace sluice::pacer {

class Regions {
 public:
  static bool is_in_group(std::string_view path);

  // The region of the Compute resource that the path names or lies under, or else of its group if it is a list there.
  // Empty if that is not known.
  [[nodiscard]] std::string_view of(std::string_view path) const;

  // The first region that was seen in the subscription, or empty. Whatever has no known region is taken to be there,
  // which is right for whoever uses only one.
  [[nodiscard]] std::string_view usual_for(std::string_view subscription) const;

  void learn_from(const https::Request& request);
  void learn_from(const https::Request& request, const https::Response& response, const BodyFields& fields);

 private:
  [[nodiscard]] std::string_view find(uint64_t hash) const;
  void remember(std::string_view id, std::string_view location);

  std::unordered_map<uint64_t, std::string> by_hash_;  // of the names of a subscription, a group or a resource
};

}  // namespace sluice::pacer
