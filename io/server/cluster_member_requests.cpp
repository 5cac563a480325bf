// The admin requests that only the leader answers, and handing the lead over.
#include "io/base/json_writer.h"
#include "io/base/log.h"
#include "io/base/text.h"
#include "io/pools/routes.h"
#include "io/server/cluster_member.h"
#include "io/tenants/routes.h"

namespace sluice {
namespace {

using cluster::LeadGuard;
using cluster::Node;

constexpr std::string_view kHandoverPath = "/v1/cluster/handover";
constexpr std::string_view kTenantTablePath = "tenant table";  // only another node can ask for it
// A killed leader's lease ends within this time, so a change that comes meanwhile waits and does not fail.
constexpr uint64_t kWaitForLeaseMs = 3'500;
constexpr size_t kMaxAwaitingLease = 1'000;
constexpr uint64_t kWaitForSuccessorMs = 2'000;
// A node that is told to stop waits this long for another to finish its copy.
constexpr uint64_t kLeaveWithinMs = 15'000;
constexpr uint64_t kRetireWithinMs = 2'000;

AdminResponse leader_page(const std::string& address) {
  return {200, json_object([&](JsonWriter& json) { json.member("leader", address); }) + '\n'};
}

}  // namespace

bool ClusterMember::is_for_leader(const AdminRequest& request) {
  // Which shapes the pool routes have is for the leader to say.
  return request.path == kHandoverPath || is_tenant_path(request.path) || pools::is_pool_path(request.path, true);
}

void ClusterMember::answer(const AdminRequest& request, const Respond& respond) {
  answer_or_pass_on({request, respond, real_ms() + kWaitForLeaseMs, false});
}

void ClusterMember::answer_for_follower(const AdminRequest& request, const Respond& respond) {
  if (request.path == kTenantTablePath && facts_.has_tenants) {
    const std::vector<uint64_t> words = host_.group.tenants.as_words();
    return respond({200, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)}});
  }
  if (!is_for_leader(request)) return respond({cluster::kMisdirected});
  answer_or_pass_on({request, respond, real_ms() + kWaitForLeaseMs, true});
}

// A follower's request goes back to it, and not on to the next leader. The follower may have given it up by now.
void ClusterMember::answer_or_pass_on(LeaderRequest asked) {
  const LeadGuard::Hold lead(node_->lead_guard());
  if (!lead && asked.is_from_follower) return asked.respond({cluster::kMisdirected});
  if (!lead) return node_->post([asked = std::move(asked)](Node& node) { node.relay(asked.request, asked.respond); });
  if (asked.request.path == kHandoverPath) return ask_for_handover(asked.request, asked.respond);
  // A read waits too while the lease is here or on its way, since only then has this node every answered change.
  const bool may_get_lease = facts_.roster.trouble.empty() && !services_.has_trouble() && real_ms() < asked.deadline_ms;
  const bool must_wait = !awaiting_lease_.empty() || (!services_.takes_changes() && may_get_lease);
  if (must_wait && awaiting_lease_.size() < kMaxAwaitingLease) return awaiting_lease_.push_back(std::move(asked));
  services_.handle(asked.request, asked.respond, server_ms());
}

void ClusterMember::answer_those_waiting() {
  if (awaiting_lease_.empty()) return;
  for (LeaderRequest& asked : std::exchange(awaiting_lease_, {})) answer_or_pass_on(std::move(asked));
}

// Tenants do not change while etcd is down. So a node that starts then can take the leader's table as it is, and lead.
void ClusterMember::borrow_tenants() {
  if (services_.is_loaded()) {
    if (std::exchange(has_borrowed_tenants_, false)) services_.rehash_tenants();
    return;
  }
  const bool reaches_etcd = facts_.roster.is_known && facts_.roster.trouble.empty();
  if (reaches_etcd || !has_adopted_rules_ || has_borrowed_tenants_ || std::exchange(is_borrowing_tenants_, true))
    return;
  const auto take = [this](const AdminResponse& response) {
    is_borrowing_tenants_ = false;
    if (response.status != 200 || services_.is_loaded()) return;
    std::vector<uint64_t> words(response.body.size() / sizeof(uint64_t));
    response.body.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint64_t));
    host_.group.tenants.add_words(words);
    has_borrowed_tenants_ = true;
  };
  node_->post([&control = host_.control, take](Node& node) {
    node.relay({.method = "GET", .path = std::string(kTenantTablePath)},
               [&control, take](const AdminResponse& response) { control.post([=] { take(response); }); });
  });
}

void ClusterMember::ask_for_handover(const AdminRequest& request, const Respond& respond) {
  if (request.method != "POST") return respond(method_not_allowed({"POST"}));
  std::string address;
  try {
    address = read_handover_body(request.body);
  } catch (const std::invalid_argument& fault) {
    return respond(admin_error(400, "InvalidRequestContent", fault.what()));
  }
  const std::vector<MemberStatistics> nodes = statistics().nodes;
  // A host is enough if it has only one node.
  const auto is_on_host = [&](const MemberStatistics& node) { return node.address.starts_with(address + ':'); };
  if (std::ranges::count_if(nodes, is_on_host) == 1) address = std::ranges::find_if(nodes, is_on_host)->address;
  if (address == identity_.address) return respond(leader_page(address));
  if (handover_) return respond(admin_error(409, "HandoverUnderWay", "the lead is being handed over already"));
  const auto is_meant = [&](const MemberStatistics& node) {
    return !node.is_this_node && (address.empty() || node.address == address);
  };
  if (std::ranges::none_of(nodes, is_meant)) {
    return respond(admin_error(409, "NoSuccessor",
                               address.empty() ? "the cluster has no other node"
                                               : "no node has the address " + in_quotes(address) +
                                                     "; give it as `sluice cluster status` shows it"));
  }
  respond_to_handover_ = respond;
  start_handover(address, real_ms() + kWaitForSuccessorMs);
}

void ClusterMember::start_handover(const std::string& address, uint64_t deadline_ms) {
  handover_.emplace(*node_, cluster::Successor{address, real_ms()}, deadline_ms, [this] {
    services_.release();
    lease_revision_ = 0;
  });
}

void ClusterMember::advance_handover() {
  const std::optional<std::string> leader = handover_ ? handover_->advance(real_ms()) : std::nullopt;
  if (!leader) return;
  handover_.reset();
  if (!leader->empty()) log_info("this node has handed the lead to " + *leader);
  const Respond respond = std::exchange(respond_to_handover_, nullptr);
  if (!respond) return;
  respond(!leader->empty() ? leader_page(*leader)
                           : admin_error(409, "NoSuccessor",
                                         "the lead stays where it is, because a successor must be reachable, have a "
                                         "whole copy and not lag; see `sluice cluster status`"));
}

void ClusterMember::begin_leaving() {
  facts_.is_leaving = true;
  leave_by_ms_ = real_ms() + kLeaveWithinMs;
  tell_node();
}

void ClusterMember::retire() {
  facts_.has_retired = true;
  leave_by_ms_ = real_ms() + kRetireWithinMs;
  is_relieved_ = false;
  tell_node();
}

// While all the nodes are leaving, the lead stays put until its node retires. Then it goes to any that still runs.
void ClusterMember::advance_leaving() {
  bool has_duty = false;
  bool should_hand_over = false;
  node_->call([&](const Node& node) {
    should_hand_over = node.role() == cluster::Role::leading &&
                       (facts_.has_retired ? node.can_hand_over({}) : node.expects_successor());
    has_duty = should_hand_over || node.role() == cluster::Role::stepping_down ||
               (node.role() != cluster::Role::leading && node.has_follower());
  });
  const bool is_late = real_ms() >= leave_by_ms_;
  if (should_hand_over && !is_late && !handover_) start_handover("", leave_by_ms_);
  is_relieved_ = is_late || !has_duty;
}

}  // namespace sluice
