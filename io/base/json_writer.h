// The one JSON writer. It appends compact JSON to a Buffer, and allocates only if the buffer has to grow.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "io/base/append.h"
#include "io/base/buffer.h"

namespace sluice {

// How a string's bytes outside printable ASCII are written. The first two replace invalid UTF-8 with U+FFFD.
enum class JsonEscapes : uint8_t {
  utf8,      // only control characters are escaped
  ascii,     // all other characters are escaped too, so the output cannot steer a terminal
  bytewise,  // each such byte becomes \u00XX, whether or not it is part of a UTF-8 character
};

// A value that is JSON already.
struct JsonRaw {
  std::string_view json;
};

// A string that is joined from texts which the caller knows to need no escaping. It is much faster to write.
template <size_t kCount>
struct JsonPlain {
  std::string_view parts[kCount];
};
template <class... Parts>
constexpr JsonPlain<sizeof...(Parts)> json_plain(const Parts&... parts) {
  return {{parts...}};
}

// A finite number, rounded to so many digits after the point, or to so many significant digits.
struct JsonFixed {
  double number;
  int digits;
};
struct JsonSignificant {
  double number;
  int digits;
};

namespace detail {
void append_json_string(Buffer& out, std::string_view text, JsonEscapes escapes);
void append_json_number(Buffer& out, double number);
void append_json_number(Buffer& out, JsonFixed fixed);
void append_json_number(Buffer& out, JsonSignificant significant);
}  // namespace detail

// The writer places the commas; the caller must close what it opens. Members' names must need no escaping.
// A value is a bool, an integer, a double, nullptr, a string of any bytes, or one of the Json types above.
//
// The methods are always inlined, so that a name which is a literal is copied as a constant.
template <bool kInsideString>
class BasicJsonWriter {
 public:
  explicit BasicJsonWriter(Buffer& out, JsonEscapes escapes = JsonEscapes::utf8) : out_(out), escapes_(escapes) {}

  // An element of an array, or the whole document.
  [[gnu::always_inline]] void value(const auto& content) { write_value(content); }
  [[gnu::always_inline]] void begin_object() { open("{"); }
  [[gnu::always_inline]] void begin_array() { open("["); }

  // A member of an object.
  [[gnu::always_inline]] void member(std::string_view name, const auto& content) {
    write_value(content, kQuote, name, kQuote, ":");
  }
  [[gnu::always_inline]] void begin_object(std::string_view name) { open(kQuote, name, kQuote, ":{"); }
  [[gnu::always_inline]] void begin_array(std::string_view name) { open(kQuote, name, kQuote, ":["); }

  [[gnu::always_inline]] void end_object() { close('}'); }
  [[gnu::always_inline]] void end_array() { close(']'); }

  // A member whose value is a string that holds a JSON document. `write` is called with a writer for that document,
  // whose strings must all be json_plain().
  [[gnu::always_inline]] void member_holding_json(std::string_view name, auto write) {
    open(kQuote, name, kQuote, ":", kQuote);
    BasicJsonWriter<true> inner(out_);
    write(inner);
    close('"');
  }

 private:
  static constexpr std::string_view kQuote = kInsideString ? "\\\"" : "\"";

  // Appends a comma if one is due, and then the parts, with one test for room.
  template <class... Parts>
  [[gnu::always_inline]] void put(const Parts&... parts) {
    char* at = out_.extend((1 + ... + detail::room_for(parts)));
    *at = ',';
    at += needs_comma_ ? 1 : 0;
    ((at = detail::put(at, parts)), ...);
    out_.end_at(at);
  }

  template <class... Parts>
  [[gnu::always_inline]] void open(const Parts&... parts) {
    put(parts...);
    needs_comma_ = false;
  }

  [[gnu::always_inline]] void close(char mark) {
    *out_.extend(1) = mark;
    needs_comma_ = true;
  }

  template <size_t kCount, size_t... kIndex, class... Prefix>
  [[gnu::always_inline]] void put_plain(const JsonPlain<kCount>& plain, std::index_sequence<kIndex...>,
                                        const Prefix&... prefix) {
    put(prefix..., kQuote, plain.parts[kIndex]..., kQuote);
  }

  template <class Value, class... Prefix>
  [[gnu::always_inline]] void write_value(const Value& content, const Prefix&... prefix) {
    if constexpr (std::same_as<Value, bool>) {
      put(prefix..., std::string_view(content ? "true" : "false"));
    } else if constexpr (std::integral<Value>) {
      put(prefix..., content);
    } else if constexpr (std::same_as<Value, std::nullptr_t>) {
      put(prefix..., "null");
    } else if constexpr (requires { content.parts; }) {
      put_plain(content, std::make_index_sequence<std::extent_v<decltype(Value::parts)>>(), prefix...);
    } else if constexpr (std::same_as<Value, JsonRaw>) {
      static_assert(!kInsideString);
      put(prefix..., content.json);
    } else if constexpr (std::convertible_to<Value, std::string_view>) {
      static_assert(!kInsideString);
      put(prefix...);
      detail::append_json_string(out_, content, escapes_);
    } else {
      put(prefix...);
      detail::append_json_number(out_, content);
    }
    needs_comma_ = true;
  }

  Buffer& out_;
  JsonEscapes escapes_;
  bool needs_comma_ = false;
};

using JsonWriter = BasicJsonWriter<false>;

// One object as a string, for code off the decision path. `write_members` is called with a JsonWriter.
std::string json_object(auto write_members, JsonEscapes escapes = JsonEscapes::utf8) {
  Buffer out;
  JsonWriter json(out, escapes);
  json.begin_object();
  write_members(json);
  json.end_object();
  return std::string(out.view());
}

// Any bytes as a JSON string.
std::string json_string(std::string_view text);

}  // namespace sluice
