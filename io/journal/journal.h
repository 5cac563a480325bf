#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/journal/copy.h"
#include "io/journal/options.h"
#include "io/journal/refusal.h"

namespace sluice::journal {

struct Status {
  enum class Access : uint8_t { no_lease, catching_up, writable, unreachable, unreadable };

  Access access = Access::no_lease;
  std::string cause = {};       // why it is not writable
  bool is_loaded = false;       // the copy has held all that etcd had, at least once
  bool is_last_holder = false;  // this node has the lease, or nobody has taken it since
  // Rises whenever the copy has changed, other than by a write() that returned.
  uint64_t version = 0;

  [[nodiscard]] bool has_trouble() const { return access == Access::unreachable || access == Access::unreadable; }
  // For a request that gets no further, unless it is writable.
  [[nodiscard]] Refusal refusal(bool is_change) const;
};

// Rows that etcd keeps for a cluster, as a snapshot and the changes since. Every node follows them on a thread of its
// own, and the holder of the leader key can change them. Any thread may call any method.
class Journal {
 public:
  struct News {
    std::deque<Changes> changes;
    uint64_t version = 0;  // after them
  };

  // It does not wait for etcd. `on_change` is called on the journal's thread when the status may have changed.
  Journal(const Options& options, const Subject& subject, std::function<void()> on_change);
  // Catches up once more, if there is a mirror, and completes that.
  ~Journal();
  // Lets the destructors of several journals wait for etcd at the same time.
  void begin_stopping();

  // The create revision of the leader key if this node holds it, or else 0.
  void set_lease(uint64_t lease);

  [[nodiscard]] Status status() const;
  [[nodiscard]] std::vector<std::string> warnings() const;
  // It can be ahead of the status and of the news, but not behind them.
  [[nodiscard]] const Copy& copy() const;
  // The changes that have raised the version since the last call. They are kept only if the subject asks for that.
  News take_news();

  // Makes all the changes or none, provided that the copy is still at that version. With no changes, it only has etcd
  // confirm that. Throws Refusal, after about 2 s at most if etcd does not answer. One thread at a time may call it.
  void write(Changes changes, uint64_t version);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice::journal
