#include "io/base/json_writer.h"

#include <fmt/format.h>

#include <optional>

namespace sluice {
namespace {

constexpr size_t kEscapeBytes = 6;  // of \uXXXX
constexpr char32_t kReplacement = 0xFFFD;

char* put_escape(char* at, uint32_t unit) {
  at = detail::put(at, "\\u");
  for (int shift = 12; shift >= 0; shift -= 4) *at++ = "0123456789abcdef"[unit >> shift & 15];
  return at;
}

// A character beyond 16 bits is written as a UTF-16 surrogate pair.
char* put_escaped_character(char* at, char32_t code) {
  if (code <= 0xFFFF) return put_escape(at, code);
  return put_escape(put_escape(at, 0xD800 + ((code - 0x10000) >> 10)), 0xDC00 + (code & 0x3FF));
}

struct Utf8Character {
  std::optional<char32_t> code;  // absent if the bytes are not UTF-8
  size_t size;                   // if they are not, the longest prefix that could have begun a character, or 1
};

Utf8Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return {{}, 1};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range is narrower where that rules out overlong forms, surrogates and codes past U+10FFFF.
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7F >> size);
  for (size_t index = 1; index < size; ++index, lowest = 0x80, highest = 0xBF) {
    const auto byte = static_cast<uint8_t>(index < text.size() ? text[index] : 0);
    if (byte < lowest || byte > highest) return {{}, index};
    code = code << 6 | (byte & 0x3F);
  }
  return {code, size};
}

// Writes the character at the front of `text`, which is not printable ASCII, and removes it from `text`.
char* put_unprintable(char* at, std::string_view& text, JsonEscapes escapes) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const Utf8Character character = escapes == JsonEscapes::bytewise ? Utf8Character{lead, 1} : first_character(text);
  const std::string_view bytes = text.substr(0, character.size);
  text.remove_prefix(character.size);
  const size_t short_form = std::string_view("\b\f\n\r\t").find(bytes[0]);
  if (escapes != JsonEscapes::bytewise && short_form != std::string_view::npos) {
    *at++ = '\\';
    *at++ = "bfnrt"[short_form];
    return at;
  }
  if (escapes == JsonEscapes::utf8 && lead >= ' ') return detail::put(at, character.code ? bytes : "\uFFFD");
  return put_escaped_character(at, character.code.value_or(kReplacement));
}

template <class... Arguments>
void append_formatted(Buffer& out, fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  fmt::memory_buffer text;  // its 500 bytes on the stack hold any double
  fmt::format_to(fmt::appender(text), format, arguments...);
  out.append({text.data(), text.size()});
}

}  // namespace

void detail::append_json_string(Buffer& out, std::string_view text, JsonEscapes escapes) {
  char* at = out.extend(text.size() * kEscapeBytes + 2);
  *at++ = '"';
  while (!text.empty()) {
    const char byte = text.front();
    if (byte < ' ' || byte > '~') {
      at = put_unprintable(at, text, escapes);
      continue;
    }
    if (byte == '"' || byte == '\\') *at++ = '\\';
    *at++ = byte;
    text.remove_prefix(1);
  }
  *at++ = '"';
  out.end_at(at);
}

void detail::append_json_number(Buffer& out, double number) { append_formatted(out, "{}", number); }

void detail::append_json_number(Buffer& out, JsonFixed fixed) {
  append_formatted(out, "{:.{}f}", fixed.number, fixed.digits);
}

void detail::append_json_number(Buffer& out, JsonSignificant significant) {
  append_formatted(out, "{:.{}g}", significant.number, significant.digits);
}

std::string json_string(std::string_view text) {
  Buffer out;
  JsonWriter(out).value(text);
  return std::string(out.view());
}

}  // namespace sluice
