// How a gRPC call ends.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "io/protocol/rls/call.h"

namespace sluice::grpc {

enum class Code : uint8_t {
  ok = 0,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
};

struct Status {
  Code code = Code::ok;
  uint16_t http_status = 200;     // another is for a client that may not speak gRPC, and would take 200 for success
  std::string_view message = {};  // static

  constexpr Status() = default;
  constexpr Status(Code its_code, std::string_view its_message, uint16_t its_http_status = 200)
      : code(its_code), http_status(its_http_status), message(its_message) {}

  [[nodiscard]] bool is_ok() const { return code == Code::ok; }
};

Status status_of(RlsFault fault);

// A message as the value of grpc-message, which has only printable ASCII. One that is too long is cut short.
class EncodedMessage {
 public:
  explicit EncodedMessage(std::string_view message);

  [[nodiscard]] std::string_view view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 256> text_;
  size_t size_ = 0;
};

}  // namespace sluice::grpc
