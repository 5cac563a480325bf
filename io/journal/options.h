#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "io/etcd/client.h"
#include "io/journal/rows.h"

namespace sluice::journal {

// The files in which a lone node keeps what the journal holds. One thread at a time uses them, and a failure throws.
class Files {
 public:
  virtual ~Files() = default;

  // Call it first, and once.
  virtual Rows read() = 0;
  // Makes all the changes or none. Returns false if they lead to a state that cannot follow from that of the files.
  virtual bool write(const Changes& changes) = 0;
};

struct Tuning {
  // A snapshot is taken once the entries since the last outweigh both that and this.
  uint64_t least_snapshot_interval_bytes = 1 << 20;
  // etcd compacts its history for all its users at once, so only history of this age is dropped.
  std::chrono::milliseconds kept_history = std::chrono::minutes(5);
  // How long a journal that has just been seeded takes no changes, so that a newer copy can still replace it.
  std::chrono::milliseconds seed_grace{1500};
};

// What the journals of one node have in common.
struct Options {
  etcd::Options etcd;
  std::string cluster;
  std::string state_dir = {};  // if it is empty, there is no mirror
  Tuning tuning = {};
};

// Throws Unreadable unless this is a row that the journal's user could have written. The value is not empty.
using RowCheck = std::function<void(std::string_view key, std::string_view value)>;

// What one journal is for.
struct Subject {
  std::string name;  // a plural: "pools". It begins the keys in etcd, and the names of the files
  RowCheck check_row;
  std::function<std::unique_ptr<Files>(const std::string& state_dir)> open_files;
  bool keeps_news = false;      // for Journal::take_news()
  uint64_t format_version = 1;  // that it writes, and the newest that it reads
};

}  // namespace sluice::journal
