// HTTP messages of the admin port, to and from bytes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/admin/admin_access.h"
#include "io/admin/exchange.h"

namespace sluice {

inline constexpr size_t kMaxAdminHeaderBytes = 16 << 10;
inline constexpr size_t kMaxAdminBodyBytes = 256 << 10;

// How a reply must be framed to suit its request.
struct ReplyStyle {
  bool keep_alive = false;
  bool with_body = true;
};

// Reads one request. It stops after the header, so that a caller can be refused before its body takes any memory.
class RequestReader {
 public:
  enum class Progress { kNeedsMore, kHeader, kComplete, kRefused };

  RequestReader();
  ~RequestReader();

  // Removes from `input` what it uses.
  Progress read(std::string& input);

  // These are set once read() has returned kHeader. The request's body is set once it has returned kComplete.
  AdminRequest request;
  Caller caller;
  ReplyStyle style;
  bool expects_continue = false;
  // The response to send in `style`, once read() has returned kRefused.
  AdminResponse refusal;

 private:
  struct Parser;

  Progress refuse(unsigned status, std::string_view code, std::string_view message);
  void copy_header();

  std::unique_ptr<Parser> parser_;
  size_t used_bytes_ = 0;
};

inline bool sends_body(const AdminResponse& response, ReplyStyle style) {
  return style.with_body && response.status != 204;
}

// All that comes before the body, so that a long body need not be copied.
std::string format_response_head(const AdminResponse& response, ReplyStyle style);
std::string format_response(const AdminResponse& response, ReplyStyle style);

// Throws std::invalid_argument if a part holds a character that would break out of its line.
std::string format_request(const AdminRequest& request, const Caller& caller);

// Reads one response. `receive` returns more bytes, or an empty view at the end of the stream. Returns nothing if the
// bytes are not a whole HTTP response.
std::optional<AdminResponse> read_response(const std::function<std::string_view()>& receive);

}  // namespace sluice
