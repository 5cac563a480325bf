#pragma once

#include <charconv>
#include <concepts>
#include <cstring>
#include <string_view>
#include <utility>

#include "io/base/buffer.h"

namespace sluice {
namespace detail {

inline constexpr size_t kMaxDigits = 20;  // of any 64-bit integer, with its sign

inline size_t room_for(std::string_view text) { return text.size(); }
inline size_t room_for(std::integral auto) { return kMaxDigits; }

inline char* put(char* at, std::string_view text) {
  if (!text.empty()) std::memcpy(at, text.data(), text.size());
  return at + text.size();
}

// Most numbers fit 32 bits, and converting a 32-bit number to decimal is faster.
inline char* put(char* at, std::integral auto number) {
  if (std::in_range<uint32_t>(number)) return std::to_chars(at, at + kMaxDigits, static_cast<uint32_t>(number)).ptr;
  return std::to_chars(at, at + kMaxDigits, number).ptr;
}

}  // namespace detail

// Appends texts, and integers in decimal. It checks the buffer's capacity once for all the parts.
template <class... Parts>
[[gnu::always_inline]] inline void append(Buffer& out, const Parts&... parts) {
  char* at = out.extend((detail::room_for(parts) + ...));
  ((at = detail::put(at, parts)), ...);
  out.end_at(at);
}

// Rounded up, so that whoever waits this long has waited enough.
constexpr uint64_t whole_seconds(uint64_t ms) { return (ms + 999) / 1000; }

}  // namespace sluice
