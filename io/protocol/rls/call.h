// What a call of Envoy's ShouldRateLimit means: the checks that it makes, and the response that their answers give. The
// gRPC, HTTP and native codecs each carry such calls. Nothing here allocates.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "io/protocol/batch.h"
#include "tables/rls/request.h"

namespace sluice {

inline constexpr size_t kMaxRlsMessageBytes = 64 * 1024;

// Why a request gets no response.
enum class RlsFault : uint8_t {
  none,
  malformed,
  too_many_descriptors,
  too_many_entries,
  no_domain,
  no_descriptors,
  bad_unit,
};

std::string_view describe(RlsFault fault);

// Adds the request's checks to the batch, whose rules must have `rls`, and sets `text`, `first_check` and `check_count`
// of the reply. The caller sets the rest, and adds it. With a fault nothing is added.
[[nodiscard]] RlsFault add_rls_checks(const RlsRequest& request, Batch& batch, ReplySlot& reply);

// Counts a call that gets an error for any reason, such as a fault or a message that is too long.
void count_rls_error(Batch& batch);

// The answer for one descriptor.
struct RlsStatus {
  enum class Source : uint8_t { no_rule, replaced, unlimited, rule, own_limit };

  Source source;
  bool is_over;
  bool lacked_room;  // it is over, or would be but for shadow mode, because the table is full
  bool is_shadowed;  // it would be over but for its rule's shadow_mode
  uint32_t remaining;
  // The rest is set only if has_limit().
  RlsUnit unit;
  uint32_t requests_per_unit;
  uint32_t reset_s;
  const RlsNode* node;  // that matched; null for no_rule and own_limit

  [[nodiscard]] bool has_limit() const { return source >= Source::rule; }
  [[nodiscard]] std::string_view limit_name() const { return node != nullptr ? node->limit->name : std::string_view(); }
};

// It is valid while the batch is.
class RlsResponse {
 public:
  // For a reply of add_rls_checks(), once the batch has its answers. It counts the hits for the metrics, so make only
  // one for each reply.
  RlsResponse(const ReplySlot& reply, const Batch& batch);

  // The node has no leader, and the call could have been refused. It then gets an error instead of this response.
  [[nodiscard]] bool is_unavailable() const { return is_unavailable_; }
  [[nodiscard]] bool is_over() const { return is_over_; }
  [[nodiscard]] std::span<const RlsStatus> statuses() const { return {statuses_, status_count_}; }

  // Calls `add(name, number)` for each header that Envoy is to add to its response.
  void for_each_header(auto add) const {
    if (header_names_ == nullptr) return;
    add(std::string_view(header_names_->limit), in_headers_->requests_per_unit);
    add(std::string_view(header_names_->remaining), in_headers_->remaining);
    add(std::string_view(header_names_->reset), in_headers_->reset_s);
  }

 private:
  void do_without_answers(const ReplySlot& reply, const Batch& batch);
  void choose_headers(const RlsSettings& settings);

  bool is_over_ = false;
  bool is_unavailable_ = false;
  const RlsHeaderNames* header_names_ = nullptr;
  const RlsStatus* in_headers_ = nullptr;
  size_t status_count_ = 0;
  RlsStatus statuses_[kMaxRlsDescriptors];
};

}  // namespace sluice
