// The routes form a tree with a node per path segment. All literal edges share one hash index, so a step costs the same
// however many routes there are.
#include "tables/route_table.h"

#include <algorithm>
#include <map>
#include <random>

#include "tables/hash.h"
#include "tables/hash_index.h"
#include "tables/route_pattern.h"

namespace sluice {
namespace {

using Status = RouteMatch::Status;

constexpr uint32_t kNone = 0;       // as a node or an ending: the root is nobody's child, and ending 0 is a blank
constexpr uint32_t kAnyMethod = 0;  // as a method's number
constexpr size_t kMaxMethods = 64;  // a request's method is looked up by going through them

struct Node {
  uint32_t capture = kNone;
  uint32_t any_segments = kNone;
  uint32_t first_ending = kNone;
  uint8_t longest_tail = 0;  // the most segments that any route has after this node
  bool has_literals = false;
};

// One method of a route that ends at a node.
struct Ending {
  uint32_t method;
  uint32_t route;
  uint32_t charge;
  uint32_t next;
};

// What a route asks for. Routes share these, which keeps them in the cache.
struct Charge {
  std::string policy;
  NameTemplate subscription;
  NameTemplate resource;
  uint64_t cost;

  auto operator<=>(const Charge&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Empty if the header is missing or repeated.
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

// A failure is recorded in `match`.
std::string_view fill(const NameTemplate& pieces, const UrlPath& path, std::span<const Header> headers,
                      std::span<char> room, RouteMatch& match) {
  size_t length = 0;
  for (const TemplatePiece& piece : pieces) {
    const std::string_view text = text_of(piece, path, headers);
    if (text.empty()) {
      match.status = Status::bad_header;
      match.bad_header = piece.text;
      return {};
    }
    if (text.size() > room.size() - length) {
      match.status = Status::name_too_long;
      return {};
    }
    length += text.copy(room.data() + length, text.size());
  }
  return {room.data(), length};
}

size_t count_segments(const std::vector<Route>& routes) {
  size_t count = 0;
  for (const Route& route : routes) count += std::count(route.path.begin(), route.path.end(), '/');
  return count;
}

}  // namespace

struct RouteTable::Tree {
  explicit Tree(std::vector<Route> all) : routes(std::move(all)), literals(count_segments(routes)) {
    std::map<Charge, uint32_t> distinct_charges;
    for (uint32_t index = 0; index < routes.size(); ++index) {
      try {
        add_route(index, distinct_charges);
      } catch (const RouteError&) {
        throw;
      } catch (const std::invalid_argument& fault) {
        throw RouteError(index, fault.what());
      }
    }
  }

  void add_route(uint32_t index, std::map<Charge, uint32_t>& distinct_charges) {
    const Route& route = routes[index];
    const PathPattern pattern = parse_path(route.path);
    if (route.subscription.empty()) throw RouteError(index, "a route needs a subscription, such as \"{tenant}\"");
    const auto [charge, is_new] =
        distinct_charges.try_emplace({route.policy, parse_template(route.subscription, pattern),
                                      parse_template(route.resource, pattern), route.cost},
                                     charges.size());
    if (is_new) charges.push_back(charge->first);

    uint32_t node = 0;
    for (size_t at = 0; at < pattern.size(); ++at) {
      nodes[node].longest_tail = std::max<size_t>(nodes[node].longest_tail, pattern.size() - at);
      node = add_child(node, pattern[at]);
    }
    if (route.methods.empty()) add_ending(nodes[node], {kAnyMethod, index, charge->second});
    for (const std::string& method : route.methods)
      add_ending(nodes[node], {add_method(method), index, charge->second});
  }

  uint32_t add_child(uint32_t parent, const PatternSegment& segment) {
    uint32_t* child =
        segment.kind == PatternSegment::Kind::capture ? &nodes[parent].capture : &nodes[parent].any_segments;
    if (segment.kind == PatternSegment::Kind::literal) {
      nodes[parent].has_literals = true;
      child = &literals.at(hash_edge(parent, segment.text), kNone);
    }
    if (*child != kNone) return *child;
    *child = nodes.size();
    nodes.emplace_back();
    return nodes.size() - 1;
  }

  uint32_t add_method(std::string_view method) {
    if (const uint32_t known = number_of(method); known != kAnyMethod) return known;
    if (methods.size() == kMaxMethods) throw std::invalid_argument("the routes name more than 64 different methods");
    methods.push_back(parse_method(method));
    return methods.size();
  }

  void add_ending(Node& node, Ending ending) {
    for (uint32_t at = node.first_ending; at != kNone; at = endings[at].next) {
      const uint32_t rival = endings[at].route;
      if (endings[at].method != ending.method || rival == ending.route) continue;
      const std::string method = ending.method == kAnyMethod ? "all methods" : methods[ending.method - 1];
      throw RouteError(ending.route, "this route ties, for " + method + ", with " + routes[rival].path, rival);
    }
    ending.next = node.first_ending;
    node.first_ending = endings.size();
    endings.push_back(ending);
  }

  [[nodiscard]] uint32_t number_of(std::string_view method) const {
    for (uint32_t at = 0; at < methods.size(); ++at) {
      if (equal_folded(methods[at], method)) return at + 1;
    }
    return kAnyMethod;
  }

  // The parent is mixed in afterwards, so that hashing a segment need not wait for the step before it.
  [[nodiscard]] uint64_t hash_edge(uint32_t parent, std::string_view segment) const {
    return hash_folded(segment, seed) + parent * 0x9E3779B97F4A7C16ULL;
  }

  [[nodiscard]] uint32_t literal_child(uint32_t parent, std::string_view segment) const {
    if (!nodes[parent].has_literals || segment.size() > kMaxNameBytes) return kNone;
    const uint32_t* child = literals.find(hash_edge(parent, segment));
    return child != nullptr ? *child : kNone;
  }

  [[nodiscard]] uint32_t ending_at(const Node& node, uint32_t method) const {
    uint32_t for_any_method = kNone;
    for (uint32_t at = node.first_ending; at != kNone; at = endings[at].next) {
      if (endings[at].method == method) return at;
      if (endings[at].method == kAnyMethod) for_any_method = at;
    }
    return for_any_method;
  }

  // The best ending for the segments from `at` on. It recurses no deeper than kMaxPatternSegments.
  [[nodiscard]] uint32_t search(uint32_t index, const UrlPath& path, size_t at, uint32_t method) const {
    const Node& node = nodes[index];
    uint32_t found = kNone;
    if (at == path.size()) {
      found = ending_at(node, method);
    } else {
      if (const uint32_t child = literal_child(index, path[at]); child != kNone)
        found = search(child, path, at + 1, method);
      if (found == kNone && node.capture != kNone) found = search(node.capture, path, at + 1, method);
    }
    if (found != kNone || node.any_segments == kNone) return found;
    // ** takes as few segments as it can.
    at = path.size() - std::min<size_t>(path.size() - at, nodes[node.any_segments].longest_tail);
    for (; found == kNone && at <= path.size(); ++at) found = search(node.any_segments, path, at, method);
    return found;
  }

  std::vector<Route> routes;
  HashIndex literals;
  // Edges are told apart by their hashes alone; a secret seed keeps anyone from choosing a segment that collides.
  uint64_t seed = uint64_t{std::random_device()()} << 32 | std::random_device()();
  std::vector<Node> nodes{1};
  std::vector<Ending> endings{1};
  std::vector<Charge> charges;
  std::vector<std::string> methods;  // numbered from 1
};

RouteTable::RouteTable(std::vector<Route> routes) : tree_(std::make_unique<Tree>(std::move(routes))) {}
RouteTable::RouteTable(RouteTable&&) noexcept = default;
RouteTable::~RouteTable() = default;

const std::vector<Route>& RouteTable::routes() const { return tree_->routes; }

RouteMatch RouteTable::match(std::string_view method, std::string_view url, std::span<const Header> headers,
                             RouteScratch& scratch) const {
  if (!scratch.path.assign(url)) return {.status = Status::url_too_long};
  const uint32_t found = tree_->search(0, scratch.path, 0, tree_->number_of(method));
  if (found == kNone) return {};

  const Ending& ending = tree_->endings[found];
  const Charge& charge = tree_->charges[ending.charge];
  RouteMatch match{Status::matched, &tree_->routes[ending.route], {.policy = charge.policy, .cost = charge.cost}};
  match.check.subscription = fill(charge.subscription, scratch.path, headers, scratch.subscription, match);
  if (match.status == Status::matched) {
    match.check.resource = fill(charge.resource, scratch.path, headers, scratch.resource, match);
  }
  return match;
}

}  // namespace sluice
