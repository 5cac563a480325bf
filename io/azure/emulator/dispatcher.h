#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/azure/emulator/cloud.h"
#include "tables/routes/path_matcher.h"

namespace sluice::emulator {

// Takes a request past its token, its buckets and its resource group, in Azure's order, to its handler.
class Dispatcher {
 public:
  // The cloud has all its routes.
  explicit Dispatcher(Cloud& cloud);

  [[nodiscard]] https::Response answer(const https::Request& request);

 private:
  using Segments = std::vector<std::string>;

  [[nodiscard]] https::Response pay_and_route(const https::Request& request, https::Response& token_counts);
  [[nodiscard]] Segments checked_segments_of(const https::Request& request);
  [[nodiscard]] Home home_of(const https::Request& request, const Segments& segments);
  [[nodiscard]] https::Response route(const https::Request& request, Segments segments, uint64_t serial);

  Cloud& cloud_;
  std::vector<std::string> patterns_;
  PathMatcher matcher_;
  std::unique_ptr<UrlPath> path_ = std::make_unique<UrlPath>();
};

}  // namespace sluice::emulator
