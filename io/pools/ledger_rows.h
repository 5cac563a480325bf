// Reads and writes records as the rows that ledger_columns.h describes, and keeps their checksum.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <span>

#include "io/database/database.h"
#include "io/pools/ledger_columns.h"
#include "tables/hash.h"

namespace sluice::pools {

inline const char* sql_type_of(double) { return "REAL"; }
inline const char* sql_type_of(const std::string&) { return "TEXT"; }
inline const char* sql_type_of(const std::vector<std::string>&) { return "TEXT"; }
inline const char* sql_type_of(const std::vector<uint64_t>&) { return "TEXT"; }
const char* sql_type_of(auto) { return "INTEGER"; }

// Lists the record's columns, separated by commas. `pattern` formats each one from its name and its SQL type. A column
// that version 1 lacks is listed as 0 for it, and those of version 3 are left out before that.
template <class Record>
std::string column_list(const char* pattern, uint64_t version = kSchemaVersion) {
  std::string list;
  const Record record{};
  const auto add_column = [&](const char* name, const auto& value) {
    const bool is_absent = version < 2 && std::count(kColumnsOfVersion2.begin(), kColumnsOfVersion2.end(), name) != 0;
    list += (list.empty() ? "" : ", ") + fmt::format(fmt::runtime(pattern), is_absent ? "0" : name, sql_type_of(value));
  };
  for_columns(record, add_column, version);
  return list;
}

template <class Record>
std::string create_sql() {
  std::string columns = column_list<Record>("{} {} NOT NULL");
  columns.insert(columns.find(" NOT NULL"), " PRIMARY KEY");
  return fmt::format("CREATE TABLE {} ({}) STRICT;", Table<Record>::kName, columns);
}

// Brings the table from that version, which is 0 for a new file, to version 3. The caller adds the columns of
// version 2.
template <class Record>
std::string conversion_sql(uint64_t version) {
  if (version < first_version_of<Record>()) return create_sql<Record>();
  std::string sql;
  const Record record{};
  for_columns_of_version_3(record, [&]<class Value>(const char* name, const Value& value) {
    std::string initial = "''";
    if constexpr (std::is_same_v<Value, double>) {
      initial = fmt::to_string(value);
    } else if constexpr (std::is_scalar_v<Value>) {
      initial = fmt::to_string(static_cast<uint64_t>(value));
    } else {
      assert(value.empty());
    }
    sql += fmt::format("ALTER TABLE {} ADD COLUMN {} {} NOT NULL DEFAULT {};", Table<Record>::kName, name,
                       sql_type_of(value), initial);
  });
  return sql;
}

// A hash of 63 bits, so that it fits a column. It is part of the file's format.
template <class Record>
uint64_t checksum_of(const Record& record, uint64_t version = kSchemaVersion) {
  uint64_t hash = hash_bytes(Table<Record>::kName, 0);
  const auto add_number = [&](uint64_t number) { hash = hash_bytes({}, hash ^ number); };
  const auto add_column = [&]<class Value>(const char*, const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      hash = hash_bytes(value, hash);
    } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
      for (const std::string& text : value) hash = hash_bytes(text, hash);
    } else if constexpr (std::is_same_v<Value, std::vector<uint64_t>>) {
      add_number(value.size());
      for (const uint64_t number : value) add_number(number);
    } else if constexpr (std::is_same_v<Value, double>) {
      add_number(value == 0 ? 0 : std::bit_cast<uint64_t>(value));  // SQLite does not keep the sign of a zero
    } else {
      add_number(static_cast<uint64_t>(value));
    }
  };
  for_columns(record, add_column, version);
  return hash >> 1;
}

template <class Record>
void read_row(Statement& select, Record& record, uint64_t version = kSchemaVersion) {
  for_columns(
      record, [&](const char*, auto& value) { select.get(value); }, version);
}

// Of all the rows that have been read: as their file's version has it, and as they will have it once that is converted.
struct Checksums {
  uint64_t stored = 0;
  uint64_t converted = 0;
};

// Reads every row, and folds each into `checksums`.
template <class Record>
std::vector<Record> read_table(const Database& database, uint64_t version, Checksums& checksums) {
  if (version < first_version_of<Record>()) return {};
  Statement select(database,
                   fmt::format("SELECT {} FROM {}", column_list<Record>("{}", version), Table<Record>::kName));
  std::vector<Record> records;
  while (select.step()) {
    read_row(select, records.emplace_back(), version);
    const uint64_t checksum = checksum_of(records.back());
    checksums.converted ^= checksum;
    checksums.stored ^= version == kSchemaVersion ? checksum : checksum_of(records.back(), version);
  }
  return records;
}

// Changes one table. Each method takes the old rows out of `checksum`, and puts the new ones in.
template <class Record>
class TableWriter {
 public:
  explicit TableWriter(const Database& database)
      : select_(database, fmt::format("SELECT {} FROM {}", column_list<Record>("{}"), row_with_key())),
        erase_(database, "DELETE FROM " + row_with_key()),
        replace_(database, fmt::format("REPLACE INTO {} ({}) VALUES ({})", Table<Record>::kName,
                                       column_list<Record>("{}"), column_list<Record>(":{}"))) {}

  void write(std::span<const Record> records, uint64_t& checksum) {
    for (const Record& record : records) {
      bool is_key = true;
      for_columns(record, [&](const char*, const auto& value) {
        if (std::exchange(is_key, false)) checksum ^= saved_checksum(value);
        replace_.put(value);
      });
      replace_.step();
      checksum ^= checksum_of(record);
    }
  }

  void erase(std::span<const uint64_t> serials, uint64_t& checksum) {
    for (const uint64_t serial : serials) {
      checksum ^= saved_checksum(serial);
      erase_.put(serial);
      erase_.step();
    }
  }

 private:
  static std::string row_with_key() {
    const std::string columns = column_list<Record>("{}");
    return fmt::format("{} WHERE {} = ?", Table<Record>::kName, columns.substr(0, columns.find(',')));
  }

  // 0 if there is no such row.
  uint64_t saved_checksum(const auto& key) {
    uint64_t checksum = 0;
    for (select_.put(key); select_.step();) {
      Record saved{};
      read_row(select_, saved);
      checksum = checksum_of(saved);
    }
    return checksum;
  }

  Statement select_;
  Statement erase_;
  Statement replace_;
};

}  // namespace sluice::pools
