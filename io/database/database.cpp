#include "io/database/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/base/percent_encoding.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr int kBusyTimeoutMs = 10'000;
constexpr int kOldestSqliteVersion = 3'037'000;  // as in CMakeLists.txt

[[noreturn]] void throw_error_of(sqlite3* database) {
  const int cause = errno;  // sqlite3_system_errno does not record why a commit failed
  const int code = sqlite3_errcode(database);
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  const std::string message = sqlite3_errmsg(database);
  if (cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) throw DatabaseError::from_errno(cause, message);
  // Our statements are fixed, so a plain error means that the tables are not as we made them.
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  using Kind = DatabaseError::Kind;
  throw DatabaseError(damaged ? Kind::damaged : code == SQLITE_FULL ? Kind::full : Kind::other, message);
}

// SQLite would create the file readable by everyone, so we create it first. Its journals inherit the mode.
void create_privately(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (const int cause = errno; file < 0) throw DatabaseError::from_errno(cause, "cannot open it for writing");
  fchmod(file, S_IRUSR | S_IWUSR);
  close(file);
}

}  // namespace

Database::Database(const std::string& name, int flags, const char* vfs) : handle_(nullptr, sqlite3_close) {
  // The shared library may be older than the one that we were built with. It would take our tables for damage.
  if (sqlite3_libversion_number() < kOldestSqliteVersion) {
    throw DatabaseError(DatabaseError::Kind::other,
                        fmt::format("it needs SQLite 3.37 or newer, and this is {}", sqlite3_libversion()));
  }
  sqlite3* handle = nullptr;
  errno = 0;
  const int opened = sqlite3_open_v2(name.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(handle);
  if (opened != SQLITE_OK) throw_error_of(handle);
}

Database Database::inspect(const std::string& path) {
  // Even a read-only connection creates a missing log, unless it is told that the file is immutable.
  if (access((path + "-wal").c_str(), F_OK) != 0) {
    return {"file:" + percent_encoded(path) + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr};
  }
  // In exclusive mode SQLite indexes the log in memory, and not in the -shm file. A read-only connection cannot take
  // the lock for that mode, so it uses the VFS that has no locks.
  Database database(path, SQLITE_OPEN_READONLY, "unix-none");
  database.leave_files_on_closing();
  database.execute("PRAGMA locking_mode = EXCLUSIVE");
  return database;
}

Database Database::open(const std::string& path) {
  create_privately(path);
  Database database(path, SQLITE_OPEN_READWRITE, nullptr);
  sqlite3_busy_timeout(database.handle_.get(), kBusyTimeoutMs);
  database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  return database;
}

Database Database::in_memory() { return {":memory:", SQLITE_OPEN_READWRITE, nullptr}; }

void Database::execute(const std::string& sql) const {
  errno = 0;
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw_error_of(handle_.get());
}

// After some errors SQLite has already rolled back. This statement then fails, which does no harm.
void Database::roll_back() const noexcept { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

void Database::leave_files_on_closing() const noexcept {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

Statement::Statement(const Database& database, const std::string& sql) {
  sqlite3* connection = database.handle_.get();
  errno = 0;
  if (sqlite3_prepare_v2(connection, sql.c_str(), -1, &handle_, nullptr) != SQLITE_OK) throw_error_of(connection);
}

Statement::~Statement() { sqlite3_finalize(handle_); }

bool Statement::step() {
  position_ = 0;
  errno = 0;
  if (sqlite3_step(handle_) == SQLITE_ROW) return true;
  if (sqlite3_reset(handle_) != SQLITE_OK) throw_error_of(sqlite3_db_handle(handle_));
  return false;
}

void Statement::put(double number) { sqlite3_bind_double(handle_, ++position_, number); }

void Statement::put(const std::string& text) {
  if (sqlite3_bind_text64(handle_, ++position_, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8) != SQLITE_OK) {
    throw_error_of(sqlite3_db_handle(handle_));
  }
}

void Statement::put(const std::vector<std::string>& zones) { put(fmt::to_string(fmt::join(zones, ","))); }

void Statement::put(const std::vector<uint64_t>& numbers) { put(fmt::to_string(fmt::join(numbers, ","))); }

void Statement::put_integer(uint64_t number) { sqlite3_bind_int64(handle_, ++position_, static_cast<int64_t>(number)); }

void Statement::get(double& number) { number = sqlite3_column_double(handle_, position_++); }

void Statement::get(std::string& text) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_, position_));
  if (bytes == nullptr && sqlite3_errcode(sqlite3_db_handle(handle_)) == SQLITE_NOMEM) throw std::bad_alloc();
  text.assign(bytes, bytes + sqlite3_column_bytes(handle_, position_++));
}

void Statement::get(std::vector<std::string>& zones) {
  std::string text;
  get(text);
  for (size_t start = 0; start < text.size(); start += zones.back().size() + 1) {
    zones.push_back(text.substr(start, text.find(',', start) - start));
  }
}

void Statement::get(std::vector<uint64_t>& numbers) {
  std::vector<std::string> texts;
  get(texts);
  numbers.clear();
  for (const std::string& text : texts) {
    if (read_integer(text, numbers.emplace_back())) continue;
    throw DatabaseError(DatabaseError::Kind::damaged,
                        fmt::format("column {} is not a list of numbers", sqlite3_column_name(handle_, position_ - 1)));
  }
}

uint64_t Statement::get_integer(uint64_t most) {
  const auto number = static_cast<uint64_t>(sqlite3_column_int64(handle_, position_));
  if (number > most) {
    throw DatabaseError(DatabaseError::Kind::damaged,
                        fmt::format("column {} holds {}", sqlite3_column_name(handle_, position_), number));
  }
  ++position_;
  return number;
}

}  // namespace sluice
