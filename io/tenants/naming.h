// How a configuration's routes name their callers, and what follows for a name that an operator gives. The server works
// it out, and the commands fetch it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice {

struct Rules;

// Why settings under some name would not reach the caller that is meant.
struct NameMistake {
  std::string cause;       // with the cure; empty if there is no mistake. It holds no credential
  bool is_certain = true;  // false if something else could carry that very name
};

struct Naming {
  bool has_credentials = false;   // so a tenant's name may be one
  bool has_plain_routes = false;  // some route counts by something else
  bool has_free_names = false;    // from a path, a plain header, or the direct checks of a policy that has no route
  // Whether a key that is too long for a name can come under a policy that keeps case, and under one that ignores it.
  bool hashes_long_names = false;
  bool hashes_long_names_folded = false;
  uint8_t ipv6_prefix_bits = 0;
  std::set<std::pair<std::string, std::string>> client_affixes;  // the text before and after {client}, as in "ip:"
  std::set<std::string> fixed_names;                             // such as "everyone"

  [[nodiscard]] NameMistake mistake_in(std::string_view name) const;
  // The names under which the routes count it: itself, or if it is long, one or two hashes.
  [[nodiscard]] std::vector<std::string> counted_names(const std::string& name) const;
  // The name, or its digest if it may be a credential.
  [[nodiscard]] std::string shown(const std::string& name) const;
};

Naming naming_of(const Rules& rules);

// Whether this is what is shown in place of a credential.
bool is_credential_digest(std::string_view name);
inline constexpr std::string_view kDigestIsNoName =
    "a digest is only shown in place of a credential, and nothing is counted under it; name the credential itself. A "
    "token's digest is the first eight digits that `printf %s \"$TOKEN\" | xxhsum -H2` prints";

}  // namespace sluice
