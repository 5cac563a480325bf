// Joining up a node's parts. Admin requests and handovers are in cluster_member_requests.cpp.
#include "io/server/cluster_member.h"

#include <thread>

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/server/gaps_file.h"
#include "io/worker/borrowed_shards.h"
#include "tables/random_seed.h"

namespace sluice {
namespace {

using cluster::LeadGuard;
using cluster::Node;

constexpr uint64_t kLookAtFilesEveryMs = 200;
constexpr uint64_t kWaitForFollowersMs = 2'000;

}  // namespace

ClusterMember::ClusterMember(const ClusterOptions& options, const Listeners& peer_port, Host host)
    : host_(std::move(host)),
      identity_{random_seed() | 1, options.advertised_address(peer_port.address()), options.name, options.token,
                host_.group.settings.time_scale},
      membership_(
          options.etcd, options.name, {identity_.id, identity_.address},
          [this](const etcd::Roster& roster) { host_.control.post([this, roster] { facts_.roster = roster; }); }),
      seed_(options.etcd, options.name,
            [this](std::optional<uint64_t> seed) { host_.control.post([this, seed] { take_seed(seed); }); }),
      node_(std::make_unique<cluster::NodeThread>(identity_, peer_port.stream(0), host_.group, host_.clock,
                                                  std::make_shared<const std::string>(host_.rules.published()),
                                                  take_saved_copy(), node_hooks())),
      services_(
          {options.etcd, options.name, host_.pools}, host_.group.tenants, host_.tenants,
          [this](std::function<void()> job) { host_.control.post(std::move(job)); },
          [this](std::span<const Check> checks, std::span<Answer> answers) { decide_for_pools(checks, answers); }) {}

// Tables with no clock are what a kill left of a copy that was not whole.
cluster::SavedCopy ClusterMember::take_saved_copy() {
  const uint64_t saved_ns = host_.store.saved_clock_ns();
  for (const BorrowedShards shards(host_.group); const Shard* const shard : shards.all()) {
    has_saved_copy_ |= saved_ns != 0 && shard->table().header().live_count > 0;
  }
  if (!has_saved_copy_) {
    empty_tables();
    return {};
  }
  // The tables' clock is about to move on, and would hide that this node has been away.
  cluster::SavedCopy saved{saved_ns, read_gaps(host_.pools.state_dir)};
  saved.gaps.add({saved_ns, host_.clock.now().server_ns});
  write_gaps(host_.pools.state_dir, saved.gaps);
  return saved;
}

// The node does not lead before this, so its tables are still empty.
void ClusterMember::take_seed(std::optional<uint64_t> seed) {
  has_read_seed_ = true;
  if (!seed || has_saved_copy_ || has_adopted_rules_) return;
  host_.rules.adopt(host_.rules.published_under(LimitHistory(*seed)), [] {});
  services_.rehash_tenants();
  node_->post([rules = std::make_shared<const std::string>(host_.rules.published())](Node& node) {
    node.set_own_rules(rules);
  });
}

cluster::NodeThread::Hooks ClusterMember::node_hooks() {
  ControlLoop& control = host_.control;
  return {.adopt_rules = [this, &control](
                             const cluster::SharedBytes& rules,
                             bool starts_over) { control.post([=, this] { adopt_rules(*rules, starts_over); }); },
          .answer_as_leader =
              [this, &control](const AdminRequest& request, const Respond& respond) {
                control.post([=, this] {
                  const auto error = thrown_by([&] { answer_for_follower(request, respond); });
                  if (error) respond(admin_error(500, "InternalError", cause_of(error)));
                });
              },
          .on_lead_changed =
              [this, &control](bool leads) {
                membership_.want_lease(leads);
                control.post([this, leads] {
                  leads_ = leads;
                  has_applied_own_files_ = false;
                });
              },
          .save_gaps =
              [this, &control](const cluster::Gaps& gaps) {
                control.post([this, gaps] { write_gaps(host_.pools.state_dir, gaps); });
              }};
}

void ClusterMember::tick() {
  follow_lease();
  services_.tick(server_ms());
  answer_those_waiting();
  borrow_tenants();
  if (facts_.is_leaving) advance_leaving();
  advance_handover();
  if (real_ms() >= next_look_at_files_ms_) {
    next_look_at_files_ms_ = real_ms() + kLookAtFilesEveryMs;
    facts_.files_differ = host_.rules.files_differ();
  }
  tell_node();
}

void ClusterMember::tell_node() {
  facts_.has_tenants = (services_.is_loaded() && (has_read_seed_ || has_adopted_rules_)) || has_borrowed_tenants_;
  if (facts_ == told_facts_) return;
  node_->post([facts = facts_](Node& node) { node.set_facts(facts); });
  told_facts_ = facts_;
}

// A node applies its own files only once it has the lease. One that leads for a moment, as on the far side of a short
// split, leaves the rules alone.
void ClusterMember::follow_lease() {
  const bool keeps_lead = leads_ && !(handover_ && handover_->is_moving());
  const uint64_t revision = keeps_lead ? facts_.roster.own_lease_revision : 0;
  if (std::exchange(lease_revision_, revision) != revision) services_.set_lease(revision);
  if (revision != 0) seed_.keep(seed_in_force());
  if (revision == 0 || facts_.is_leaving || std::exchange(has_applied_own_files_, true)) return;
  if (host_.rules.files_differ()) reload();
}

// `leads_` is set only after any rules that the last leader sent have been adopted.
std::vector<std::string> ClusterMember::reload() {
  next_look_at_files_ms_ = 0;
  std::vector<std::string> warnings;
  if (const LeadGuard::Hold lead(node_->lead_guard()); lead && leads_) {
    warnings = host_.rules.reload();
  } else {
    return host_.rules.check_own_files();
  }
  for (const uint64_t deadline_ms = real_ms() + kWaitForFollowersMs; real_ms() < deadline_ms;) {
    bool have_rules = false;
    node_->call([&](const Node& node) { have_rules = node.have_followers_got_rules(); });
    if (have_rules) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return warnings;
}

void ClusterMember::follow_rls_folder(uint64_t real_ms) {
  if (const LeadGuard::Hold lead(node_->lead_guard()); lead && leads_) host_.rules.follow_rls_folder(real_ms);
}

void ClusterMember::publish_rules(std::string rules) {
  node_->call([&](Node& node) { node.publish_rules(std::make_shared<const std::string>(std::move(rules))); });
}

void ClusterMember::await_turn() const {
  node_->call([](Node&) {});
}

void ClusterMember::adopt_rules(const std::string& rules, bool starts_over) {
  has_adopted_rules_ = true;
  const uint64_t old_seed = seed_in_force();
  std::string error;
  const std::exception_ptr thrown = thrown_by([&] {
    if (starts_over && has_saved_copy_ && history_in(rules).seed() != old_seed) {
      log_warning("the saved buckets are not this cluster's, which is running already; they are kept as buckets.*" +
                  host_.store.keep_copy());
    }
    has_saved_copy_ = false;
    if (starts_over) host_.store.prepare_to_start_over();
    error = host_.rules.adopt(rules, starts_over ? [this] { empty_tables(); } : std::function<void()>());
    if (seed_in_force() == old_seed) return;
    has_borrowed_tenants_ = false;
    services_.rehash_tenants();
  });
  facts_.files_differ = host_.rules.files_differ();
  tell_node();
  node_->post([error = thrown ? cause_of(thrown) : error](Node& node) { node.on_rules_adopted(error); });
}

// The clocks go first, and the shards one by one, so that the cluster thread never waits long.
void ClusterMember::empty_tables() {
  for (const BorrowedShards shards(host_.group); Shard* const shard : shards.all()) shard->copy_clock(0, 0);
  for (uint32_t index = 0; index < host_.group.size(); ++index) {
    BorrowedShards(host_.group, uint64_t{1} << index).all()[index]->clear();
  }
}

// A node that has just lost the lead may not know yet that it has lost the lease too.
void ClusterMember::decide_for_pools(std::span<const Check> checks, std::span<Answer> answers) {
  if (const LeadGuard::Hold lead(node_->lead_guard()); lead) return host_.decide(checks, answers);
  std::ranges::fill(answers, Answer{.verdict = Verdict::throttled, .retry_after_ms = 1'000});
}

ClusterStatistics ClusterMember::statistics() {
  facts_.files_differ = host_.rules.files_differ();
  tell_node();
  ClusterStatistics cluster;
  node_->call([&](const Node& node) { cluster = node.statistics(); });
  if (facts_.is_leaving) cluster.trouble = "the server is stopping";
  return cluster;
}

}  // namespace sluice
