#include "io/pools/ledger.h"

#include <sys/stat.h>

#include <cassert>
#include <filesystem>

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/pools/ledger_rows.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kSmallestPageBytes = 512;
constexpr uint64_t kLongestFirstLogBytes = 16 * kPageBytes;  // well above what creating the tables writes

[[noreturn]] void throw_damage(const std::string& cause) { throw LedgerError(LedgerError::Kind::damaged, cause); }

// 0 if there is no such file.
uint64_t size_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 || errno == ENOENT) return status.st_size;
  const int cause = errno;
  throw LedgerError::from_errno(cause, "cannot examine it");
}

// Whether the file was never written, or its first page may have been cut short by a crash. These cases must not reach
// SQLite, which deletes the log of an empty file.
bool is_unwritten(const std::string& path, uint64_t receipt_count) {
  const uint64_t bytes = size_of(path);
  // SQLite uses a rollback journal only for the first page, which turns the write-ahead log on.
  if (receipt_count == 0 && bytes <= kPageBytes && size_of(path + "-journal") != 0) return true;
  if (bytes >= kSmallestPageBytes) return false;
  if (bytes != 0) throw_damage("it is not a pool ledger");
  if (receipt_count != 0 || size_of(path + "-wal") != 0) throw_damage("it is missing or empty");
  return true;
}

// 0 if the database has no tables.
uint64_t version_of(const Database& database) {
  if (query<uint64_t>(database, "SELECT count(*) FROM sqlite_schema") == 0) return 0;
  const auto version = query<uint64_t>(database, "PRAGMA user_version");
  if (version == 0 || query<uint64_t>(database, "PRAGMA application_id") != kApplicationId) {
    throw_damage("it is not a pool ledger");
  }
  if (version <= kSchemaVersion) return version;
  throw LedgerError(LedgerError::Kind::other,
                    fmt::format("its schema is version {}, and this Sluice reads up to {}; run a newer Sluice, or if "
                                "none wrote the file, it is damaged",
                                version, kSchemaVersion));
}

std::string conversion_sql(uint64_t version) {
  std::string sql = create_sql<LedgerHeader>();
  if (version == 0) {
    sql += create_sql<Counters>() + create_sql<std::string>() + create_sql<Definition>() +
           create_sql<ScaleSetActivity>() + create_sql<Machine>();
  } else {
    for (const std::string_view column : kColumnsOfVersion2) {
      sql += fmt::format("ALTER TABLE machines ADD COLUMN {} INTEGER NOT NULL DEFAULT 0;", column);
    }
  }
  return sql + fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kApplicationId, kSchemaVersion);
}

void write_header(TableWriter<LedgerHeader>& writer, const LedgerHeader& header) {
  uint64_t unused_checksum = 0;
  writer.write({&header, 1}, unused_checksum);
}

// SQLite keeps its log beside the file that a symbolic link points to.
std::string without_links(const std::string& path) {
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, error);
  return error ? path : resolved.string();
}

}  // namespace

struct Ledger::Writers {
  const Database& database;
  TableWriter<LedgerHeader> header{database};
  TableWriter<Counters> counters{database};
  TableWriter<std::string> subscriptions{database};
  TableWriter<Definition> definitions{database};
  TableWriter<ScaleSetActivity> activities{database};
  TableWriter<Machine> machines{database};
};

Ledger::Ledger(const std::string& path)
    : path_(without_links(path)), receipt_(std::filesystem::path(path).replace_extension(".receipt")) {}

Ledger::~Ledger() = default;

Records Ledger::read() {
  version_.reset();
  if (database_) {
    try {
      return read_from(*database_);
    } catch (const LedgerError& error) {
      if (error.kind == LedgerError::Kind::damaged) database_->leave_files_on_closing();
      throw;
    }
  }
  if (is_unwritten(path_, receipt_.read())) {
    version_ = 0;
    return {};
  }
  return read_from(Database::inspect(path_));
}

Records Ledger::read_from(const Database& database) {
  const uint64_t version = version_of(database);
  if (version == 0 && size_of(path_ + "-wal") > kLongestFirstLogBytes) throw_damage("its log cannot be read");
  if (const auto verdict = query<std::string>(database, "PRAGMA quick_check(1)"); verdict != "ok") {
    throw_damage(verdict);
  }
  LedgerHeader header;
  if (version >= 2) {
    uint64_t unused_checksum = 0;
    const std::vector<LedgerHeader> headers = read_table<LedgerHeader>(database, version, unused_checksum);
    if (headers.size() != 1) throw_damage("it has no header");
    header = headers.front();
  }
  if (const uint64_t answered = receipt_.read(); header.commit_count < answered) {
    throw_damage(fmt::format("it holds {} of the {} commits that were made", header.commit_count, answered));
  }

  Records records{.machine_kind = header.machine_kind};
  uint64_t checksum = 0;
  if (version != 0) {
    for (const Counters& counters : read_table<Counters>(database, version, checksum)) records.counters = counters;
    records.subscriptions = read_table<std::string>(database, version, checksum);
    records.definitions = read_table<Definition>(database, version, checksum);
    records.activities = read_table<ScaleSetActivity>(database, version, checksum);
    records.machines = read_table<Machine>(database, version, checksum);
  }
  // The count alone would miss a file that got only some of the log's pages before the log was lost.
  if (version >= 2 && checksum != header.checksum) throw_damage("its rows do not match their checksum");
  header.checksum = checksum;
  header_ = header;
  saved_counters_ = records.counters;
  version_ = version;
  return records;
}

void Ledger::open_for_writing() {
  receipt_.open_for_writing();
  Database database = Database::open(path_);
  if (version_ != kSchemaVersion) {
    database.execute("BEGIN IMMEDIATE;" + conversion_sql(version_.value_or(0)));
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
    writers_->machines.write(changes.machines, header.checksum);
    writers_->definitions.erase(changes.forgotten_scale_sets, header.checksum);
    writers_->activities.erase(changes.forgotten_scale_sets, header.checksum);
    writers_->machines.erase(changes.forgotten_machines, header.checksum);
    write_header(writers_->header, header);
    database.execute("COMMIT");
  } catch (...) {
    writers_.reset();  // a statement may be half bound, or half run
    database.roll_back();
    throw;
  }
  header_ = header;
  saved_counters_ = changes.counters;
  record_commit();
}

// The change is made, whatever happens here. A receipt that lags can only fail to show later damage.
void Ledger::record_commit() noexcept {
  const std::exception_ptr error = thrown_by([&] { receipt_.record(header_.commit_count); });
  if (error && !receipt_is_failing_) {
    run_contained("writing the pool ledger's receipt", [&] {
      log_warning(fmt::format("the pool ledger {} could lose changes unnoticed: {}", path_, cause_of(error)));
    });
  }
  receipt_is_failing_ = error != nullptr;
}

}  // namespace sluice::pools
