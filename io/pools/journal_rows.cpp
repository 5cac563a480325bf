#include "io/pools/journal_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "io/journal/fields.h"
#include "io/pools/ledger.h"

namespace sluice::pools {
namespace {

using journal::FieldReader;
using journal::throw_damaged;

constexpr uint64_t kJournalVersion = 2;
static_assert(kSchemaVersion == 3, "rows have the ledger's columns, so new columns need a new kJournalVersion");

// The first byte of a key.
enum RowKind : char {
  kActivity = 'a',
  kCounters = 'c',
  kDefinition = 'd',
  kEvent = 'e',
  kDemandHistory = 'w',
  kMachine = 'm',
  kSubscription = 's'
};

std::string key_of(RowKind kind, uint64_t serial) { return fmt::format("{}{:012x}", static_cast<char>(kind), serial); }

template <class Value>
void put_column(std::string& bytes, const Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    journal::put_text(bytes, value);
  } else if constexpr (std::is_same_v<Value, double>) {
    journal::put_number(bytes, value == 0 ? 0 : std::bit_cast<uint64_t>(value));  // a mirror loses the sign of a zero
  } else if constexpr (std::is_scalar_v<Value>) {
    journal::put_number(bytes, static_cast<uint64_t>(value));
  } else {
    journal::put_number(bytes, value.size());
    for (const auto& element : value) put_column(bytes, element);
  }
}

template <class Value>
void read_column(FieldReader& reader, Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    value = reader.text();
  } else if constexpr (std::is_same_v<Value, double>) {
    value = std::bit_cast<double>(reader.number());
    if (std::isnan(value)) throw_damaged("a cost is not a number");
  } else if constexpr (std::is_scalar_v<Value>) {
    value = static_cast<Value>(reader.number(greatest(value)));
  } else {
    value.resize(reader.number(std::is_same_v<Value, std::vector<std::string>> ? kMaxZones : reader.rest().size()));
    for (auto& element : value) read_column(reader, element);
  }
}

template <class Record>
std::string later_columns_of(const Record& record) {
  std::string bytes;
  for_columns_of_version_3(record, [&](const char*, const auto& value) { put_column(bytes, value); });
  return bytes;
}

// The later columns are left out if all have their defaults. So a row of the first version comes back from a mirror
// with the same bytes, which the journal's checksum needs.
template <class Record>
std::string value_of(const Record& record) {
  static const std::string kDefaults = later_columns_of(Record{});
  std::string bytes;
  Table<Record>::columns(record, [&](const char*, const auto& value) { put_column(bytes, value); });
  const std::string later = later_columns_of(record);
  return later == kDefaults ? bytes : bytes + later;
}

template <class Record>
void read_columns(FieldReader& reader, Record& record) {
  const auto read = [&](const char*, auto& value) { read_column(reader, value); };
  Table<Record>::columns(record, read);
  if (reader.rest().empty()) return;
  const std::string_view later = reader.rest();
  for_columns_of_version_3(record, read);
  if (later == later_columns_of(Record{})) throw_damaged("a row spells out its defaults");
}

template <class Record>
void read_keyed(std::vector<Record>& records, std::string_view key, FieldReader& reader) {
  read_columns(reader, records.emplace_back());
  if (key != key_of(RowKind{key.front()}, records.back().serial)) throw_damaged("a record has another's key");
}

uint64_t serial_in(std::string_view key) {
  uint64_t serial = 0;
  std::from_chars(key.data() + 1, key.data() + key.size(), serial, 16);
  return serial;
}

// The ledger as a mirror.
class LedgerFiles final : public journal::Files {
 public:
  explicit LedgerFiles(const std::string& state_dir) : ledger_(fmt::format("{}/{}", state_dir, kLedgerFileName)) {}

  journal::Rows read() override {
    const Records records = ledger_.read();
    saved_ = {.counters = records.counters, .machine_kind = records.machine_kind};
    journal::Rows rows;
    // Every lone node has a ledger, also one that has never been asked about pools.
    if (records.subscriptions.empty() && records.counters.last_scale_set == 0 && records.definitions.empty())
      return rows;
    for (journal::Change& row : rows_of(records)) rows.emplace(std::move(row.key), std::move(row.after));
    return rows;
  }

  bool write(const journal::Changes& changes) override {
    Records records = saved_;
    for (const auto& [key, after, before] : changes) {
      if (after.empty() && (key.front() == kSubscription || key.front() == kCounters)) return false;
      add_row(records, key, after);
    }
    const Counters& counters = records.counters;
    if (counters.now_ms < saved_.counters.now_ms || counters.last_scale_set < saved_.counters.last_scale_set ||
        counters.last_machine < saved_.counters.last_machine) {
      return false;
    }
    for (const Machine& machine : records.machines) {
      if (machine.serial > counters.last_machine) throw_damaged("a machine is newer than the count of machines");
    }
    ledger_.write(records);
    saved_ = {.counters = counters, .machine_kind = records.machine_kind};
    return true;
  }

 private:
  Ledger ledger_;
  Records saved_;  // only what every write must repeat
};

}  // namespace

journal::Changes rows_of(const Records& records) {
  journal::Changes rows;
  std::string counters = value_of(records.counters);
  journal::put_number(counters, static_cast<uint64_t>(records.machine_kind));
  rows.push_back({{kCounters}, std::move(counters)});
  for (const std::string& name : records.subscriptions)
    rows.push_back({static_cast<char>(kSubscription) + name, value_of(name)});
  for (const Definition& set : records.definitions) rows.push_back({key_of(kDefinition, set.serial), value_of(set)});
  for (const ScaleSetActivity& of : records.activities) rows.push_back({key_of(kActivity, of.serial), value_of(of)});
  for (const DemandHistory& of : records.demand_histories)
    rows.push_back({key_of(kDemandHistory, of.serial), value_of(of)});
  for (const Machine& machine : records.machines) rows.push_back({key_of(kMachine, machine.serial), value_of(machine)});
  for (const Event& event : records.events) rows.push_back({key_of(kEvent, event.serial), value_of(event)});
  for (const uint64_t serial : records.forgotten_events) rows.push_back({key_of(kEvent, serial), ""});
  for (const uint64_t serial : records.forgotten_machines) rows.push_back({key_of(kMachine, serial), ""});
  for (const uint64_t serial : records.forgotten_scale_sets) {
    for (const RowKind kind : {kDefinition, kActivity, kDemandHistory}) rows.push_back({key_of(kind, serial), ""});
  }
  return rows;
}

void add_row(Records& records, std::string_view key, std::string_view value) {
  const char kind = key.empty() ? '\0' : key.front();
  if (value.empty()) {
    if (kind == kDefinition) records.forgotten_scale_sets.push_back(serial_in(key));
    if (kind == kEvent) records.forgotten_events.push_back(serial_in(key));
    if (kind == kMachine) records.forgotten_machines.push_back(serial_in(key));
    return;
  }
  FieldReader reader(value);
  if (kind == kMachine) {
    read_keyed(records.machines, key, reader);
  } else if (kind == kDefinition) {
    read_keyed(records.definitions, key, reader);
  } else if (kind == kEvent) {
    read_keyed(records.events, key, reader);
  } else if (kind == kActivity) {
    read_keyed(records.activities, key, reader);
  } else if (kind == kDemandHistory) {
    read_keyed(records.demand_histories, key, reader);
  } else if (kind == kSubscription) {
    read_columns(reader, records.subscriptions.emplace_back());
    if (key.substr(1) != records.subscriptions.back()) throw_damaged("a subscription has another's key");
  } else if (kind == kCounters && key.size() == 1) {
    read_columns(reader, records.counters);
    records.machine_kind = static_cast<MachineKind>(reader.number(greatest(MachineKind{})));
  } else {
    throw_damaged("a row is of no known kind");
  }
  reader.require_end();
}

Records records_in(const journal::Rows& rows) {
  Records records;
  records.machines.reserve(rows.size());
  for (const auto& [key, value] : rows) add_row(records, key, value);
  return records;
}

journal::Subject journal_subject() {
  return {.name = "pools",
          .check_row =
              [](std::string_view key, std::string_view value) {
                Records unused;
                add_row(unused, key, value);
              },
          .open_files = [](const std::string& state_dir) { return std::make_unique<LedgerFiles>(state_dir); },
          .format_version = kJournalVersion};
}

}  // namespace sluice::pools
