// Scale sets and pools as resources, and the passing of time.
#include "engine/pools/fleet.h"

#include <algorithm>
#include <charconv>

namespace sluice::pools {
namespace {

// 0 if the text is not a number in its plain spelling.
uint64_t number_in(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::to_string(number) == text ? number : 0;
}

uint64_t serial_in(const ScaleSet& set, std::string_view name) {
  const uint64_t serial = number_in(name.substr(name.rfind('-') + 1));
  return folded(name) == folded(set.machine_name(serial)) ? serial : 0;
}

[[noreturn]] void refuse_missing(const char* code, const std::string& what, const ResourceId& id) {
  throw Refusal(
      code,
      "there is no " + what + " " + id.name + " in resource group " + id.group + " of subscription " + id.subscription,
      Refusal::Kind::not_found);
}

uint64_t first_due_ms(const Books::Timers& timers) { return timers.empty() ? UINT64_MAX : timers.begin()->first; }

}  // namespace

uint64_t Fleet::next_due_ms() const {
  return std::min(first_due_ms(books_.machine_timers()), first_due_ms(books_.pause_timers()));
}

void Fleet::advance(uint64_t now_ms) {
  for (uint64_t due_ms = next_due_ms(); due_ms <= now_ms; due_ms = next_due_ms()) {
    books_.set_time(due_ms);
    if (due_ms == first_due_ms(books_.machine_timers())) {
      wake(*books_.machine(books_.machine_timers().begin()->second));
    } else {
      ScaleSet& set = books_.scale_set(books_.pause_timers().begin()->second);
      books_.pause(set, 0);
      keep_pool_at_target(set);
    }
  }
  books_.set_time(now_ms);
}

void Fleet::wake(const Machine& machine) {
  ScaleSet& set = books_.scale_set(machine.scale_set);
  const auto is_due = [this](uint64_t at_ms) { return at_ms != 0 && at_ms <= books_.now_ms(); };
  if (is_due(machine.forget_at_ms)) {
    books_.forget(set, machine);
    books_.forget_if_finished(set);
  } else if (is_due(machine.instance.expires_ms)) {
    retire(set, machine);
    keep_pool_at_target(set);
  } else {
    books_.edit(set, machine, [&](Machine& edited) {
      for (uint64_t* at_ms : {&edited.lease_until_ms, &edited.retry_at_ms, &edited.settle_at_ms}) {
        if (is_due(*at_ms)) *at_ms = 0;
      }
    });
  }
}

void Fleet::retire(ScaleSet& set, const Machine& machine) {
  const bool never_ordered = machine.order_count == 0;
  if (never_ordered && machine.instance.claim_key.empty()) return books_.forget(set, machine);
  books_.edit(set, machine, [&](Machine& edited) {
    edited.role = never_ordered ? Role::deleted : Role::retired;
    if (never_ordered) edited.forget_at_ms = books_.now_ms() + remember_ms_;
    edited.instance.expires_ms = edited.retry_at_ms = edited.settle_at_ms = 0;
  });
}

void Fleet::retire_pooled(ScaleSet& set) {
  for (const Machine* machine : set.pooled_machines()) retire(set, *machine);
}

const ScaleSet& Fleet::scale_set(const ResourceId& id) const {
  const ScaleSet* set = books_.scale_set_named(id);
  if (set == nullptr) refuse_missing("ScaleSetNotFound", "scale set", id);
  return *set;
}

const ScaleSet& Fleet::pool(const ResourceId& pool_id) const {
  const ScaleSet* set = books_.scale_set_with_pool(pool_id);
  if (set == nullptr) refuse_missing("PoolNotFound", "pool", pool_id);
  return *set;
}

const Machine& Fleet::instance(const ScaleSet& set, std::string_view name_or_id) {
  auto found = set.instances.find(serial_in(set, name_or_id));
  if (const uint64_t id = number_in(name_or_id); id != 0) {
    found = std::find_if(set.instances.begin(), set.instances.end(),
                         [id](const auto& entry) { return entry.second->instance.id == id; });
  }
  if (found == set.instances.end()) {
    throw Refusal("InstanceNotFound", "scale set " + set.spec.id.name + " has no instance " + std::string(name_or_id),
                  Refusal::Kind::not_found);
  }
  return *found->second;
}

const ScaleSet& Fleet::put_scale_set(ScaleSetSpec spec, std::optional<uint64_t> capacity) {
  require_valid(spec);
  ScaleSet* existing = books_.scale_set_named(spec.id);
  require_capacity(existing, capacity.value_or(kMaxInstances));
  Definition definition;
  if (existing != nullptr) {
    if (existing->has_pool) require_compatible(spec, existing->pool);
    if (spec.location != existing->spec.location) {
      throw Refusal("LocationCannotChange", "the location of " + spec.id.name + " is " + existing->spec.location,
                    Refusal::Kind::conflict);
    }
    if (spec.model != existing->spec.model || spec.size != existing->spec.size) retire_pooled(*existing);
    definition = *existing;
    spec.id = definition.spec.id;  // in another case, it would rename the machines
  }
  definition.spec = std::move(spec);
  const ScaleSet& set = books_.define(std::move(definition));
  scale(set, capacity.value_or(set.instances.size()));
  return set;
}

const ScaleSet& Fleet::put_pool(PoolSpec spec, const ResourceId& scale_set_id) {
  require_valid(spec);
  if (!books_.is_registered(spec.id.subscription)) {
    throw Refusal("MissingSubscriptionRegistration",
                  "the subscription has not registered Microsoft.StandbyPool: POST /subscriptions/" +
                      spec.id.subscription + "/providers/Microsoft.StandbyPool/register",
                  Refusal::Kind::conflict);
  }
  if (folded(spec.id.subscription) != folded(scale_set_id.subscription)) {
    throw Refusal("SubscriptionMismatch", "attachedVirtualMachineScaleSetId is in another subscription than the pool");
  }
  ScaleSet& set = own(scale_set(scale_set_id));
  const ScaleSet* served = books_.scale_set_with_pool(spec.id);
  if (set.has_pool && served != &set) {
    throw Refusal("ScaleSetAlreadyHasPool", "scale set " + set.spec.id.name + " already has pool " + set.pool.id.name,
                  Refusal::Kind::conflict);
  }
  require_compatible(set.spec, spec);

  if (served != nullptr) spec.id = served->pool.id;
  if (served != nullptr && served != &set) delete_pool(*served);
  if (!set.has_pool) {
    Tally& tally = books_.edit_tally(set);
    tally = {.serial = set.serial, .last_instance_id = tally.last_instance_id, .usage = {.until_ms = books_.now_ms()}};
  }
  Definition definition = set;
  definition.pool = std::move(spec);
  definition.has_pool = true;
  keep_pool_at_target(books_.define(std::move(definition)));
  return set;
}

void Fleet::delete_pool(const ScaleSet& set) {
  retire_pooled(own(set));
  books_.pause(own(set), 0);
  Definition definition = set;
  definition.has_pool = false;
  books_.define(std::move(definition));
}

void Fleet::delete_scale_set(const ScaleSet& set) {
  delete_pool(set);
  while (!set.instances.empty()) retire(own(set), *set.instances.begin()->second);
  Definition definition = set;
  definition.deleted = true;
  books_.forget_if_finished(books_.define(std::move(definition)));
}

void Fleet::delete_instance(const ScaleSet& set, std::string_view name_or_id) {
  retire(own(set), instance(set, name_or_id));
  keep_pool_at_target(own(set));
}

void Fleet::report_dead(const ScaleSet& set, std::string_view machine_name) {
  const Machine* machine = books_.machine(serial_in(set, machine_name));
  if (machine == nullptr || machine->scale_set != set.serial || machine->role != Role::pooled) {
    throw Refusal("MachineNotFound", "pool " + set.pool.id.name + " has no machine " + std::string(machine_name),
                  Refusal::Kind::not_found);
  }
  retire(own(set), *machine);
  keep_pool_at_target(own(set));
}

}  // namespace sluice::pools
