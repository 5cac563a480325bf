#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/protocol/batch.h"

namespace sluice {

// Turns one connection's bytes into checks and reply slots. It knows nothing of sockets.
class Codec {
 public:
  virtual ~Codec() = default;

  // Reads requests until the input runs out, the batch is full, or it has added a reply that closes the connection.
  // Returns the bytes that it used; the rest, at most kMaxRequestBytes unless the batch is full, is offered again with
  // whatever follows. After a full batch it is called again even if no input is left.
  virtual size_t read(std::string_view input, Batch& batch) = 0;

  // What to tell a client that is turned away before it has been heard, such as one past the connection limit.
  [[nodiscard]] virtual std::string refusal(std::string_view cause) const = 0;

  // Whether it has used the start of a request, and waits for the rest.
  [[nodiscard]] virtual bool is_within_request() const { return false; }

  // Memory that it holds for a request in progress, which counts against the worker's budget.
  [[nodiscard]] virtual size_t held_bytes() const { return 0; }
};

std::unique_ptr<Codec> make_native_codec();
std::unique_ptr<Codec> make_redis_codec();
// `allowed_hosts`, which outlives the codec, is for is_trusted_caller().
std::unique_ptr<Codec> make_http_codec(const std::vector<std::string>& allowed_hosts);

}  // namespace sluice
