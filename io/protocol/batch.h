#pragma once

#include <cassert>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "io/base/buffer.h"
#include "sluice/check.h"
#include "tables/rules.h"

namespace sluice {

inline constexpr size_t kMaxChecksPerRequest = 1024;
inline constexpr size_t kMaxRequestBytes =
    128 * 1024;  // the most that a codec may leave unread, or keep() for one request

class Batch;
class RlsHitCounts;

// A slot for one reply. Slots are written in the order they were added, once the batch has its answers.
struct ReplySlot {
  using Writer = void (*)(const ReplySlot& reply, const Batch& batch, Buffer& out);

  Writer write = nullptr;      // null: send `text` as it is
  std::string_view text = {};  // static, or from Batch::keep
  uint64_t tag = 0;            // for the codec's own use
  uint32_t first_check = 0;
  uint32_t check_count = 0;
  bool close = false;  // hang up after this reply; the rest of the input is dropped
};

// Requests that are decided together: their checks, the bytes that those point into, and a slot for each reply.
// Codecs fill it, the worker has it decided, and then each ReplySlot writes itself. It allocates only when constructed.
class Batch {
 public:
  static constexpr size_t kFullAtCount = 512;
  static constexpr size_t kFullAtBytes = 64 * 1024;
  static constexpr size_t kMaxChecks = kFullAtCount + kMaxChecksPerRequest;
  static constexpr size_t kMaxReplies = kFullAtCount + 8;

  Batch();

  // Empties the batch. The rules outlive its replies.
  void reset(const Rules& new_rules);

  // Until it is full, a batch has room for one more request of the largest size, with up to eight replies.
  [[nodiscard]] bool full() const {
    return check_count_ >= kFullAtCount || reply_count_ >= kFullAtCount || kept_bytes_ >= kFullAtBytes;
  }

  // A copy that lasts as long as the batch. The input that a codec reads does not.
  std::string_view keep(std::string_view bytes) {
    assert(kept_bytes_ + bytes.size() <= kFullAtBytes + kMaxRequestBytes);
    char* copy = kept_.get() + kept_bytes_;
    std::copy(bytes.begin(), bytes.end(), copy);
    kept_bytes_ += bytes.size();
    return {copy, bytes.size()};
  }
  // Takes back the copy that starts at `first`, and all later ones.
  void drop_kept_from(const char* first) { kept_bytes_ = static_cast<size_t>(first - kept_.get()); }

  // Returns the check's index. Its names must outlive the batch: they come from keep(), are static, or are in the
  // rules.
  uint32_t add(const Check& check) {
    assert(check_count_ < kMaxChecks);
    checks_[check_count_] = check;
    return check_count_++;
  }
  // Adds a default check for the caller to fill in. That is faster than copying one whose fields were just written.
  Check& add_check() { return checks_[add(Check{})]; }
  // Takes back the checks from `first` on, for a request that turned out to be malformed.
  void drop_checks_from(uint32_t first) { check_count_ = first; }

  void add(const ReplySlot& reply) {
    assert(reply_count_ < kMaxReplies);
    replies_[reply_count_++] = reply;
  }

  [[nodiscard]] std::span<const Check> checks() const { return {checks_.get(), check_count_}; }
  [[nodiscard]] std::span<const Answer> answers() const { return {answers_.get(), check_count_}; }
  [[nodiscard]] std::span<Answer> answers() { return {answers_.get(), check_count_}; }
  [[nodiscard]] std::span<const ReplySlot> replies() const { return {replies_.get(), reply_count_}; }
  [[nodiscard]] uint32_t request_count() const { return reply_count_ - extra_reply_count; }

  const Rules* rules = nullptr;
  const TenantTable* tenants = nullptr;  // for PolicyTable::limits_for; it may be null
  RlsHitCounts* rls_hits = nullptr;      // the worker's own; it may be null
  uint64_t wall_ms = 0;                  // Unix time at which it was decided
  uint64_t calendar_ms = 0;              // the same by the quotas' calendar, which --time-scale speeds up
  uint64_t time_scale = 1;         // for converting the rules' periods; the answers' waits are in real time already
  uint32_t unmatched_count = 0;    // codecs count the requests that no route fitted
  uint32_t malformed_count = 0;    // and those that they refused to read
  uint32_t extra_reply_count = 0;  // and the slots that a request has besides its one, such as HTTP's 100 Continue

 private:
  std::unique_ptr<Check[]> checks_;
  std::unique_ptr<Answer[]> answers_;
  std::unique_ptr<ReplySlot[]> replies_;
  std::unique_ptr<char[]> kept_;
  uint32_t check_count_ = 0;
  uint32_t reply_count_ = 0;
  size_t kept_bytes_ = 0;
};

inline void write_reply(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  if (reply.write != nullptr) return reply.write(reply, batch, out);
  out.append(reply.text);
}

}  // namespace sluice
