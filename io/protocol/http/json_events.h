// Reads a request's JSON as a stream of events, so that no document is built. Only checks.cpp includes this, because
// both libraries are slow to compile.
//
// A handler has these methods, each of which returns false to stop the reading:
//   on_null(), on_bool(bool), on_count(uint64_t), on_other_number(), on_string(std::string_view),
//   on_key(std::string_view), on_begin_object(), on_begin_array(), on_end()
// A count is a whole number that is not negative, however it is spelled: 2, 2.0 or 2e0. Views last only for the call.
#pragma once

#include <array>
#include <cassert>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "io/base/json_in_place.h"
#include "io/protocol/batch.h"
#include "tables/read_integer.h"

namespace sluice {
namespace detail {

// For a number with a fraction or an exponent, or one too large for 64 bits.
bool report_double(auto& handler, double number) {
  constexpr double kExactUpTo = 0x1p53;
  const bool is_count = number >= 0 && number <= kExactUpTo && std::floor(number) == number;
  return is_count ? handler.on_count(static_cast<uint64_t>(number)) : handler.on_other_number();
}

// Stops at anything that RapidJSON would accept and nlohmann might not, so that the two never disagree.
template <class Handler>
class RapidJsonEvents : public JsonDepthLimit<64> {
 public:
  explicit RapidJsonEvents(Handler& handler) : handler_(handler) {}

  bool Null() { return handler_.on_null(); }
  bool Bool(bool value) { return handler_.on_bool(value); }
  bool String(const char* text, size_t size, bool) {
    return !has_surrogate({text, size}) && handler_.on_string({text, size});
  }
  bool Key(const char* text, size_t size, bool) {
    return !has_surrogate({text, size}) && handler_.on_key({text, size});
  }
  bool StartObject() { return enter() && handler_.on_begin_object(); }
  bool StartArray() { return enter() && handler_.on_begin_array(); }
  bool EndObject(size_t) { return leave() && handler_.on_end(); }
  bool EndArray(size_t) { return leave() && handler_.on_end(); }

  // Floating point is used only for a number that is not written as a plain integer.
  bool RawNumber(const char* text, size_t size, bool) {
    const bool is_negative = text[0] == '-';
    uint64_t magnitude = 0;
    if (read_integer({text + (is_negative ? 1 : 0), text + size}, magnitude)) {
      return is_negative ? handler_.on_other_number() : handler_.on_count(magnitude);
    }
    double number = 0;
    return std::from_chars(text, text + size, number).ec == std::errc{} && report_double(handler_, number);
  }

 private:
  // RapidJSON decodes an unpaired escape such as \uDC00 into bytes that are not UTF-8.
  static bool has_surrogate(std::string_view text) {
    for (size_t at = 0; (at = text.find('\xED', at)) != std::string_view::npos;) {
      if (static_cast<uint8_t>(text[++at]) >= 0xA0) return true;
    }
    return false;
  }

  Handler& handler_;
};

template <class Handler>
struct NlohmannEvents {
  bool null() { return handler.on_null(); }
  bool boolean(bool value) { return handler.on_bool(value); }
  bool number_unsigned(uint64_t number) { return handler.on_count(number); }
  bool number_integer(int64_t) { return handler.on_other_number(); }  // it has a minus sign
  bool number_float(double number, const std::string&) { return report_double(handler, number); }
  bool string(const std::string& text) { return handler.on_string(text); }
  bool binary(const nlohmann::json::binary_t&) { return false; }  // only in formats other than JSON
  bool key(const std::string& name) { return handler.on_key(name); }
  bool start_object(size_t) { return handler.on_begin_object(); }
  bool start_array(size_t) { return handler.on_begin_array(); }
  bool end_object() { return handler.on_end(); }
  bool end_array() { return handler.on_end(); }
  bool parse_error(size_t position, const std::string&, const nlohmann::json::exception&) {
    error_at_byte = position;
    return false;
  }

  Handler& handler;
  std::optional<size_t> error_at_byte = {};
};

}  // namespace detail

// Reads with RapidJSON, and does not allocate. Returns false if the handler stopped it, if the text is not JSON, and
// also for a few oddities that are: more than 64 levels of nesting, or a number such as 0e999 or 1e-999.
[[nodiscard]] bool read_ordinary_json(std::string_view text, auto& handler) {
  assert(text.size() <= kMaxRequestBytes);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::array<char, kMaxRequestBytes + kJsonPaddingBytes> scratch;
  detail::RapidJsonEvents events(handler);
  return read_json_in_place(text, scratch, events).has_value();
}

// Reads with nlohmann, which allocates, but takes all valid JSON. If it finds a syntax error, returns the byte, from 1.
[[nodiscard]] std::optional<size_t> read_any_json(std::string_view text, auto& handler) {
  detail::NlohmannEvents<std::remove_reference_t<decltype(handler)>> events{handler};
  nlohmann::json::sax_parse(text, &events);
  return events.error_at_byte;
}

}  // namespace sluice
