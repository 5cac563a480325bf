#include "io/pools/ledger.h"

#include <cassert>

#include "io/pools/ledger_rows.h"

namespace sluice::pools {
namespace {

template <class... Record>
std::string conversion_of_tables(uint64_t version) {
  std::string sql;
  for (const std::string_view column : kColumnsOfVersion2) {
    if (version == 1) sql += fmt::format("ALTER TABLE machines ADD COLUMN {} INTEGER NOT NULL DEFAULT 0;", column);
  }
  return (sql + ... + conversion_sql<Record>(version));
}

std::string conversion_of_ledger(uint64_t version) {
  return conversion_of_tables<LedgerHeader, Counters, std::string, Definition, ScaleSetActivity, DemandHistory, Machine,
                              Event>(version);
}

void write_header(TableWriter<LedgerHeader>& writer, const LedgerHeader& header) {
  uint64_t unused_checksum = 0;
  writer.write({&header, 1}, unused_checksum);
}

}  // namespace

struct Ledger::Writers {
  const Database& database;
  TableWriter<LedgerHeader> header{database};
  TableWriter<Counters> counters{database};
  TableWriter<std::string> subscriptions{database};
  TableWriter<Definition> definitions{database};
  TableWriter<ScaleSetActivity> activities{database};
  TableWriter<DemandHistory> demand_histories{database};
  TableWriter<Machine> machines{database};
  TableWriter<Event> events{database};
};

Ledger::Ledger(const std::string& path) : file_(path, {"pool ledger", kApplicationId, kSchemaVersion}) {}

Ledger::~Ledger() = default;

Records Ledger::read() {
  version_.reset();
  if (database_) {
    try {
      return read_from(*database_);
    } catch (const DatabaseError& error) {
      if (error.kind == DatabaseError::Kind::damaged) database_->leave_files_on_closing();
      throw;
    }
  }
  if (file_.is_unwritten()) {
    version_ = 0;
    return {};
  }
  return read_from(Database::inspect(file_.path()));
}

Records Ledger::read_from(const Database& database) {
  const uint64_t version = file_.checked_version(database);
  LedgerHeader header;
  if (version >= 2) {
    Checksums unused;
    const std::vector<LedgerHeader> headers = read_table<LedgerHeader>(database, version, unused);
    if (headers.size() != 1) throw_damage("it has no header");
    header = headers.front();
  }
  file_.require_every_commit(header.commit_count);

  Records records{.machine_kind = header.machine_kind};
  Checksums checksums;
  for (const Counters& counters : read_table<Counters>(database, version, checksums)) records.counters = counters;
  records.subscriptions = read_table<std::string>(database, version, checksums);
  records.definitions = read_table<Definition>(database, version, checksums);
  records.activities = read_table<ScaleSetActivity>(database, version, checksums);
  records.demand_histories = read_table<DemandHistory>(database, version, checksums);
  records.machines = read_table<Machine>(database, version, checksums);
  records.events = read_table<Event>(database, version, checksums);
  // The count alone would miss a file that got only some of the log's pages before the log was lost.
  if (version >= 2 && checksums.stored != header.checksum) throw_damage("its rows do not match their checksum");
  header.checksum = checksums.converted;
  header_ = header;
  saved_counters_ = records.counters;
  version_ = version;
  return records;
}

void Ledger::open_for_writing() {
  Database database = file_.open_for_writing();
  if (version_ != kSchemaVersion) {
    database.execute("BEGIN IMMEDIATE;" + conversion_of_ledger(version_.value_or(0)) + file_.version_sql());
    TableWriter<LedgerHeader> writer(database);
    write_header(writer, header_);
    database.execute("COMMIT");
    version_ = kSchemaVersion;
  }
  database_ = std::make_unique<Database>(std::move(database));
}

void Ledger::write(const Records& changes) {
  if (!version_) std::ignore = read();  // nothing is written to a ledger that may be damaged
  // If a counter went back, a restart would reuse serials, or revive leases that had ended.
  assert(changes.counters.now_ms >= saved_counters_.now_ms);
  assert(changes.counters.last_scale_set >= saved_counters_.last_scale_set);
  assert(changes.counters.last_machine >= saved_counters_.last_machine);
  for ([[maybe_unused]] const Machine& machine : changes.machines)
    assert(machine.serial <= changes.counters.last_machine);

  if (!database_) open_for_writing();
  const Database& database = *database_;
  LedgerHeader header{header_.commit_count + 1, header_.checksum, changes.machine_kind};
  try {
    if (!writers_) writers_.reset(new Writers{database});
    database.execute("BEGIN IMMEDIATE");
    writers_->counters.write({&changes.counters, 1}, header.checksum);
    writers_->subscriptions.write(changes.subscriptions, header.checksum);
    writers_->definitions.write(changes.definitions, header.checksum);
    writers_->activities.write(changes.activities, header.checksum);
    writers_->demand_histories.write(changes.demand_histories, header.checksum);
    writers_->machines.write(changes.machines, header.checksum);
    writers_->definitions.erase(changes.forgotten_scale_sets, header.checksum);
    writers_->activities.erase(changes.forgotten_scale_sets, header.checksum);
    writers_->demand_histories.erase(changes.forgotten_scale_sets, header.checksum);
    writers_->machines.erase(changes.forgotten_machines, header.checksum);
    writers_->events.write(changes.events, header.checksum);
    writers_->events.erase(changes.forgotten_events, header.checksum);
    write_header(writers_->header, header);
    database.execute("COMMIT");
  } catch (...) {
    writers_.reset();  // a statement may be half bound, or half run
    database.roll_back();
    throw;
  }
  header_ = header;
  saved_counters_ = changes.counters;
  file_.record_commit(header.commit_count);
}

}  // namespace sluice::pools
