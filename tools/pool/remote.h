// The admin port's routes for pools, as the subcommands call them. A failure throws, as AdminClient::call() does.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "io/admin/admin_client.h"
#include "io/pools/names.h"

namespace sluice::pools {

// The path of a pool or a scale set, percent-encoded. Throws if a part of the id is empty.
std::string path_of(const ResourceId& id, std::string_view type);

// Every item of a list, from all of its pages.
nlohmann::json whole_list(const AdminClient& client, const std::string& path);

// One pool and its scale set, on the server.
class Remote {
 public:
  Remote(AdminClient client, ResourceId id);

  nlohmann::json call(const char* method, const std::string& path, const nlohmann::json& body = {}) const;
  // Gets a resource. Returns JSON null if the server answers 404.
  [[nodiscard]] nlohmann::json find(const std::string& path) const;
  // Creates a resource. Returns false if it exists, even if another client made it only a moment ago.
  [[nodiscard]] bool create(const std::string& path, const nlohmann::json& body) const;
  // Deletes a resource, which must exist.
  nlohmann::json remove(const std::string& path, const char* query = "") const;

  // The members `pool` and `runtimeView`, as an entry of /v1/pools has them.
  [[nodiscard]] nlohmann::json entry() const;
  // The same for a pool that is deleted and still has machines. JSON null for any other.
  [[nodiscard]] nlohmann::json entry_if_deleting() const;

  [[nodiscard]] const AdminClient& client() const { return client_; }
  [[nodiscard]] const std::string& pool_path() const { return pool_path_; }
  // The path of the scale set that the pool serves. Instances outlive their pool, so if the pool is gone, this falls
  // back to the scale set of the same name, which `sluice pool create` made.
  [[nodiscard]] std::string scale_set_path() const;

 private:
  AdminClient client_;
  ResourceId id_;
  std::string pool_path_;
};

}  // namespace sluice::pools
