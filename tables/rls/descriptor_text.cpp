#include "tables/rls/descriptor_text.h"

#include <algorithm>

#include "tables/name_digest.h"
#include "tables/rls/rule_tree.h"

namespace sluice {

bool looks_like_credential(std::string_view value) {
  return equal_folded(value.substr(0, 7), "bearer ") || equal_folded(value.substr(0, 6), "basic ") ||
         value.starts_with("eyJ");
}

// Routes have a wider rule, is_credential_name(), which would take Envoy's own `generic_key` for a secret.
bool names_credential(std::string_view key) {
  constexpr std::string_view kWords[] = {"auth",    "token",  "secret",  "password", "cookie",
                                         "session", "apikey", "api_key", "api-key"};
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return std::search(key.begin(), key.end(), word.begin(), word.end(),
                       [](char its, char words) { return fold_case(its) == words; }) != key.end();
  });
}

DescriptorText::DescriptorText(std::span<const RlsEntry> entries, const RlsMatch& match) {
  for (size_t at = 0; at < entries.size() && size_ < bytes_.size(); ++at) {
    const auto [key, value] = entries[at];
    const RlsBranch* const branch = at < match.depth ? match.path[at] : nullptr;
    if (at > 0) append(" ");
    append(key);
    append("=");
    if (branch != nullptr && branch->node->share_threshold) {
      append(branch->node->value);
    } else if (looks_like_credential(value) ||
               (branch != nullptr ? branch->names_credential : names_credential(key.substr(0, bytes_.size())))) {
      append(CredentialDigest(value).text());
    } else {
      append(value);
    }
  }
}

}  // namespace sluice
