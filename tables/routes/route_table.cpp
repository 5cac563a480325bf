#include "tables/routes/route_table.h"

#include <algorithm>
#include <map>

#include "tables/ascii_case.h"
#include "tables/limits/policy_table.h"
#include "tables/routes/check_template.h"
#include "tables/routes/path_tree.h"
#include "tables/routes/route_pattern.h"

namespace sluice {
namespace {

using Status = RouteMatch::Status;

constexpr uint32_t kNone = PathTree::kNone;  // ends a list of entries, so entry 0 is never used
constexpr uint32_t kAnyMethod = 0;           // the method number of a route that fits every method
constexpr size_t kMaxMethods = 64;           // kept small, because a request's method is found by linear search

// Says which route serves one method of a path pattern. The entries of a pattern form a linked list.
struct MethodRoute {
  uint32_t route = 0;
  uint32_t first_check = 0;
  uint32_t next = kNone;
  uint8_t method = kAnyMethod;
  uint8_t check_count = 0;
  int8_t region_place = 0;  // of the segment that names the region: 1 is the first, -1 the last, and 0 none
};

int8_t region_place_of(const Route& route, const PathPattern& pattern) {
  if (route.region.empty()) return 0;
  const TemplatePiece capture = parse_region(route.region, pattern);
  const auto position = static_cast<int>(capture.position);
  return static_cast<int8_t>(capture.kind == TemplatePiece::Kind::segment ? position + 1 : -position);
}

size_t count_segments(const Route& route) { return std::count(route.path.begin(), route.path.end(), '/'); }

// The keys of the trees that a route goes into. The tree for every host has the empty one.
std::vector<std::string> host_keys_of(const Route& route) {
  std::vector<std::string> keys(std::max<size_t>(route.hosts.size(), 1));
  std::transform(route.hosts.begin(), route.hosts.end(), keys.begin(), parse_host);
  return keys;
}

// Fills in the limits of a route that has several, or one that may be skipped.
[[gnu::noinline]] void fill_group(std::span<const CheckTemplate> limits, KeySource& keys, RouteScratch& scratch,
                                  RouteMatch& match) {
  size_t count = 0;
  for (const CheckTemplate& limit : limits) {
    Check& check = *std::construct_at(&scratch.checks[count]);
    const NameFault fault = limit.fill(keys, scratch.names[count], check);
    if (!fault) {
      ++count;
    } else if (fault.kind != NameFault::Kind::absent || limit.if_missing == IfMissing::error) {
      match.check.policy = limit.policy;
      fault.report(match);
      // Trying a limit out in shadow must neither refuse a request nor free it from the other limits.
      if (!limit.is_in_shadow) return;
    }
  }
  if (count == 0) {
    if (match.status == Status::matched) match.status = Status::free;
    return;
  }
  if (count > 1) scratch.checks[0].group_size = count;
  match = {Status::matched, match.route, scratch.checks[0]};
  if (count > 1) match.group = {scratch.checks.data(), count};
}

// Gives the checks of a match the region in the path, spelt as plain_location() would.
[[gnu::noinline]] void fill_region(int place, RouteScratch& scratch, RouteMatch& match) {
  size_t length = 0;
  for (const char byte : scratch.path[place > 0 ? place - 1 : scratch.path.size() + place]) {
    if (byte == ' ') continue;
    if (length == scratch.region.size()) return NameFault{NameFault::Kind::too_long}.report(match);
    scratch.region[length++] = fold_case(byte);
  }
  match.check.region = {scratch.region.data(), length};
  for (size_t at = 0; at < match.group.size(); ++at) scratch.checks[at].region = match.check.region;
}

}  // namespace

struct RouteTable::Tree {
  Tree(std::vector<Route> all, ClientRules client_rules, const PolicyTable* policies)
      : routes(std::move(all)), clients(std::move(client_rules)), uses_client(!clients.exempt.empty()) {
    if (policies != nullptr) secret_levels_by_policy.resize(policies->policies().size());
    std::map<std::string, size_t> segments_by_host{{"", 0}};
    for_each_route([&](uint32_t index) {
      for (const std::string& host : host_keys_of(routes[index])) {
        segments_by_host[host] += count_segments(routes[index]);
      }
    });
    for (const auto& [host, segment_count] : segments_by_host) paths_by_host.try_emplace(host, segment_count);
    paths = &paths_by_host.at("");
    std::map<std::vector<CheckTemplate>, uint32_t> distinct_limits;
    for_each_route([&](uint32_t index) { add_route(index, policies, distinct_limits); });
  }

  // Calls `step` with each route's index, and adds the index to what it throws.
  template <class Step>
  void for_each_route(const Step& step) const {
    for (uint32_t index = 0; index < routes.size(); ++index) {
      try {
        step(index);
      } catch (const RouteError&) {
        throw;
      } catch (const std::invalid_argument& fault) {
        throw RouteError(index, fault.what());
      }
    }
  }

  // Routes with equal limits share their templates, so that those take less of the processor's cache.
  void add_route(uint32_t index, const PolicyTable* policies,
                 std::map<std::vector<CheckTemplate>, uint32_t>& distinct_limits) {
    const Route& route = routes[index];
    const PathPattern pattern = parse_path(route.path);
    if (route.limits.size() > kMaxGroupSize) throw RouteError(index, "a route can have at most 15 limits");
    std::vector<CheckTemplate> limits;
    for (const RouteLimit& limit : route.all_limits()) {
      const PolicyEntry* const policy = policies != nullptr ? policies->find(limit.policy) : nullptr;
      limits.emplace_back(limit, pattern, policy);
      if (policy != nullptr) secret_levels_by_policy[policy->index] |= limits.back().possible_secret_levels();
      uses_client |= limits.back().uses_client();
    }
    const auto [shared, is_new] = distinct_limits.try_emplace(limits, checks.size());
    if (is_new) checks.insert(checks.end(), limits.begin(), limits.end());

    MethodRoute entry{.route = index,
                      .first_check = shared->second,
                      .check_count = static_cast<uint8_t>(limits.size()),
                      .region_place = region_place_of(route, pattern)};
    for (const std::string& host : host_keys_of(route)) {
      uint32_t& first_entry = paths_by_host.at(host).add(pattern);
      if (route.methods.empty()) add_entry(first_entry, entry);
      for (const std::string& method : route.methods) {
        entry.method = add_method(method);
        add_entry(first_entry, entry);
      }
    }
  }

  uint32_t add_method(std::string_view method) {
    if (const uint32_t known = number_of(method); known != kAnyMethod) return known;
    if (methods.size() == kMaxMethods) throw std::invalid_argument("the routes name more than 64 different methods");
    methods.push_back(parse_method(method));
    return methods.size();
  }

  void add_entry(uint32_t& first_entry, MethodRoute entry) {
    for (uint32_t at = first_entry; at != kNone; at = entries[at].next) {
      const uint32_t rival = entries[at].route;
      if (entries[at].method != entry.method || rival == entry.route) continue;
      const std::string method = entry.method == kAnyMethod ? "all methods" : methods[entry.method - 1];
      throw RouteError(entry.route, "this route ties, for " + method + ", with " + routes[rival].path, rival);
    }
    entry.next = first_entry;
    first_entry = entries.size();
    entries.push_back(entry);
  }

  [[nodiscard]] uint32_t number_of(std::string_view method) const {
    for (uint32_t at = 0; at < methods.size(); ++at) {
      if (equal_folded(methods[at], method)) return at + 1;
    }
    return kAnyMethod;
  }

  [[nodiscard]] uint32_t entry_for(uint32_t first_entry, uint32_t method) const {
    uint32_t for_any_method = kNone;
    for (uint32_t at = first_entry; at != kNone; at = entries[at].next) {
      if (entries[at].method == method) return at;
      if (entries[at].method == kAnyMethod) for_any_method = at;
    }
    return for_any_method;
  }

  [[nodiscard]] uint32_t best_entry(const PathTree& tree, const UrlPath& path, uint32_t method) const {
    return tree.find(path, [this, method](uint32_t first_entry) { return entry_for(first_entry, method); });
  }

  // Tries the routes for this very host, and then those for each domain that it is in, from the longest.
  [[nodiscard, gnu::noinline]] uint32_t best_entry_for_host(const RequestToRoute& request, const UrlPath& path,
                                                            uint32_t method) const {
    HostBuffer buffer;
    const std::string_view host = host_of(request, buffer);
    for (size_t at = 0; at < host.size(); at = host.find('.', at + 1)) {
      const auto tree = paths_by_host.find(host.substr(at));
      const uint32_t found = tree != paths_by_host.end() ? best_entry(tree->second, path, method) : kNone;
      if (found != kNone) return found;
    }
    return kNone;
  }

  std::vector<Route> routes;
  ClientRules clients;
  bool uses_client;
  std::map<std::string, PathTree, std::less<>> paths_by_host;  // each maps a pattern to the first of its entries
  const PathTree* paths = nullptr;                             // the one for routes that name no host
  std::vector<MethodRoute> entries{1};
  std::vector<CheckTemplate> checks;
  std::vector<std::string> methods;  // numbered from 1
  std::vector<uint8_t> secret_levels_by_policy;
};

RouteTable::RouteTable(std::vector<Route> routes, ClientRules clients, const PolicyTable* policies)
    : tree_(std::make_unique<Tree>(std::move(routes), std::move(clients), policies)),
      needs_caller_(tree_->uses_client) {}
RouteTable::RouteTable(RouteTable&&) noexcept = default;
RouteTable::~RouteTable() = default;

uint8_t RouteTable::secret_levels_of(const PolicyEntry& policy) const {
  return tree_->secret_levels_by_policy[policy.index];
}

const std::vector<Route>& RouteTable::routes() const { return tree_->routes; }

RouteMatch RouteTable::match(const RequestToRoute& request, RouteScratch& scratch) const {
  const Tree& tree = *tree_;
  RouteMatch match;  // the only value that is returned, so that it is built in the caller's place
  // This comes first, because a preflight's method is not the one that its route names.
  if (tree.clients.free_preflight && is_preflight(request)) {
    match.status = Status::free;
    return match;
  }
  if (!scratch.path.assign(request.url)) {
    match.status = Status::url_too_long;
    match.cause = "the URL's path is longer than 8,192 bytes";
    return match;
  }
  const uint32_t method = tree.number_of(request.method);
  uint32_t found = tree.paths_by_host.size() > 1 ? tree.best_entry_for_host(request, scratch.path, method) : kNone;
  if (found == kNone) found = tree.best_entry(*tree.paths, scratch.path, method);
  if (found == kNone) return match;

  const MethodRoute& entry = tree.entries[found];
  const CheckTemplate& first = tree.checks[entry.first_check];
  match.status = Status::matched;
  match.route = &tree.routes[entry.route];
  KeySource keys(request, scratch.path, tree.clients);
  if (!tree.clients.exempt.empty() && keys.is_exempt()) {
    match.status = Status::free;
  } else if (entry.check_count > 1 || first.if_missing == IfMissing::skip) {
    fill_group({&first, entry.check_count}, keys, scratch, match);
  } else if (const NameFault fault = first.fill(keys, scratch.names[0], match.check)) {
    fault.report(match);
  }
  if (entry.region_place != 0 && !request.has_region && match.status == Status::matched) {
    fill_region(entry.region_place, scratch, match);
  }
  return match;
}

}  // namespace sluice
