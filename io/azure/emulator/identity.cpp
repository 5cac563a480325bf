#include "io/azure/emulator/identity.h"

#include <nlohmann/json.hpp>

#include "io/pools/names.h"
#include "tables/ascii_case.h"
#include "tables/hash.h"

namespace sluice::emulator {
namespace {

std::string guid_for(std::string_view name, uint64_t serial) {
  const std::string key = lower_case(name);
  return pools::guid_text(hash_bytes(key, serial), hash_bytes(key, ~serial));
}

}  // namespace

void fill_in_identity(Document& view, const Resource& resource) {
  if (!view.has("identity")) return;
  // A client may have written back those of an identity that it has since turned off.
  for (const char* path : {"identity.principalId", "identity.tenantId"}) view.erase(path);
  if (lower_case(view.text("identity.type")).find("systemassigned") != std::string::npos) {
    view.set("identity.principalId", guid_for(resource.id, resource.serial));
    view.set("identity.tenantId", guid_for("tenant", 0));
  }
  if (!view.has("identity.userAssignedIdentities")) return;
  nlohmann::json& assigned = view.root()["identity"]["userAssignedIdentities"];
  if (!assigned.is_object()) return;
  for (auto& [id, ids] : assigned.get_ref<nlohmann::json::object_t&>()) {
    ids = {{"principalId", guid_for(id, 0)}, {"clientId", guid_for(id, 1)}};
  }
}

}  // namespace sluice::emulator
