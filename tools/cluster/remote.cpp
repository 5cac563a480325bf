#include "tools/cluster/remote.h"

#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "io/stats/status_pages.h"

namespace sluice::cluster_tool {

ClusterView fetch_cluster(const AdminClient& node) {
  const std::string page = node.call({"GET", "/v1/stats"}, std::chrono::seconds(5));
  const std::optional<Status> status = read_stats_page(page);
  if (!status) throw std::runtime_error(printable(node.address()) + " did not answer with Sluice's statistics");
  if (!status->server.cluster) {
    throw std::runtime_error(printable(node.address()) +
                             " is no node of a cluster: it runs without --etcd; `sluice cluster try` starts a cluster");
  }
  return {*status->server.cluster, nlohmann::json::parse(page)["cluster"].dump(-1, ' ', true)};
}

std::string hand_over(const AdminClient& node, const std::string& to) {
  const std::string body = json_object([&](JsonWriter& json) {
    if (!to.empty()) json.member("to", to);
  });
  try {
    auto answer = nlohmann::json::parse(node.call({"POST", "/v1/cluster/handover", body}), nullptr, false);
    if (answer.contains("leader") && answer["leader"].is_string()) return answer["leader"];
  } catch (const AdminRefusal& refusal) {
    if (refusal.status == 404) fetch_cluster(node);  // which says why a lone server has no such route
    throw;
  }
  throw std::runtime_error(printable(node.address()) + " did not name a leader; is that the admin port?");
}

}  // namespace sluice::cluster_tool
