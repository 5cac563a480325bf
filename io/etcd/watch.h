#pragma once

#include <memory>

#include "io/etcd/gateway.h"

namespace sluice::etcd {

// Waits for changes. Its stream stays open from one wait to the next, because etcd takes up to 100 ms to serve a new
// one that begins in the past.
class Watch {
 public:
  explicit Watch(Gateway& gateway) : gateway_(gateway) {}

  // As Client::await_change(), but it throws Interrupted.
  bool await_change(const KeyRange& range, uint64_t after_revision, Wait wait);

 private:
  [[nodiscard]] bool covers(const KeyRange& range, uint64_t after_revision) const;
  void open(const KeyRange& range, uint64_t after_revision, Wait wait);
  bool read_messages();

  Gateway& gateway_;
  std::unique_ptr<Connection> stream_;
  KeyRange range_;
  uint64_t after_revision_ = 0;
  uint64_t changed_revision_ = 0;  // the latest that the stream has told of
  uint64_t gateway_failures_ = 0;  // when it was opened
  Clock::time_point opened_at_;
};

}  // namespace sluice::etcd
