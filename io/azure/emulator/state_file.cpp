#include "io/azure/emulator/state_file.h"

#include <fmt/format.h>

#include <algorithm>

namespace sluice::emulator {
namespace {

constexpr Schema kSchema{"state of the emulator", 0x536c4145, 1};

constexpr const char* kTables = R"(
CREATE TABLE IF NOT EXISTS counters (only INTEGER PRIMARY KEY CHECK (only = 1), commit_count INTEGER NOT NULL,
  now_ms INTEGER NOT NULL, last_serial INTEGER NOT NULL) STRICT;
CREATE TABLE IF NOT EXISTS resources (id TEXT PRIMARY KEY COLLATE NOCASE, location TEXT NOT NULL,
  document TEXT NOT NULL, serial INTEGER NOT NULL, provisioning INTEGER NOT NULL,
  provisioning_operation INTEGER NOT NULL, power_operation INTEGER NOT NULL, power INTEGER NOT NULL,
  is_generalized INTEGER NOT NULL) STRICT;
CREATE TABLE IF NOT EXISTS operations (id TEXT PRIMARY KEY, kind TEXT NOT NULL, resource_id TEXT NOT NULL,
  location TEXT NOT NULL, resource_serial INTEGER NOT NULL, argument TEXT NOT NULL, serial INTEGER NOT NULL,
  start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL, has_ended INTEGER NOT NULL, output TEXT NOT NULL,
  error_code TEXT NOT NULL, error_message TEXT NOT NULL) STRICT;
)";

// These two call `use` with a row's columns, in the table's order.
void with_resource_columns(auto& row, auto use) {
  use(row.id, row.location, row.document, row.serial, row.provisioning, row.provisioning_operation, row.power_operation,
      row.power, row.is_generalized);
}

void with_operation_columns(auto& row, auto use) {
  use(row.id, row.kind, row.resource_id, row.location, row.resource_serial, row.argument, row.serial, row.start_ms,
      row.end_ms, row.has_ended, row.outcome.output, row.outcome.error_code, row.outcome.error_message);
}

auto reader_of(Statement& statement) {
  return [&statement](auto&... columns) { (statement.get(columns), ...); };
}

auto runner_of(Statement& statement) {
  return [&statement](const auto&... columns) {
    (statement.put(columns), ...);
    statement.step();
  };
}

}  // namespace

StateFile::StateFile(const std::string& folder, Cloud& cloud) : cloud_(cloud), file_(folder + "/emulator.db", kSchema) {
  try {
    if (!file_.is_unwritten()) read(Database::inspect(file_.path()));
  } catch (const DatabaseError& error) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}; to start afresh, give --state an empty folder", file_.path(), error.what()));
  }
}

void StateFile::read(const Database& database) {
  if (file_.checked_version(database) != 0) {
    uint64_t saved_ms = 0;
    uint64_t saved_serial = 0;
    Statement counters(database, "SELECT commit_count, now_ms, last_serial FROM counters");
    if (!counters.step()) throw_damage("it has no counters");
    reader_of(counters)(commit_count_, saved_ms, saved_serial);
    cloud_.last_serial = std::max(cloud_.last_serial, saved_serial);
    cloud_.now_ms = std::max(cloud_.now_ms, saved_ms);
    for (Statement rows(database, "SELECT * FROM resources"); rows.step();) {
      Resource resource;
      with_resource_columns(resource, reader_of(rows));
      cloud_.resources.put(std::move(resource));
    }
    for (Statement rows(database, "SELECT * FROM operations ORDER BY end_ms, serial"); rows.step();) {
      AsyncOperation operation;
      with_operation_columns(operation, reader_of(rows));
      cloud_.operations.add(std::move(operation));
    }
  }
  file_.require_every_commit(commit_count_);
  cloud_.resources.changed_keys().clear();
  // What remains is what a lower max_operations has pushed out.
  std::erase_if(cloud_.operations.changed_ids(),
                [&](const std::string& id) { return cloud_.operations.find(id) != nullptr; });
}

void StateFile::save() {
  if (cloud_.resources.changed_keys().empty() && cloud_.operations.changed_ids().empty()) return;
  if (!database_) database_ = file_.open_for_writing();
  try {
    database_->execute("BEGIN IMMEDIATE");
    write(*database_);
    database_->execute("COMMIT");
  } catch (...) {
    database_->roll_back();
    throw;
  }
  file_.record_commit(++commit_count_);
}

void StateFile::write(const Database& database) {
  if (commit_count_ == 0) database.execute(kTables + file_.version_sql());
  Statement counters(database, "REPLACE INTO counters VALUES (1, ?, ?, ?)");
  runner_of(counters)(commit_count_ + 1, cloud_.now_ms, cloud_.last_serial);

  Statement put_resource(database, "REPLACE INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Statement erase_resource(database, "DELETE FROM resources WHERE id = ?");
  for (const std::string& key : cloud_.resources.changed_keys()) {
    const Resource* resource = cloud_.resources.find(key);
    resource != nullptr ? with_resource_columns(*resource, runner_of(put_resource)) : runner_of(erase_resource)(key);
  }

  Statement put_operation(database, "REPLACE INTO operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Statement erase_operation(database, "DELETE FROM operations WHERE id = ?");
  for (const std::string& id : cloud_.operations.changed_ids()) {
    const AsyncOperation* operation = cloud_.operations.find(id);
    operation != nullptr ? with_operation_columns(*operation, runner_of(put_operation))
                         : runner_of(erase_operation)(id);
  }
}

}  // namespace sluice::emulator
