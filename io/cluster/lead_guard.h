#pragma once

#include <atomic>
#include <cstdint>

namespace sluice::cluster {

// Lets the control thread keep a node leading while it changes buckets or rules. A copy's are only the leader's to
// change.
class LeadGuard {
 public:
  // While one of these is true, the node leads, and will not step down.
  class Hold {
   public:
    explicit Hold(LeadGuard& guard) : guard_(guard) {
      int64_t count = guard.hold_count_;
      while (count >= 0 && !guard.hold_count_.compare_exchange_weak(count, count + 1)) {
      }
      is_held_ = count >= 0;
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { guard_.hold_count_ -= is_held_; }

    explicit operator bool() const { return is_held_; }

   private:
    LeadGuard& guard_;
    bool is_held_;
  };

  // For the cluster thread.
  void begin_lead() { hold_count_ = 0; }
  [[nodiscard]] bool try_to_end_lead() {
    int64_t none = 0;
    return hold_count_.compare_exchange_strong(none, kNotLeading);
  }

 private:
  static constexpr int64_t kNotLeading = -1;

  std::atomic<int64_t> hold_count_ = kNotLeading;
};

}  // namespace sluice::cluster
