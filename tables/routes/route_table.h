#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/check.h"
#include "tables/configuration.h"
#include "tables/routes/url_path.h"

namespace sluice {

struct Header {
  std::string_view name;
  std::string_view value;
};

// Holds one match's decoded path and names, so that matching allocates nothing. Each thread needs its own.
struct RouteScratch {
  UrlPath path;
  std::array<char, kMaxNameBytes> subscription;
  std::array<char, kMaxNameBytes> resource;
};

struct RouteMatch {
  enum class Status : uint8_t { matched, unmatched, url_too_long, name_too_long, bad_header };
  Status status = Status::unmatched;
  const Route* route = nullptr;      // null if no route fits
  Check check = {};                  // policy, subscription, resource and cost; views into the table and the scratch
  std::string_view bad_header = {};  // the header that is missing, empty or repeated
};

// A route that cannot be used, or that ties with an earlier one.
struct RouteError : std::invalid_argument {
  RouteError(size_t index, const std::string& cause, std::optional<size_t> rival = {})
      : std::invalid_argument(cause), route_index(index), rival_index(rival) {}
  size_t route_index;
  std::optional<size_t> rival_index;  // the earlier route of a tie
};

// Finds the most specific route for a request. Immutable once built, so any thread may match.
class RouteTable {
 public:
  explicit RouteTable(std::vector<Route> routes);  // throws RouteError
  RouteTable(RouteTable&&) noexcept;
  ~RouteTable();

  // `url` is a raw request target; a scheme and host before the path, and a query after it, are ignored.
  [[nodiscard]] RouteMatch match(std::string_view method, std::string_view url, std::span<const Header> headers,
                                 RouteScratch& scratch) const;

  [[nodiscard]] const std::vector<Route>& routes() const;

 private:
  struct Tree;
  std::unique_ptr<const Tree> tree_;
};

}  // namespace sluice
