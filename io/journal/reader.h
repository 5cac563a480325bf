#pragma once

#include <chrono>
#include <functional>

#include "io/journal/format.h"
#include "io/journal/keys.h"
#include "io/journal/options.h"

namespace sluice::journal {

// For a request that is small, and for one that carries parts or many entries.
inline constexpr std::chrono::milliseconds kShortTimeout{1500};
inline constexpr std::chrono::milliseconds kLongTimeout{5000};

// A journal's head as etcd had it at some revision.
struct StoredHead {
  Head head = {};
  uint64_t mod_revision = 0;  // 0 if there is none
  uint64_t store_revision = 0;
};

// Reads a journal from etcd. Each method throws etcd::Error or Unreadable.
class Reader {
 public:
  // Gets an entry's changes, which it may fill in, and the position after them. Returns whether to go on.
  using Visit = std::function<bool(Changes&, const Position&)>;

  // `between_requests` may throw to end a long read.
  Reader(etcd::Client& client, const Keys& keys, const Subject& subject, std::function<void()> between_requests)
      : client_(client),
        keys_(keys),
        check_row_(subject.check_row),
        format_version_(subject.format_version),
        between_requests_(std::move(between_requests)) {}

  StoredHead head();
  // Visits the entries after `sequence`, up to the head. It stops early at one that is missing.
  void visit_entries(const StoredHead& stored, uint64_t sequence, const Visit& visit);
  State whole_state(const StoredHead& stored);

 private:
  Changes changes_in(const Payload& payload, const std::string& folder, uint64_t revision);

  etcd::Client& client_;
  const Keys& keys_;
  RowCheck check_row_;
  uint64_t format_version_;
  std::function<void()> between_requests_;
};

}  // namespace sluice::journal
