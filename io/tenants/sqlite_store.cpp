// The tenants in SQLite. To change the schema or the checksum, raise the version, convert older files when they are
// opened, and add a sample to tests/state/samples/tenants.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "io/base/text.h"
#include "io/database/database_file.h"
#include "io/tenants/tenant_store.h"
#include "tables/hash.h"

namespace sluice {
namespace {

constexpr Schema kSchema{"file of tenants", 0x536c546e /* "SlTn" */, kTenantSchemaVersion};

// `folded` is the name in lower case, and `spelling` is empty if that is how it is spelt. The header's checksum is the
// XOR of those of the tenants.
constexpr const char* kCreateSql = R"(
  CREATE TABLE tenants (folded TEXT NOT NULL, spelling TEXT NOT NULL, plan TEXT NOT NULL, blocked INTEGER NOT NULL,
                        exempt INTEGER NOT NULL, PRIMARY KEY (folded, spelling)) STRICT, WITHOUT ROWID;
  CREATE TABLE header (commit_count INTEGER NOT NULL, checksum INTEGER NOT NULL) STRICT;
  INSERT INTO header VALUES (0, 0);)";
const std::string kSelectSql = "SELECT folded, spelling, plan, blocked, exempt FROM tenants ";

struct Header {
  uint64_t commit_count = 0;
  uint64_t checksum = 0;
};

// It has 63 bits, so that it fits a column.
uint64_t checksum_of(const std::string& name, const TenantSettings& settings) {
  if (settings == TenantSettings{}) return 0;
  return hash_bytes(name, hash_bytes(settings.plan, (settings.blocked ? 1 : 0) + (settings.exempt ? 2 : 0))) >> 1;
}

void put_key(Statement& statement, const std::string& name) {
  const bool is_folded = std::ranges::all_of(name, [](char byte) { return byte == fold_case(byte); });
  is_folded ? statement.put(name) : statement.put(lower_case(name));
  is_folded ? statement.put(std::string()) : statement.put(name);
}

void read_row(Statement& select, NamedTenant& tenant) {
  std::string spelling;
  select.get(tenant.name);
  select.get(spelling);
  if (!spelling.empty()) {
    if (lower_case(spelling) != tenant.name) throw_damage("a tenant is filed under another name");
    tenant.name = std::move(spelling);
  }
  select.get(tenant.settings.plan);
  select.get(tenant.settings.blocked);
  select.get(tenant.settings.exempt);
}

class SqliteStore final : public TenantStore {
 public:
  explicit SqliteStore(const std::string& state_dir) {
    if (!state_dir.empty()) file_.emplace(state_dir + "/tenants.db", kSchema);
  }

  void load(const std::function<void(const NamedTenant&)>& visit) override {
    explaining_failure("read", [&] {
      if (!file_ || file_->is_unwritten()) return;
      has_tables_ = file_->checked_version(database()) != 0;
      if (has_tables_) header_ = read_header();
      file_->require_every_commit(header_.commit_count);
    });
    uint64_t checksum = 0;
    scan("", [&](const NamedTenant& tenant) {
      checksum ^= checksum_of(tenant.name, tenant.settings);
      visit(tenant);
      return true;
    });
    explaining_failure("read", [&] {
      if (checksum != header_.checksum) throw_damage("its rows do not match their checksum");
    });
  }

  void scan(const std::string& after, const std::function<bool(const NamedTenant&)>& visit) override {
    if (!has_tables_) return;
    explaining_failure("read", [&] {
      Statement select(database(), kSelectSql + "WHERE (folded, spelling) > (?, ?) ORDER BY folded, spelling");
      put_key(select, after);
      for (NamedTenant tenant; select.step();) {
        read_row(select, tenant);
        if (!visit(tenant)) return;
      }
    });
  }

  std::vector<NamedTenant> spellings_of(const std::string& name) override {
    std::vector<NamedTenant> tenants;
    if (!has_tables_) return tenants;
    explaining_failure("read", [&] {
      if (!find_) find_.emplace(database(), kSelectSql + "WHERE folded = ? ORDER BY spelling");
      for (find_->put(lower_case(name)); find_->step();) read_row(*find_, tenants.emplace_back());
    });
    return tenants;
  }

  void save(std::span<const TenantChange> changes) override {
    Header header{header_.commit_count + 1, header_.checksum};
    explaining_failure("write", [&] {
      if (!is_writable_) open_for_writing();
      database().execute("BEGIN IMMEDIATE");
      write_rows(changes, header);
      database().execute("COMMIT");
    });
    header_ = header;
    if (file_) file_->record_commit(header.commit_count);
  }

 private:
  // Until the first change the file is only inspected, which works on a full disk too.
  const Database& database() {
    if (!database_) database_ = Database::inspect(file_.value().path());
    return *database_;
  }

  Header read_header() {
    Statement select(database(), "SELECT commit_count, checksum FROM header");
    if (!select.step()) throw_damage("it has no header");
    Header header;
    select.get(header.commit_count);
    select.get(header.checksum);
    return header;
  }

  void open_for_writing() {
    find_.reset();
    database_.reset();
    Database opened = file_ ? file_->open_for_writing() : Database::in_memory();
    // An import looks up every name, and would otherwise lock and unlock the file for each.
    opened.execute("PRAGMA locking_mode = EXCLUSIVE");
    if (!has_tables_) opened.execute(fmt::format("BEGIN; {} {} COMMIT", kCreateSql, file_ ? file_->version_sql() : ""));
    database_ = std::move(opened);
    has_tables_ = is_writable_ = true;
  }

  void write_rows(std::span<const TenantChange> changes, Header& header) {
    Statement replace(database(), "REPLACE INTO tenants VALUES (?, ?, ?, ?, ?)");
    Statement erase(database(), "DELETE FROM tenants WHERE folded = ? AND spelling = ?");
    for (const auto& [name, before, after] : changes) {
      header.checksum ^= checksum_of(name, before) ^ checksum_of(name, after);
      if (after == TenantSettings{}) {
        put_key(erase, name);
        erase.step();
        continue;
      }
      put_key(replace, name);
      replace.put(after.plan);
      replace.put(after.blocked);
      replace.put(after.exempt);
      replace.step();
    }
    Statement update(database(), "UPDATE header SET commit_count = ?, checksum = ?");
    update.put(header.commit_count);
    update.put(header.checksum);
    update.step();
  }

  void explaining_failure(std::string_view action, const auto& work) {
    try {
      work();
    } catch (const DatabaseError& error) {
      abandon_work();
      const std::string place = file_ ? printable(file_->path()) : "memory";
      if (error.kind != DatabaseError::Kind::damaged) {
        const bool is_full = error.kind == DatabaseError::Kind::full;
        throw TenantStoreError(
            fmt::format("cannot {} the tenants in {}: {}{}", action, place, error.what(), is_full ? "; make room" : ""),
            is_full);
      }
      if (database_) database_->leave_files_on_closing();
      throw TenantStoreError(
          fmt::format("the tenants in {} are damaged ({}); restore tenants.* from a copy, or move those "
                      "files away to start with no plans and nobody blocked",
                      place, error.what()),
          false);
    } catch (...) {
      abandon_work();
      throw;
    }
  }

  void abandon_work() noexcept {
    find_.reset();  // it may be half run
    if (database_) database_->roll_back();
  }

  std::optional<DatabaseFile> file_;  // empty for a store in memory
  std::optional<Database> database_;
  std::optional<Statement> find_;
  bool has_tables_ = false;
  bool is_writable_ = false;
  Header header_;
};

}  // namespace

std::unique_ptr<TenantStore> open_tenant_store(const std::string& state_dir) {
  return std::make_unique<SqliteStore>(state_dir);
}

}  // namespace sluice
