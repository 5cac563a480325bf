#pragma once

#include <charconv>
#include <concepts>
#include <cstring>
#include <string_view>
#include <utility>

#include "io/protocol/buffer.h"

namespace sluice {
namespace detail {

inline constexpr size_t kMaxDigits = 20;  // of any 64-bit integer, with its sign

inline size_t room_for(std::string_view text) { return text.size(); }
inline size_t room_for(std::integral auto) { return kMaxDigits; }

inline char* put(char* at, std::string_view text) {
  if (!text.empty()) std::memcpy(at, text.data(), text.size());
  return at + text.size();
}

// Token counts fit 32 bits, where dividing by a constant is cheaper.
inline char* put(char* at, std::integral auto number) {
  if (std::in_range<uint32_t>(number)) return std::to_chars(at, at + kMaxDigits, static_cast<uint32_t>(number)).ptr;
  return std::to_chars(at, at + kMaxDigits, number).ptr;
}

}  // namespace detail

// Appends texts, and integers in decimal, with one test for room.
template <class... Parts>
[[gnu::always_inline]] inline void append(Buffer& out, const Parts&... parts) {
  char* at = out.extend((detail::room_for(parts) + ...));
  ((at = detail::put(at, parts)), ...);
  out.end_at(at);
}

// Rounded up, so that whoever waits this long has waited enough.
constexpr uint64_t whole_seconds(uint64_t ms) { return (ms + 999) / 1000; }

}  // namespace sluice
