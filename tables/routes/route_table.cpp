#include "tables/routes/route_table.h"

#include <algorithm>
#include <map>

#include "tables/ascii_case.h"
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
  uint32_t method;
  uint32_t route;
  uint32_t check;
  uint32_t next;
};

// The check that a route makes, before its names are filled in. Routes with equal templates share one, so that the
// templates take less of the processor's cache.
struct CheckTemplate {
  std::string policy;
  NameTemplate subscription;
  NameTemplate resource;
  uint64_t cost;

  auto operator<=>(const CheckTemplate&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The header's value, or empty if the header is missing or repeated.
std::string_view sole_value(std::string_view name, std::span<const Header> headers) {
  const auto is_named = [&](const Header& header) { return equal_folded(header.name, name); };
  const auto first = std::find_if(headers.begin(), headers.end(), is_named);
  return first == headers.end() || std::any_of(first + 1, headers.end(), is_named) ? "" : first->value;
}

std::string_view text_of(const TemplatePiece& piece, const UrlPath& path, std::span<const Header> headers) {
  if (piece.kind == TemplatePiece::Kind::segment) return path[piece.position];
  if (piece.kind == TemplatePiece::Kind::segment_from_end) return path[path.size() - piece.position];
  return piece.kind == TemplatePiece::Kind::header ? sole_value(piece.text, headers) : piece.text;
}

// Fills in a template, writing the name into `buffer`. A failure is recorded in `match`.
std::string_view fill(const NameTemplate& pieces, const UrlPath& path, std::span<const Header> headers,
                      std::span<char> buffer, RouteMatch& match) {
  size_t length = 0;
  for (const TemplatePiece& piece : pieces) {
    const std::string_view text = text_of(piece, path, headers);
    if (text.empty()) {
      match.status = Status::bad_header;
      match.bad_header = piece.text;
      return {};
    }
    if (text.size() > buffer.size() - length) {
      match.status = Status::name_too_long;
      return {};
    }
    length += text.copy(buffer.data() + length, text.size());
  }
  return {buffer.data(), length};
}

size_t count_segments(const std::vector<Route>& routes) {
  size_t count = 0;
  for (const Route& route : routes) count += std::count(route.path.begin(), route.path.end(), '/');
  return count;
}

}  // namespace

struct RouteTable::Tree {
  explicit Tree(std::vector<Route> all) : routes(std::move(all)), paths(count_segments(routes)) {
    std::map<CheckTemplate, uint32_t> distinct_checks;
    for (uint32_t index = 0; index < routes.size(); ++index) {
      try {
        add_route(index, distinct_checks);
      } catch (const RouteError&) {
        throw;
      } catch (const std::invalid_argument& fault) {
        throw RouteError(index, fault.what());
      }
    }
  }

  void add_route(uint32_t index, std::map<CheckTemplate, uint32_t>& distinct_checks) {
    const Route& route = routes[index];
    const PathPattern pattern = parse_path(route.path);
    if (route.subscription.empty()) throw RouteError(index, "a route needs a subscription, such as \"{tenant}\"");
    const auto [check, is_new] = distinct_checks.try_emplace({route.policy, parse_template(route.subscription, pattern),
                                                              parse_template(route.resource, pattern), route.cost},
                                                             checks.size());
    if (is_new) checks.push_back(check->first);

    uint32_t& first_entry = paths.add(pattern);
    if (route.methods.empty()) add_entry(first_entry, {kAnyMethod, index, check->second});
    for (const std::string& method : route.methods) add_entry(first_entry, {add_method(method), index, check->second});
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

  [[nodiscard]] uint32_t best_entry(const UrlPath& path, uint32_t method) const {
    return paths.find(path, [this, method](uint32_t first_entry) { return entry_for(first_entry, method); });
  }

  std::vector<Route> routes;
  PathTree paths;  // maps each pattern to the first of its entries
  std::vector<MethodRoute> entries{1};
  std::vector<CheckTemplate> checks;
  std::vector<std::string> methods;  // numbered from 1
};

RouteTable::RouteTable(std::vector<Route> routes) : tree_(std::make_unique<Tree>(std::move(routes))) {}
RouteTable::RouteTable(RouteTable&&) noexcept = default;
RouteTable::~RouteTable() = default;

const std::vector<Route>& RouteTable::routes() const { return tree_->routes; }

RouteMatch RouteTable::match(std::string_view method, std::string_view url, std::span<const Header> headers,
                             RouteScratch& scratch) const {
  if (!scratch.path.assign(url)) return {.status = Status::url_too_long};
  const uint32_t found = tree_->best_entry(scratch.path, tree_->number_of(method));
  if (found == kNone) return {};

  const MethodRoute& entry = tree_->entries[found];
  const CheckTemplate& check = tree_->checks[entry.check];
  RouteMatch match{Status::matched, &tree_->routes[entry.route], {.policy = check.policy, .cost = check.cost}};
  match.check.subscription = fill(check.subscription, scratch.path, headers, scratch.subscription, match);
  if (match.status == Status::matched) {
    match.check.resource = fill(check.resource, scratch.path, headers, scratch.resource, match);
  }
  return match;
}

}  // namespace sluice
