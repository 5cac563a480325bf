// The little of SQLite that Sluice uses. A failure throws DatabaseError, or std::bad_alloc for want of memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/database/database_error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace sluice {

// The greatest number that a column of each type may hold. An enum declares its own, in its namespace.
constexpr uint64_t greatest(uint64_t) { return INT64_MAX; }
constexpr uint64_t greatest(bool) { return 1; }

class Database {
 public:
  // Reads the file and its write-ahead log. It changes and creates no file, so it also works on a full disk. It takes
  // no lock, so nobody may write meanwhile.
  static Database inspect(const std::string& path);
  // Creates the file if there is none, readable only by its owner. Each commit is on the disk when it returns.
  static Database open(const std::string& path);
  static Database in_memory();

  void execute(const std::string& sql) const;
  void roll_back() const noexcept;
  // Otherwise SQLite copies the log into the file when it closes, and deletes the log.
  void leave_files_on_closing() const noexcept;

 private:
  friend class Statement;
  Database(const std::string& name, int flags, const char* vfs);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(const Database& database, const std::string& sql);
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement();

  // Runs the statement. Returns true if there is a row to `get`, and otherwise resets the statement for its next use.
  bool step();

  // Each binds the next parameter.
  void put(double number);
  void put(const std::string& text);
  void put(const std::vector<std::string>& zones);
  void put(const std::vector<uint64_t>& numbers);
  void put(auto number) { put_integer(static_cast<uint64_t>(number)); }

  // Each reads the next column.
  void get(double& number);
  void get(std::string& text);
  void get(std::vector<std::string>& zones);
  void get(std::vector<uint64_t>& numbers);
  template <class Number>
  void get(Number& value) {
    value = static_cast<Number>(get_integer(greatest(value)));
  }

 private:
  void put_integer(uint64_t number);
  uint64_t get_integer(uint64_t most);

  sqlite3_stmt* handle_ = nullptr;
  int position_ = 0;
};

// The first column of the first row.
template <class Value>
Value query(const Database& database, const char* sql) {
  Statement statement(database, sql);
  Value value{};
  if (statement.step()) statement.get(value);
  return value;
}

}  // namespace sluice
