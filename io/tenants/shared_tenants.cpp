#include "io/tenants/shared_tenants.h"

#include <algorithm>

#include "io/tenants/journal_rows.h"
#include "io/tenants/routes.h"
#include "tables/ascii_case.h"

namespace sluice {
namespace {

// Some milliseconds' work.
constexpr size_t kChangesPerTurn = 10'000;

}  // namespace

// A failure to save throws journal::Refusal.
class SharedTenants::Store final : public TenantStore {
 public:
  explicit Store(SharedTenants& owner) : owner_(owner) {}

  // The tenants come as news.
  void load(const std::function<void(const NamedTenant&)>&) override {}

  void scan(const std::string& after, const std::function<bool(const NamedTenant&)>& visit) override {
    owner_.journal_.copy().read([&](const journal::State& state) {
      auto row = state.rows.upper_bound(tenant_key(after));
      while (row != state.rows.end() && visit(tenant_in(row->first, row->second))) ++row;
    });
  }

  std::vector<NamedTenant> spellings_of(const std::string& name) override {
    std::vector<NamedTenant> spellings;
    owner_.journal_.copy().read([&](const journal::State& state) {
      for (auto row = state.rows.lower_bound(tenant_key(lower_case(name))); row != state.rows.end(); ++row) {
        NamedTenant tenant = tenant_in(row->first, row->second);
        if (!equal_folded(tenant.name, name)) break;
        spellings.push_back(std::move(tenant));
      }
    });
    return spellings;
  }

  void save(std::span<const TenantChange> changes) override {
    journal::Changes rows;
    rows.reserve(changes.size());
    for (const TenantChange& change : changes) rows.push_back({tenant_key(change.name), tenant_value(change.after)});
    owner_.journal_.write(std::move(rows), owner_.news_.version);
    owner_.has_written_ = true;
  }

 private:
  SharedTenants& owner_;
};

SharedTenants::SharedTenants(journal::Journal& journal, TenantTable& table, TenantHost host)
    : journal_(journal), service_(std::make_unique<Store>(*this), table, std::move(host)) {}

bool SharedTenants::follow() {
  const bool was_loaded = journal_.status().is_loaded;  // before the news is taken, so that it covers the loading
  journal::Journal::News latest = journal_.take_news();
  std::ranges::move(latest.changes, std::back_inserter(news_.changes));
  news_.version = latest.version;
  size_t room = kChangesPerTurn;
  while (!is_current() && room > 0) {
    const std::span<const journal::Change> rest = std::span(news_.changes.front()).subspan(followed_count_);
    const size_t count = std::min(room, rest.size());
    if (count > 0) service_.follow(tenant_changes_in(rest.first(count)));
    room -= count;
    followed_count_ += count;
    if (count < rest.size()) break;
    news_.changes.pop_front();
    followed_count_ = 0;
  }
  if (room < kChangesPerTurn) service_.prepare_for_next_change();
  is_loaded_ = is_loaded_ || (was_loaded && is_current());
  return is_current();
}

void SharedTenants::handle(const AdminRequest& request, const Respond& respond) {
  const bool is_change = changes_tenants(request);
  try {
    if (const journal::Status status = journal_.status();
        !status.is_loaded || (is_change && status.access != journal::Status::Access::writable)) {
      throw status.refusal(is_change);
    }
    while (!follow()) {
    }
    has_written_ = false;
    answer_tenant_request(service_, request, [&](AdminResponse response) {
      // That nothing needed to change is true only if no other node has taken over, which etcd alone can tell.
      if (is_change && response.status == 200 && !has_written_) journal_.write({}, news_.version);
      respond(std::move(response));
    });
  } catch (const journal::Refusal& refusal) {
    respond(admin_error(503, refusal.code, refusal.what()));
  }
}

// What the store has beyond the news that was followed is set a second time later, which does no harm.
void SharedTenants::rehash() {
  service_.rehash();
  service_.prepare_for_next_change();
}

}  // namespace sluice
