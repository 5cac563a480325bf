// Compute keeps a subscription's buckets in each region, and most URLs do not name theirs. So the proxy remembers where
// it has seen each resource to be.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "io/azure/https/message.h"
#include "io/azure/pacer/body_fields.h"

namespace sluice::pacer {

class Regions {
 public:
  // Whether the path is that of one of Compute's resources, or of something under one.
  static bool names_resource(std::string_view path);

  // The region of that resource, or empty if it is not known.
  [[nodiscard]] std::string_view of_resource(std::string_view path) const;

  // The first region in which a resource of the subscription was seen, or empty. Resources whose region is not known
  // are taken to be there, which is right for whoever uses only one.
  [[nodiscard]] std::string_view usual_for(std::string_view subscription) const;

  void learn_from(const https::Request& request);
  void learn_from(const https::Request& request, const https::Response& response, const BodyFields& fields);

 private:
  void remember(std::string_view path, std::string_view location);

  // By hashes of the names.
  std::unordered_map<uint64_t, std::string> by_resource_;
  std::unordered_map<uint64_t, std::string> by_subscription_;
};

}  // namespace sluice::pacer
