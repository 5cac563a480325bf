// Scale sets and pools as resources, and the passing of time.
#include "engine/pools/fleet.h"

#include <algorithm>
#include <cassert>
#include <charconv>

#include "engine/pools/rollouts.h"
#include "engine/pools/unanswered_probes.h"

namespace sluice::pools {
namespace {

// Returns 0 unless the text is a decimal number with no sign or leading zeros.
uint64_t number_in(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::to_string(number) == text ? number : 0;
}

// The serial in a machine name such as "web-12", or 0 if the name is not of this scale set.
uint64_t serial_in(const ScaleSet& set, std::string_view name) {
  const uint64_t serial = number_in(name.substr(name.rfind('-') + 1));
  return equal_folded(name, set.machine_name(serial)) ? serial : 0;
}

[[noreturn]] void refuse_missing(const char* code, const std::string& what, const ResourceId& id) {
  throw Refusal(
      code,
      "there is no " + what + " " + id.name + " in resource group " + id.group + " of subscription " + id.subscription,
      Refusal::Kind::not_found);
}

uint64_t first_due_ms(const FleetState::Timers& timers) { return timers.empty() ? UINT64_MAX : timers.begin()->first; }

}  // namespace

uint64_t Fleet::next_due_ms() const {
  return std::min({first_due_ms(state_.machine_timers()), first_due_ms(state_.pause_timers()),
                   first_due_ms(state_.review_timers())});
}

void Fleet::advance(uint64_t now_ms) {
  state_.start_watching(now_ms);
  for (uint64_t due_ms = next_due_ms(); due_ms <= now_ms; due_ms = next_due_ms()) {
    state_.set_time(due_ms);
    if (due_ms == first_due_ms(state_.machine_timers())) {
      const Machine* machine = state_.machine(state_.machine_timers().begin()->second);
      assert(machine != nullptr);
      run_timers(*machine);
    } else if (due_ms == first_due_ms(state_.review_timers())) {
      ScaleSet& set = state_.scale_set(state_.review_timers().begin()->second);
      review_target(set);
      keep_pool_at_target(set);
    } else {
      end_pauses(state_.scale_set(state_.pause_timers().begin()->second));
    }
  }
  state_.set_time(now_ms);
}

void Fleet::run_timers(const Machine& machine) {
  ScaleSet& set = state_.scale_set(machine.scale_set);
  const auto is_due = [this](uint64_t at_ms) { return at_ms != 0 && at_ms <= state_.now_ms(); };
  if (is_due(machine.forget_at_ms)) {
    state_.forget(set, machine);
    state_.forget_if_finished(set);
  } else if (is_due(machine.instance.expires_ms)) {
    retire(set, machine);
    keep_pool_at_target(set);
  } else {
    state_.edit(set, machine, [&](Machine& edited) {
      for (uint64_t* at_ms : {&edited.lease_until_ms, &edited.retry_at_ms, &edited.settle_at_ms}) {
        if (is_due(*at_ms)) *at_ms = 0;
      }
    });
    const bool goes_cold = give_up_on_probe(state_, set, machine);
    if (goes_cold) move_off_dead_machine(set, machine);
    if (goes_cold || !set.aged.empty() || set.may_be_uneven()) keep_pool_at_target(set);
  }
}

void Fleet::retire(ScaleSet& set, const Machine& machine) {
  const bool never_ordered = machine.order_count == 0;
  // A machine with a claim's key is always remembered, so that a retried claim does not take another machine.
  if (never_ordered && machine.instance.claim_key.empty()) return state_.forget(set, machine);
  state_.edit(set, machine, [&](Machine& edited) {
    edited.role = never_ordered ? Role::deleted : Role::retired;
    if (never_ordered) edited.forget_at_ms = state_.now_ms() + remember_ms_;
    edited.instance.expires_ms = edited.retry_at_ms = edited.settle_at_ms = 0;
  });
}

void Fleet::retire_pooled(ScaleSet& set) {
  for (const Machine* machine : set.pooled_machines()) retire(set, *machine);
}

void Fleet::register_subscription(std::string_view subscription) {
  if (state_.is_registered(subscription)) return;
  require_room(state_.subscription_count(), 1, limits_.subscriptions, "registered subscriptions");
  state_.register_subscription(subscription);
}

void Fleet::require_room_for_document(const std::string& held, const std::string& wanted) const {
  require_room(state_.document_bytes(), wanted.size() - std::min(wanted.size(), held.size()), limits_.document_bytes,
               "bytes of scale sets and pools");
}

const ScaleSet& Fleet::scale_set(const ResourceId& id) const {
  const ScaleSet* set = state_.scale_set_named(id);
  if (set == nullptr) refuse_missing("ScaleSetNotFound", "scale set", id);
  return *set;
}

const ScaleSet& Fleet::pool(const ResourceId& pool_id) const {
  const ScaleSet* set = state_.scale_set_with_pool(pool_id);
  if (set == nullptr) refuse_missing("PoolNotFound", "pool", pool_id);
  return *set;
}

const Machine* Fleet::find_instance(const ScaleSet& set, std::string_view name_or_id) {
  const uint64_t id = number_in(name_or_id);
  const auto& index = id != 0 ? set.instances_by_id : set.instances;
  const auto found = index.find(id != 0 ? id : serial_in(set, name_or_id));
  return found == index.end() ? nullptr : found->second;
}

const Machine& Fleet::instance(const ScaleSet& set, std::string_view name_or_id) {
  const Machine* machine = find_instance(set, name_or_id);
  if (machine == nullptr) {
    throw Refusal("InstanceNotFound", "scale set " + set.spec.id.name + " has no instance " + std::string(name_or_id),
                  Refusal::Kind::not_found);
  }
  return *machine;
}

const Machine& Fleet::pooled_machine(const ScaleSet& set, std::string_view name) const {
  const Machine* machine = state_.machine(serial_in(set, name));
  if (machine == nullptr || machine->scale_set != set.serial || machine->role != Role::pooled) {
    throw Refusal("MachineNotFound", "pool " + set.pool.id.name + " has no machine " + std::string(name),
                  Refusal::Kind::not_found);
  }
  return *machine;
}

const ScaleSet& Fleet::put_scale_set(ScaleSetSpec spec, std::optional<uint64_t> capacity) {
  require_valid(spec);
  ScaleSet* existing = state_.scale_set_named(spec.id);
  require_capacity(existing, capacity.value_or(kMaxInstances));
  require_room(state_.scale_sets().size(), existing == nullptr ? 1 : 0, limits_.scale_sets, "scale sets");
  require_room_for_machines(existing == nullptr ? 0 : existing->instances.size(), capacity.value_or(0));
  require_room_for_document(existing == nullptr ? "" : existing->spec.document, spec.document);
  Definition definition;
  const bool is_new_model =
      existing != nullptr && (spec.model != existing->spec.model || spec.size != existing->spec.size);
  if (existing != nullptr) {
    if (existing->has_pool) require_compatible(spec, existing->pool);
    if (spec.location != existing->spec.location) {
      throw Refusal("LocationCannotChange", "the location of " + spec.id.name + " is " + existing->spec.location,
                    Refusal::Kind::conflict);
    }
    definition = *existing;
    if (is_new_model) {
      definition.models = models_after(*existing, spec);
      const uint64_t held = existing->spec.document.size() + existing->models.bytes();
      const uint64_t wanted = spec.document.size() + definition.models.bytes();
      require_room(state_.document_bytes(), wanted - std::min(wanted, held), limits_.document_bytes,
                   "bytes of scale sets and pools");
    }
    spec.id = definition.spec.id;  // keeps the original letter case, since machine names are built from it
  }
  definition.spec = std::move(spec);
  ScaleSet& set = state_.define(std::move(definition));
  if (is_new_model) start_rollout(set);
  scale(set, capacity.value_or(set.instances.size()));
  return set;
}

const ScaleSet& Fleet::put_pool(PoolSpec spec, const ResourceId& scale_set_id) {
  require_valid(spec);
  if (!state_.is_registered(spec.id.subscription)) {
    throw Refusal("MissingSubscriptionRegistration",
                  "the subscription has not registered Microsoft.StandbyPool: POST /subscriptions/" +
                      spec.id.subscription + "/providers/Microsoft.StandbyPool/register",
                  Refusal::Kind::conflict);
  }
  if (!equal_folded(spec.id.subscription, scale_set_id.subscription)) {
    throw Refusal("SubscriptionMismatch", "attachedVirtualMachineScaleSetId is in another subscription than the pool");
  }
  ScaleSet& set = editable(scale_set(scale_set_id));
  const ScaleSet* served = state_.scale_set_with_pool(spec.id);
  if (set.has_pool && served != &set) {
    throw Refusal("ScaleSetAlreadyHasPool", "scale set " + set.spec.id.name + " already has pool " + set.pool.id.name,
                  Refusal::Kind::conflict);
  }
  require_compatible(set.spec, spec);
  require_room_for_machines(set.target(), target_of(spec, set.instances.size()));
  require_room_for_document(set.pool.document, spec.document);

  if (served != nullptr) spec.id = served->pool.id;
  if (served != nullptr && served != &set) delete_pool(*served);
  if (!set.has_pool) {
    state_.forget_events(set);
    state_.edit_pauses(set, [&](ScaleSetActivity& activity) {
      activity = {
          .serial = set.serial, .last_instance_id = activity.last_instance_id, .usage = {.until_ms = state_.now_ms()}};
    });
  }
  if (set.has_rollouts() && spec.max_unavailable == 0) give_up_rollouts(set);
  if (spec.is_mixed() && !set.pool.is_mixed()) pin_states(set);
  Definition definition = set;
  const HealthSpec earlier_health = set.pool.health;
  definition.pool = std::move(spec);
  definition.has_pool = true;
  apply_health_settings(state_.define(std::move(definition)), earlier_health);
  restart_target(set);
  keep_pool_at_target(set);
  return set;
}

void Fleet::delete_pool(const ScaleSet& set) {
  retire_pooled(editable(set));
  state_.pause(editable(set), 0);
  state_.edit_pauses(editable(set), [](ScaleSetActivity& activity) { activity.rollout = {}; });
  Definition definition = set;
  definition.has_pool = false;
  restart_target(state_.define(std::move(definition)));
}

void Fleet::delete_scale_set(const ScaleSet& set) {
  delete_pool(set);
  while (!set.instances.empty()) retire(editable(set), *set.instances.begin()->second);
  Definition definition = set;
  definition.deleted = true;
  state_.forget_if_finished(state_.define(std::move(definition)));
}

void Fleet::delete_instance(const ScaleSet& set, std::string_view name_or_id) {
  retire(editable(set), instance(set, name_or_id));
  keep_pool_at_target(editable(set));
}

bool Fleet::release_instance(const ScaleSet& set, std::string_view name_or_id) {
  const bool is_reused = reuse_or_retire(editable(set), instance(set, name_or_id));
  keep_pool_at_target(editable(set));
  return is_reused;
}

void Fleet::report_dead(const ScaleSet& set, std::string_view machine_name) {
  const Machine& machine = pooled_machine(set, machine_name);
  record(set, "dead", set.machine_name(machine.serial) + " was reported dead");
  retire(editable(set), machine);
  keep_pool_at_target(editable(set));
}

}  // namespace sluice::pools
