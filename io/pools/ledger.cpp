#include "io/pools/ledger.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "io/pools/ledger_columns.h"

namespace sluice::pools {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

[[noreturn]] void throw_error_of(sqlite3* database) {
  const int cause = errno;  // sqlite3_system_errno does not record why a commit failed
  const int code = sqlite3_errcode(database);
  std::string message = sqlite3_errmsg(database);
  if (cause != 0 && code == SQLITE_IOERR) message += " (" + std::generic_category().message(cause) + ")";
  // Our statements are fixed, so a plain error means that the tables are not as we made them.
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  using Kind = LedgerError::Kind;
  throw LedgerError(damaged ? Kind::damaged : code == SQLITE_FULL ? Kind::full : Kind::other, message);
}

void execute(sqlite3* database, const std::string& sql) {
  errno = 0;
  if (sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw_error_of(database);
}

class Statement {
 public:
  Statement(sqlite3* database, const std::string& sql) {
    if (sqlite3_prepare_v2(database, sql.c_str(), -1, &handle_, nullptr) != SQLITE_OK) throw_error_of(database);
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() { sqlite3_finalize(handle_); }

  // True if there is a row to `get`. Otherwise the statement is ready to be used again.
  bool step() {
    position_ = 0;
    errno = 0;
    if (sqlite3_step(handle_) == SQLITE_ROW) return true;
    if (sqlite3_reset(handle_) != SQLITE_OK) throw_error_of(sqlite3_db_handle(handle_));
    return false;
  }

  // Each binds the next parameter.
  void put(double number) { sqlite3_bind_double(handle_, ++position_, number); }
  void put(const std::string& text) {
    sqlite3_bind_text64(handle_, ++position_, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  void put(const std::vector<std::string>& zones) { put(fmt::to_string(fmt::join(zones, ","))); }
  void put(auto number) { sqlite3_bind_int64(handle_, ++position_, static_cast<int64_t>(number)); }

  // Each reads the next column.
  void get(double& number) { number = sqlite3_column_double(handle_, position_++); }
  void get(std::string& text) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_, position_));
    text.assign(bytes, bytes + sqlite3_column_bytes(handle_, position_++));
  }
  void get(std::vector<std::string>& zones) {
    std::string text;
    get(text);
    for (size_t start = 0; start < text.size(); start += zones.back().size() + 1) {
      zones.push_back(text.substr(start, text.find(',', start) - start));
    }
  }
  template <class Number>
  void get(Number& value) {
    const auto number = static_cast<uint64_t>(sqlite3_column_int64(handle_, position_));
    if (number > greatest(value)) {
      throw LedgerError(LedgerError::Kind::damaged,
                        fmt::format("column {} holds {}", sqlite3_column_name(handle_, position_), number));
    }
    value = static_cast<Number>(number);
    ++position_;
  }

 private:
  sqlite3_stmt* handle_ = nullptr;
  int position_ = 0;
};

template <class Value>
Value query(sqlite3* database, const char* sql) {
  Statement statement(database, sql);
  Value value{};
  if (statement.step()) statement.get(value);
  return value;
}

const char* type_of(double) { return "REAL"; }
const char* type_of(const std::string&) { return "TEXT"; }
const char* type_of(const std::vector<std::string>&) { return "TEXT"; }
const char* type_of(auto) { return "INTEGER"; }

// The record's columns, each as `pattern` writes its name and type, with commas between.
template <class Record>
std::string column_list(const char* pattern) {
  std::string list;
  const Record record{};
  Table<Record>::columns(record, [&](const char* name, const auto& value) {
    list += (list.empty() ? "" : ", ") + fmt::format(fmt::runtime(pattern), name, type_of(value));
  });
  return list;
}

template <class Record>
std::string create_sql() {
  std::string columns = column_list<Record>("{} {} NOT NULL");
  columns.insert(columns.find(" NOT NULL"), " PRIMARY KEY");
  return fmt::format("CREATE TABLE {} ({}) STRICT;", Table<Record>::kName, columns);
}

template <class Record>
std::vector<Record> read_table(sqlite3* database) {
  Statement select(database, fmt::format("SELECT {} FROM {}", column_list<Record>("{}"), Table<Record>::kName));
  std::vector<Record> records;
  while (select.step()) {
    Table<Record>::columns(records.emplace_back(), [&](const char*, auto& value) { select.get(value); });
  }
  return records;
}

template <class Record>
class Upsert {
 public:
  explicit Upsert(sqlite3* database)
      : statement_(database, fmt::format("REPLACE INTO {} ({}) VALUES ({})", Table<Record>::kName,
                                         column_list<Record>("{}"), column_list<Record>(":{}"))) {}

  void write(const std::vector<Record>& records) {
    for (const Record& record : records) {
      Table<Record>::columns(record, [&](const char*, const auto& value) { statement_.put(value); });
      statement_.step();
    }
  }

 private:
  Statement statement_;
};

template <class Record>
class Erase {
 public:
  explicit Erase(sqlite3* database)
      : statement_(database, fmt::format("DELETE FROM {} WHERE serial = ?", Table<Record>::kName)) {}

  void write(const std::vector<uint64_t>& serials) {
    for (const uint64_t serial : serials) {
      statement_.put(serial);
      statement_.step();
    }
  }

 private:
  Statement statement_;
};

// SQLite would create it readable by all. Its journals take the file's mode.
void create_privately(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) throw LedgerError(LedgerError::Kind::other, std::generic_category().message(errno));
  fchmod(file, S_IRUSR | S_IWUSR);
  close(file);
}

}  // namespace

struct Ledger::Statements {
  sqlite3* database;
  Upsert<Counters> counters{database};
  Upsert<std::string> subscriptions{database};
  Upsert<Definition> definitions{database};
  Upsert<Tally> tallies{database};
  Upsert<Machine> machines{database};
  Erase<Definition> forgotten_definitions{database};
  Erase<Tally> forgotten_tallies{database};
  Erase<Machine> forgotten_machines{database};
};

Ledger::Ledger(const std::string& path) : database_(nullptr, sqlite3_close) {
  create_privately(path);
  sqlite3* database = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (opened != SQLITE_OK) throw_error_of(database);
  sqlite3_busy_timeout(database, kBusyTimeoutMs);
  prepare_schema();
  statements_.reset(new Statements{database});
}

Ledger::~Ledger() = default;

void Ledger::prepare_schema() {
  sqlite3* database = database_.get();
  const bool is_new = query<uint64_t>(database, "SELECT count(*) FROM sqlite_schema") == 0;
  if (!is_new && query<uint64_t>(database, "PRAGMA application_id") != kApplicationId) {
    throw LedgerError(LedgerError::Kind::damaged, "it is not a pool ledger");
  }
  if (const auto version = query<uint64_t>(database, "PRAGMA user_version"); version > kSchemaVersion) {
    throw LedgerError(LedgerError::Kind::other,
                      fmt::format("its schema is version {}, and this Sluice reads up to {}; run a newer Sluice",
                                  version, kSchemaVersion));
  }
  if (const auto verdict = query<std::string>(database, "PRAGMA quick_check(1)"); verdict != "ok") {
    throw LedgerError(LedgerError::Kind::damaged, verdict);
  }
  execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  if (!is_new) return;
  execute(database, fmt::format("BEGIN; {}{}{}{}{} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                                create_sql<Counters>(), create_sql<std::string>(), create_sql<Definition>(),
                                create_sql<Tally>(), create_sql<Machine>(), kApplicationId, kSchemaVersion));
}

Records Ledger::read() {
  sqlite3* database = database_.get();
  const std::vector<Counters> counters = read_table<Counters>(database);
  return {.counters = counters.empty() ? Counters{} : counters.front(),
          .subscriptions = read_table<std::string>(database),
          .definitions = read_table<Definition>(database),
          .tallies = read_table<Tally>(database),
          .machines = read_table<Machine>(database)};
}

void Ledger::write(const Records& changes) {
  sqlite3* database = database_.get();
  try {
    execute(database, "BEGIN IMMEDIATE");
    statements_->counters.write({changes.counters});
    statements_->subscriptions.write(changes.subscriptions);
    statements_->definitions.write(changes.definitions);
    statements_->tallies.write(changes.tallies);
    statements_->machines.write(changes.machines);
    statements_->forgotten_definitions.write(changes.forgotten_scale_sets);
    statements_->forgotten_tallies.write(changes.forgotten_scale_sets);
    statements_->forgotten_machines.write(changes.forgotten_machines);
    execute(database, "COMMIT");
  } catch (const LedgerError&) {
    // After some errors SQLite has rolled back already, and this one's refusal is of no interest.
    sqlite3_exec(database, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace sluice::pools
