#include "tools/pool/remote.h"

#include "io/base/percent_encoding.h"
#include "tables/ascii_case.h"
#include "tables/routes/route_pattern.h"
#include "tools/pool/json_values.h"

namespace sluice::pools {

using Json = nlohmann::json;

std::string path_of(const ResourceId& id, std::string_view type) {
  if (id.subscription.empty() || id.group.empty() || id.name.empty()) {
    throw std::runtime_error("the name, --subscription and --resource-group cannot be empty");
  }
  return id_text({percent_encoded(id.subscription), percent_encoded(id.group), percent_encoded(id.name)}, type);
}

// Only the query of a nextLink is used, so that the token goes to no other server than the one that the user named.
Json whole_list(const AdminClient& client, const std::string& path) {
  Json items = Json::array();
  for (std::string query;;) {
    Json page = Json::parse(client.call({"GET", path + query}));
    for (Json& item : page["value"]) items.push_back(std::move(item));
    const std::string link = text_of(page["nextLink"]);
    if (link.find('?') == std::string::npos) return items;
    query = link.substr(link.find('?'));
  }
}

Remote::Remote(AdminClient client, ResourceId id)
    : client_(std::move(client)), id_(std::move(id)), pool_path_(path_of(id_, kPoolType)) {}

Json Remote::call(const char* method, const std::string& path, const Json& body) const {
  return Json::parse(client_.call({method, path, body_of(body)}));
}

Json Remote::find(const std::string& path) const {
  try {
    return call("GET", path);
  } catch (const AdminRefusal& refusal) {
    if (refusal.status != 404) throw;
    return {};
  }
}

bool Remote::create(const std::string& path, const Json& body) const {
  try {
    call("PUT", path + "?createOnly=true", body);
    return true;
  } catch (const AdminRefusal& refusal) {
    if (refusal.code != "AlreadyExists") throw;
    return false;
  }
}

// Under --azure-shapes, deleting what does not exist succeeds. Reading it first keeps a typing error from passing.
Json Remote::remove(const std::string& path, const char* query) const {
  call("GET", path);
  return Json::parse(client_.call({"DELETE", path + query}), nullptr, false);
}

Json Remote::entry() const {
  Json both;
  both["pool"] = call("GET", pool_path_);
  both["runtimeView"] = call("GET", pool_path_ + "/runtimeViews/latest");
  return both;
}

// Only the list still has such a pool.
Json Remote::entry_if_deleting() const {
  if (!find(pool_path_).is_null()) return {};
  for (Json& listed : whole_list(client_, "/v1/pools")) {
    if (equal_folded(text_of(listed["pool"]["id"]), id_text(id_, kPoolType))) return listed;
  }
  return {};
}

std::string Remote::scale_set_path() const {
  std::string same_name_path = path_of(id_, kScaleSetType);
  if (find(pool_path_).is_null() && !find(same_name_path).is_null()) return same_name_path;
  const std::string attached = text_of(call("GET", pool_path_)["properties"]["attachedVirtualMachineScaleSetId"]);
  std::string path;
  for (const std::string& segment : segments_of(attached, false)) path += '/' + percent_encoded(segment);
  return path;
}

}  // namespace sluice::pools
