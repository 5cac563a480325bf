// The JSON of etcd's gateway. It carries bytes in base64 and 64-bit numbers in strings, and omits whatever is zero.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/etcd/client.h"

namespace sluice::etcd {

struct Request {
  std::string_view path;
  std::string json;
};

Request range_request(const KeyRange& range, uint64_t limit, uint64_t revision);
Request transaction_request(const Transaction& transaction);
Request watch_request(const KeyRange& range, uint64_t after_revision);
Request compaction_request(uint64_t revision);
Request grant_request(std::chrono::seconds time_to_live);
Request renewal_request(uint64_t lease);
Request revocation_request(uint64_t lease);

// The status codes of gRPC that etcd gives a meaning.
enum class Code : uint8_t {
  ok = 0,
  unknown = 2,
  invalid_argument = 3,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  out_of_range = 11,
  unauthenticated = 16,
};

// What is used of any reply, or of one message of a watch.
struct Reply {
  Code code = Code::ok;
  std::string error;  // safe to print
  Listing listing;    // every reply has the revision
  bool has_succeeded = false;
  uint64_t lease = 0;
  uint64_t time_to_live_s = 0;
  bool is_watch_canceled = false;
  uint64_t last_event_revision = 0;
};

// Returns nothing if the text is no reply of etcd's.
std::optional<Reply> parse_reply(std::string_view json);

}  // namespace sluice::etcd
