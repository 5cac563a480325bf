#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "io/etcd/membership.h"

namespace sluice::journal {

// Where etcd keeps a journal. Numbers are in hexadecimal of a fixed width, so that they sort.
class Keys {
 public:
  Keys(const std::string& cluster, const std::string& name)
      : leader_(etcd::leader_key_of(cluster)), prefix_(etcd::prefix_of(cluster) + name + '/') {}

  [[nodiscard]] const std::string& leader() const { return leader_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] std::string head() const { return prefix_ + "head"; }
  [[nodiscard]] std::string entry(uint64_t sequence) const { return numbered(prefix_ + "changes/", sequence); }

  // These two are folders of payloads.
  [[nodiscard]] std::string entry_parts(uint64_t sequence) const {
    return numbered(prefix_ + "parts/", sequence) + '/';
  }
  [[nodiscard]] std::string snapshots() const { return prefix_ + "snapshots/"; }
  static std::string part(const std::string& folder, uint64_t payload_id, uint64_t index) {
    return numbered(numbered(folder, payload_id) + '/', index);
  }

  // The entries before that one, with their parts.
  [[nodiscard]] std::vector<etcd::KeyRange> entries_before(uint64_t sequence) const {
    return {{entry(0), entry(sequence)}, {entry_parts(0), entry_parts(sequence)}};
  }
  static std::vector<etcd::KeyRange> other_payloads(const std::string& folder, uint64_t payload_id) {
    return {{folder, part(folder, payload_id, 0)},
            {part(folder, payload_id, UINT64_MAX), etcd::with_prefix(folder).end}};
  }

 private:
  static std::string numbered(const std::string& start, uint64_t number) {
    return fmt::format("{}{:016x}", start, number);
  }

  std::string leader_;
  std::string prefix_;
};

}  // namespace sluice::journal
