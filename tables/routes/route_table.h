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
#include "tables/routes/route_request.h"
#include "tables/routes/url_path.h"

namespace sluice {

class PolicyTable;
struct PolicyEntry;

// A server sets this bit of Check::secret_levels on the checks that its routes made, whose other names are known to be
// no credentials. No client can send it.
inline constexpr uint8_t kNamedByRoute = 0x80;

using NameBuffer = std::array<char, kMaxNameBytes>;

// Holds one match's decoded path, names and checks, so that matching allocates nothing. Each thread needs its own.
// Making one costs nothing, because it initialises none of its room.
struct RouteScratch {
  RouteScratch() {}  // NOLINT(modernize-use-equals-default): the union deletes the default one

  struct Names {
    NameBuffer subscription;
    NameBuffer resource;
  };
  UrlPath path;
  std::array<Names, kMaxGroupSize> names;
  NameBuffer region;
  union {
    std::array<Check, kMaxGroupSize> checks;
  };
};

// What the routes make of a request. The checks and their names are in the scratch; all else is in the table.
struct RouteMatch {
  enum class Status : uint8_t {
    matched,
    unmatched,
    url_too_long,
    name_too_long,
    bad_header,   // the key is a header, which is missing, empty or repeated
    missing_key,  // the same for any other key, or for a choice of several
    free,         // admit it and charge nothing: a free preflight, an exempt client, or every limit was skipped
  };
  Status status = Status::unmatched;
  const Route* route = nullptr;  // null if no route fits, and for a free preflight
  // The first check: its policy, subscription, resource, region, cost, secret_levels and group_size. If a name is at
  // fault, `check.policy` is the policy that needed it. All the checks have the same region.
  Check check = {};
  std::string_view bad_header = {};   // that header's name
  std::string_view cause = {};        // for all four faults, a sentence for the client
  std::span<const Check> group = {};  // all the checks, if there are several

  // The checks of a matched request. If there are several, the first has its group_size set.
  [[nodiscard]] std::span<const Check> checks() const { return group.empty() ? std::span(&check, 1) : group; }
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
  // `policies` is read only here, to learn which are in shadow or ignore case. Throws RouteError.
  explicit RouteTable(std::vector<Route> routes, ClientRules clients = {}, const PolicyTable* policies = nullptr);
  RouteTable(RouteTable&&) noexcept;
  ~RouteTable();

  // A limit in shadow whose key is at fault is left out, unless that leaves no check.
  [[nodiscard]] RouteMatch match(const RequestToRoute& request, RouteScratch& scratch) const;
  [[nodiscard]] RouteMatch match(std::string_view method, std::string_view url, std::span<const Header> headers,
                                 RouteScratch& scratch) const {
    return match({method, url, headers}, scratch);
  }

  // If this is false, match() never reads RequestToRoute::caller, so there is no need to find it out.
  [[nodiscard]] bool needs_caller() const { return needs_caller_; }

  // The levels at which some route may name this policy's buckets by a credential. The policy is one of `policies`.
  [[nodiscard]] uint8_t secret_levels_of(const PolicyEntry& policy) const;

  [[nodiscard]] const std::vector<Route>& routes() const;

 private:
  struct Tree;
  std::unique_ptr<const Tree> tree_;
  bool needs_caller_;
};

}  // namespace sluice
