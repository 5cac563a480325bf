// Compute keeps a subscription's buckets in each region, and most URLs do not name theirs. So the proxy remembers where
// it has seen each resource and each resource group to be, and also which resources it has seen to be created.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "io/azure/https/message.h"
#include "io/azure/pacer/body_fields.h"

namespace sluice::pacer {

class KnownResources {
 public:
  static bool is_in_group(std::string_view path);

  // The region of the Compute resource that the path names or lies under, or else of its group if it is a list there.
  // Empty if that is not known.
  [[nodiscard]] std::string_view region_of(std::string_view path) const;

  // The first region that was seen in the subscription, or empty. Whatever has no known region is taken to be there,
  // which is right for whoever uses only one.
  [[nodiscard]] std::string_view usual_region_for(std::string_view subscription) const;

  // How often that resource has been seen to be created. Each time, its buckets start full.
  [[nodiscard]] uint32_t creations_of(std::string_view path) const;

  void learn_from(const https::Request& request);
  void learn_from(const https::Request& request, const https::Response& response, const BodyFields& fields);

 private:
  struct Entry {
    std::string region = {};
    uint32_t creations = 0;
  };

  [[nodiscard]] const Entry& find(uint64_t hash) const;
  Entry& edit(uint64_t hash);
  void remember(std::string_view id, std::string_view location);

  std::unordered_map<uint64_t, Entry> by_hash_;  // of the names of a subscription, a group or a resource
};

}  // namespace sluice::pacer
