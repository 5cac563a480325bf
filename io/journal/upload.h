#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/journal/format.h"
#include "io/journal/keys.h"
#include "tables/hash.h"

namespace sluice::journal {

// Encoded rows on their way to etcd, cut into parts that each fit a transaction. Parts mean nothing until an entry or
// the head names their payload.
class Upload {
 public:
  static constexpr size_t kPartBytes = 256 << 10;

  // Up to `most_inline_bytes` stay in the payload, and need no parts.
  Upload(std::string bytes, std::string folder, size_t most_inline_bytes = 0)
      : bytes_(std::move(bytes)),
        folder_(std::move(folder)),
        payload_{random_id(), bytes_.size(), hash_bytes(bytes_, 0)} {
    if (bytes_.size() <= most_inline_bytes) payload_.inline_bytes.swap(bytes_);
  }

  [[nodiscard]] const Payload& payload() const { return payload_; }
  [[nodiscard]] bool has_next_part() const { return taken_count_ * kPartBytes < bytes_.size(); }
  etcd::Put take_part() {
    const uint64_t index = taken_count_++;
    return {Keys::part(folder_, payload_.id, index), bytes_.substr(index * kPartBytes, kPartBytes)};
  }
  // What earlier uploads have left in the folder, be they whole or cut short.
  [[nodiscard]] std::vector<etcd::KeyRange> leftovers() const { return Keys::other_payloads(folder_, payload_.id); }

 private:
  std::string bytes_;
  std::string folder_;
  Payload payload_;
  uint64_t taken_count_ = 0;
};

}  // namespace sluice::journal
