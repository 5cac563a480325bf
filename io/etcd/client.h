// A client of etcd's JSON gateway (API v3, as in etcd 3.4 and later).
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace sluice::etcd {

struct Options {
  std::vector<std::string> urls = {};  // "http://HOST:PORT" or "https://HOST:PORT"
  std::string ca_file = {};            // empty: the system's
  std::string cert_file = {};
  std::string key_file = {};
};

// No member gave an answer in time, or etcd refused the request. The message names the cause.
struct Error : std::runtime_error {
  Error(const std::string& message, bool is_outcome_unknown)
      : std::runtime_error(message), may_have_applied(is_outcome_unknown) {}

  bool may_have_applied;  // a change was sent, and no answer came
};

// Keys and values are any bytes.
struct Entry {
  std::string key;
  std::string value;
  uint64_t create_revision = 0;
  uint64_t mod_revision = 0;
  uint64_t lease = 0;
};

// The keys from `key` up to, and not including, `end`. With an empty `end` it is that one key.
struct KeyRange {
  std::string key;
  std::string end = {};
};
KeyRange with_prefix(const std::string& prefix);

struct Listing {
  uint64_t revision = 0;       // of the whole store
  std::vector<Entry> entries;  // by key
  bool has_more = false;
};

// Holds if the key was created, or last changed, at this revision. Both are 0 for a key that does not exist.
struct Condition {
  enum class Of : uint8_t { create_revision, mod_revision };

  std::string key;
  Of of;
  uint64_t revision;
};

struct Put {
  std::string key;
  std::string value;
  uint64_t lease = 0;
};

// etcd takes at most 128 operations and 1.5 MiB in one, and no key twice.
struct Transaction {
  std::vector<Condition> conditions = {};
  std::vector<Put> puts = {};
  std::vector<KeyRange> deletes = {};
};

// One thread at a time may use a client, apart from interrupt() and cancel(). Each call blocks, keeps its connection
// for the next, and tries the other URLs if one member fails. A failure throws Error.
class Client {
 public:
  using Duration = std::chrono::milliseconds;

  // Connects to nothing yet. Throws std::invalid_argument for a bad URL or file, naming the flag.
  explicit Client(const Options& options);
  ~Client();

  // A linearizable read. A `limit` of 0 is none, and a `revision` of 0 the latest.
  Listing get(const KeyRange& range, Duration timeout, uint64_t limit = 0, uint64_t revision = 0);
  // Returns the store's revision after the change, or nothing if a condition failed.
  std::optional<uint64_t> commit(const Transaction& transaction, Duration timeout);
  // Waits until a key of the range changes after that revision, and returns false if none did in time. It may also
  // return true without a change, as when the revision has been compacted away or a member has died. While
  // members fail, it may take half a second longer than the timeout to find one that answers.
  bool await_change(const KeyRange& range, uint64_t after_revision, Duration timeout);
  // Drops the history before the revision. It is no error if that has been done already.
  void compact(uint64_t revision, Duration timeout);

  uint64_t grant_lease(std::chrono::seconds time_to_live, Duration timeout);
  // Returns false if the lease has ended.
  bool renew_lease(uint64_t lease, Duration timeout);
  // It is no error if the lease has ended.
  void revoke_lease(uint64_t lease, Duration timeout);

  // Any thread may call it. The await_change() that is under way, or else the next, returns false at once.
  void interrupt();
  // Any thread may call it. Likewise, but it also makes the other call that is under way, or else the next, throw.
  void cancel();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice::etcd
