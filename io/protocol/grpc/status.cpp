#include "io/protocol/grpc/status.h"

namespace sluice::grpc {

Status status_of(RlsFault fault) {
  switch (fault) {
    case RlsFault::none:
      return {};
    case RlsFault::malformed:
      return {Code::internal, describe(fault)};
    case RlsFault::too_many_descriptors:
    case RlsFault::too_many_entries:
      return {Code::resource_exhausted, describe(fault)};
    case RlsFault::bad_unit:
      return {Code::invalid_argument, describe(fault)};
    case RlsFault::no_domain:
    case RlsFault::no_descriptors:
      break;
  }
  return {Code::unknown, describe(fault)};  // as envoyproxy/ratelimit has it
}

EncodedMessage::EncodedMessage(std::string_view message) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (const unsigned char byte : message) {
    if (size_ + 3 > text_.size()) return;
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      text_[size_++] = byte;
    } else {
      for (const char each : {'%', kDigits[byte >> 4], kDigits[byte & 15]}) text_[size_++] = each;
    }
  }
}

}  // namespace sluice::grpc
