#include "io/tenants/naming.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/base/text.h"
#include "io/tenants/tenant_edit.h"
#include "tables/counted_name.h"
#include "tables/name_digest.h"
#include "tables/routes/route_pattern.h"
#include "tables/rules.h"

namespace sluice {
namespace {

using Piece = TemplatePiece::Kind;
using Affixes = std::pair<std::string, std::string>;

constexpr size_t kShortestCredentialBytes = 16;

void take_template(const NameTemplate& pieces, bool ignores_case, Naming& naming) {
  if (has_piece(pieces, {Piece::header, Piece::bearer, Piece::cookie, Piece::query}))
    (ignores_case ? naming.hashes_long_names_folded : naming.hashes_long_names) = true;
  Affixes affixes;
  size_t key_count = 0;
  for (const TemplatePiece& piece : pieces) {
    if (piece.kind == Piece::text) (key_count == 0 ? affixes.first : affixes.second) += piece.text;
    key_count += piece.kind == Piece::text ? 0 : 1;
  }
  naming.has_plain_routes |= !holds_credential(pieces);
  if (holds_credential(pieces)) {
    naming.has_credentials = true;
  } else if (key_count == 0) {
    naming.fixed_names.insert(affixes.first);
  } else if (key_count == 1 && has_piece(pieces, {Piece::client})) {
    naming.client_affixes.insert(affixes);
  } else {
    naming.has_free_names = true;
  }
}

// The address or network that stands between the affixes, in any spelling.
std::optional<IpNetwork> network_in(std::string_view name, const Affixes& affixes) {
  const auto& [before, after] = affixes;
  if (name.size() < before.size() + after.size() || !name.starts_with(before) || !name.ends_with(after))
    return std::nullopt;
  const std::string_view text = name.substr(before.size(), name.size() - before.size() - after.size());
  if (const std::optional<IpAddress> address = parse_ip_address(text)) return IpNetwork(*address, 128);
  return parse_ip_network(text);
}

// Empty if {client} gives this very name, or if the name is no address.
std::string mistake_in_address(std::string_view name, const Naming& naming) {
  std::string mistake;
  for (const Affixes& affixes : naming.client_affixes) {
    std::optional<IpNetwork> network = network_in(name, affixes);
    if (!network) network = network_in(name, {});
    if (!network) continue;
    const IpNetwork client = ClientRules{.ipv6_prefix_bits = naming.ipv6_prefix_bits}.network_of(network->first);
    IpText buffer;
    const std::string spelling = affixes.first + std::string(format_ip_network(client, buffer)) + affixes.second;
    if (spelling == name) return {};
    if (!mistake.empty()) continue;
    mistake = network->prefix_bits >= client.prefix_bits
                  ? fmt::format("{{client}} never gives {}; write {}", in_quotes(name), in_quotes(spelling))
                  : fmt::format(
                        "{{client}} never gives a network as large as {}; name each client, such as {}, or deal with "
                        "the network in your proxy, or let it pass with `exempt` in the configuration",
                        in_quotes(name), in_quotes(spelling));
  }
  return mistake;
}

}  // namespace

NameMistake Naming::mistake_in(std::string_view name) const {
  const bool is_hashed = name.size() > kMaxNameBytes && (hashes_long_names || hashes_long_names_folded);
  if (is_hashed) return {};
  if (const std::string_view fault = fault_in_tenant_name(name); !fault.empty()) return {std::string(fault)};
  if (is_credential_digest(name)) return {std::string(kDigestIsNoName)};
  std::string cause = mistake_in_address(name, *this);
  if (cause.empty() || fixed_names.contains(std::string(name))) return {};
  return {std::move(cause), !has_free_names};
}

std::vector<std::string> Naming::counted_names(const std::string& name) const {
  if (name.size() <= kMaxNameBytes) return {name};
  std::vector<std::string> names;
  if (hashes_long_names) names.push_back(counted_name(name, false));
  if (hashes_long_names_folded && (names.empty() || lower_case(name) != name))
    names.push_back(counted_name(name, true));
  return names;
}

std::string Naming::shown(const std::string& name) const {
  const auto holds_address = [&](const Affixes& affixes) { return network_in(name, affixes).has_value(); };
  const bool is_ordinary = has_plain_routes && name.size() < kShortestCredentialBytes;
  const bool is_public = !has_credentials || is_ordinary || fixed_names.contains(name) || is_credential_digest(name) ||
                         holds_address({}) || std::ranges::any_of(client_affixes, holds_address);
  return is_public ? name : std::string(CredentialDigest(name).text());
}

Naming naming_of(const Rules& rules) {
  Naming naming;
  naming.ipv6_prefix_bits = rules.ipv6_prefix_bits;
  std::set<const PolicyEntry*> routed;
  for (const Route& route : rules.routes.routes()) {
    const PathPattern pattern = parse_path(route.path);
    for (const RouteLimit& limit : route.all_limits()) {
      const PolicyEntry* const policy = rules.policies.find(limit.policy);
      if (policy != nullptr) routed.insert(policy);
      for (const std::string& text : limit.subscription)
        take_template(parse_template(text, pattern), policy != nullptr && policy->ignore_case, naming);
    }
  }
  naming.has_free_names |= routed.size() < rules.policies.policies().size();
  return naming;
}

bool is_credential_digest(std::string_view name) {
  constexpr std::string_view kPrefix = "digest:";
  constexpr size_t kShownDigits = 8;
  return name.size() >= kPrefix.size() + kShownDigits && equal_folded(name.substr(0, kPrefix.size()), kPrefix) &&
         name.find_first_not_of("0123456789abcdefABCDEF", kPrefix.size()) == std::string_view::npos;
}

}  // namespace sluice
