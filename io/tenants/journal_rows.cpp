#include "io/tenants/journal_rows.h"

#include "io/journal/fields.h"
#include "io/tenants/tenant_edit.h"
#include "sluice/check.h"
#include "tables/ascii_case.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

// A zero byte in a name is escaped, so that the mark before a spelling sorts ahead of every longer name.
constexpr std::string_view kEscapedZero = "\0\1"sv;
constexpr std::string_view kSpellingMark = "\0\0"sv;
constexpr uint64_t kBlocked = 1;
constexpr uint64_t kExempt = 2;

std::string name_in(std::string_view key) {
  if (const size_t mark = key.find(kSpellingMark); mark != std::string_view::npos)
    return std::string(key.substr(mark + kSpellingMark.size()));
  std::string name;
  for (size_t at = 0; at < key.size(); at += key[at] == '\0' ? kEscapedZero.size() : 1) name += key[at];
  return name;
}

TenantSettings settings_in(std::string_view value) {
  if (value.empty()) return {};
  journal::FieldReader reader(value);
  const uint64_t flags = reader.number(kBlocked | kExempt);
  return {std::string(reader.text()), (flags & kBlocked) != 0, (flags & kExempt) != 0};
}

void check_row(std::string_view key, std::string_view value) {
  const auto [name, settings] = tenant_in(key, value);
  if (!fault_in_tenant_name(name).empty() || tenant_key(name) != key) journal::throw_damaged("a key names no tenant");
  if (settings.plan.size() > kMaxNameBytes || tenant_value(settings) != value)
    journal::throw_damaged("a tenant has settings that none can have");
}

// The file of tenants as a mirror.
class TenantFiles final : public journal::Files {
 public:
  explicit TenantFiles(const std::string& state_dir) : store_(open_tenant_store(state_dir)) {}

  journal::Rows read() override {
    journal::Rows rows;
    store_->load([&](const NamedTenant& tenant) {
      if (tenant.settings != TenantSettings{})
        rows.emplace_hint(rows.end(), tenant_key(tenant.name), tenant_value(tenant.settings));
    });
    for (const auto& [key, value] : rows) check_row(key, value);
    return rows;
  }

  bool write(const journal::Changes& changes) override {
    store_->save(tenant_changes_in(changes));
    return true;
  }

 private:
  std::unique_ptr<TenantStore> store_;
};

}  // namespace

std::string tenant_key(const std::string& name) {
  std::string key;
  bool has_capitals = false;
  for (const char byte : name) {
    has_capitals = has_capitals || byte != fold_case(byte);
    byte == '\0' ? key += kEscapedZero : key += fold_case(byte);
  }
  if (has_capitals) key.append(kSpellingMark).append(name);
  return key;
}

std::string tenant_value(const TenantSettings& settings) {
  std::string value;
  if (settings == TenantSettings{}) return value;
  journal::put_number(value, (settings.blocked ? kBlocked : 0) | (settings.exempt ? kExempt : 0));
  journal::put_text(value, settings.plan);
  return value;
}

NamedTenant tenant_in(std::string_view key, std::string_view value) { return {name_in(key), settings_in(value)}; }

std::vector<TenantChange> tenant_changes_in(std::span<const journal::Change> changes) {
  std::vector<TenantChange> tenants;
  tenants.reserve(changes.size());
  for (const auto& [key, after, before] : changes)
    tenants.push_back({name_in(key), settings_in(before), settings_in(after)});
  return tenants;
}

journal::Subject tenant_journal_subject() {
  return {.name = "tenants",
          .check_row = check_row,
          .open_files = [](const std::string& state_dir) { return std::make_unique<TenantFiles>(state_dir); },
          .keeps_news = true};
}

}  // namespace sluice
