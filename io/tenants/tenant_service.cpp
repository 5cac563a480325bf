#include "io/tenants/tenant_service.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/admission/usage.h"
#include "io/base/text.h"
#include "io/tenants/bad_request.h"

namespace sluice {
namespace {

// The room that the table keeps ready: more than any change of one tenant needs.
constexpr size_t kSpareTenants = 64;

// The plan as the configuration spells it.
const std::string& known_plan(const PolicyTable& policies, const std::string& plan) {
  if (const std::string* const known = policies.find_plan(plan)) return *known;
  throw BadTenantRequest("UnknownPlan", describe_unknown_plan(plan, policies.plan_names()));
}

}  // namespace

// All that a request will do. It is worked out first, so that little can fail between saving it and putting it in
// force.
struct TenantService::Work {
  std::vector<TenantChange> changes;
  // Spellings to set again after the changes, so that the policies which ignore case go by them.
  std::vector<NamedTenant> last_spellings;
  std::vector<Task> buckets_to_move;
};

TenantService::TenantService(std::unique_ptr<TenantStore> store, TenantTable& table, TenantHost host)
    : store_(std::move(store)), table_(table), host_(std::move(host)) {
  const PolicyTable& first_policies = policies();
  store_->load([&](const NamedTenant& tenant) {
    // Only a damaged file has such a name, and load() goes on to say so.
    if (tenant.name.size() > kMaxNameBytes || tenant.settings.plan.size() > kMaxNameBytes) return;
    table_.set(first_policies, tenant.name, tenant.settings);
    table_.free_replaced_memory();
    adjust_counts(tenant.settings, 1);
  });
  if (count_ > 0) table_.reserve(kSpareTenants);
  table_.free_replaced_memory();
}

size_t TenantService::change(std::vector<TenantEdit> edits) {
  const PolicyTable& in_force = policies();
  for (TenantEdit& edit : edits) {
    if (edit.plan && !edit.plan->empty()) edit.plan = known_plan(in_force, *edit.plan);
  }
  if (!std::ranges::is_sorted(edits, is_less_folded, &TenantEdit::name))
    std::ranges::stable_sort(edits, is_less_folded, &TenantEdit::name);
  Work work;
  work.changes.reserve(edits.size());
  for (auto first = edits.begin(), end = first; first != edits.end(); first = end) {
    end = std::find_if(first + 1, edits.end(),
                       [&](const TenantEdit& edit) { return !equal_folded(edit.name, first->name); });
    work_out({first, end}, work);
  }
  if (work.changes.empty()) return 0;
  table_.reserve(work.changes.size() + work.last_spellings.size());

  store_->save(work.changes);
  for (const TenantChange& change : work.changes) table_.set(in_force, change.name, change.after);
  for (const NamedTenant& tenant : work.last_spellings) table_.set(in_force, tenant.name, tenant.settings);
  adjust_counts(work.changes);
  host_.for_each_task(work.buckets_to_move,
                      [&](Shard& shard, size_t at) { usage_of(shard, work.buckets_to_move[at]); });
  return work.changes.size();
}

// The edits are all for spellings of one name.
void TenantService::work_out(std::span<const TenantEdit> edits, Work& work) const {
  const PolicyTable& in_force = policies();
  std::vector<TenantChange> spellings;
  // Most names of an import are new, and the table tells that much sooner than the store.
  if (table_.find(in_force.hash_subscription(edits.front().name, true), true).word != 0) {
    for (auto& [name, settings] : store_->spellings_of(edits.front().name))
      spellings.push_back({std::move(name), settings, settings});
    std::ranges::sort(spellings, {}, &TenantChange::name);  // which puts the one in lower case last
  }
  for (const TenantEdit& edit : edits) {
    auto change = std::ranges::lower_bound(spellings, edit.name, {}, &TenantChange::name);
    if (change == spellings.end() || change->name != edit.name) change = spellings.insert(change, {edit.name, {}, {}});
    change->after = edit.applied_to(change->after);
  }
  const auto has_settings = [](const TenantChange& change) { return change.after != TenantSettings{}; };
  const auto last = std::find_if(spellings.rbegin(), spellings.rend(), has_settings);
  if (spellings.size() > 1 && last != spellings.rend()) work.last_spellings.push_back({last->name, last->after});
  for (TenantChange& change : spellings) {
    if (change.after == change.before) continue;
    if (change.after.plan != change.before.plan || spellings.size() > 1) {
      for (const Task& task : tasks_for_plan_change(in_force, change.name)) work.buckets_to_move.push_back(task);
    }
    work.changes.push_back(std::move(change));
  }
}

void TenantService::follow(std::span<const TenantChange> changes) {
  const PolicyTable& in_force = policies();
  table_.reserve(2 * changes.size());
  for (const TenantChange& change : changes) {
    table_.set(in_force, change.name, change.after);
    const std::vector<NamedTenant> spellings = store_->spellings_of(change.name);
    const auto last = std::ranges::max_element(spellings, {}, &NamedTenant::name);
    if (last != spellings.end() && last->name != change.name) table_.set(in_force, last->name, last->settings);
  }
  // Only now, so that the call can be repeated if it throws.
  adjust_counts(changes);
}

void TenantService::rehash() {
  const PolicyTable& in_force = policies();
  TenantTable rehashed;
  if (count_ > 0) rehashed.reserve(count_ / 2 + 1);  // it allows for two hashes to a name, and most have one
  store_->scan("", [&](const NamedTenant& tenant) {
    rehashed.set(in_force, tenant.name, tenant.settings);
    rehashed.free_replaced_memory();
    return true;
  });
  table_.replace_with(rehashed);
}

void TenantService::adjust_counts(std::span<const TenantChange> changes) {
  for (const TenantChange& change : changes) {
    adjust_counts(change.after, 1);
    adjust_counts(change.before, -1);
  }
}

void TenantService::adjust_counts(const TenantSettings& settings, int64_t step) {
  if (settings != TenantSettings{}) count_ += step;
  if (settings.plan.empty()) return;
  const auto counted = counts_by_plan_.try_emplace(lower_case(settings.plan)).first;
  if ((counted->second += step) == 0) counts_by_plan_.erase(counted);
}

void TenantService::prepare_for_next_change() {
  if (table_.empty()) return;
  table_.reserve(kSpareTenants);
  if (!table_.has_replaced_memory()) return;
  host_.await_readers();
  table_.free_replaced_memory();
}

uint64_t TenantService::count_with_plan(const std::string& plan) const {
  const auto counted = counts_by_plan_.find(lower_case(plan));
  return counted != counts_by_plan_.end() ? counted->second : 0;
}

std::vector<std::string> TenantService::warnings() const {
  std::vector<std::string> warnings;
  for (const auto& [plan, count] : counts_by_plan_) {
    if (policies().find_plan(plan) != nullptr) continue;
    warnings.push_back(fmt::format(
        "the configuration has no plan {0}, so the policies' own limits apply to the {1} {2} that {3} it; put it back, "
        "or find them with `sluice tenant list --plan {0}`",
        printable(plan), with_commas(count), count == 1 ? "tenant" : "tenants", count == 1 ? "has" : "have"));
  }
  return warnings;
}

}  // namespace sluice
