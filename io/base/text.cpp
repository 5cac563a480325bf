#include "io/formats/text.h"

#include <fmt/format.h>

namespace sluice {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string shown;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    // With no quotes around the text, those in it need no escape.
    if (quoted[at] == '\\' && quoted[++at] != '"') shown += '\\';
    shown += quoted[at];
  }
  return shown;
}

std::string html_text(std::string_view text) {
  std::string html;
  for (const char byte : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(byte) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", int{byte}) : std::string(1, byte);
  }
  return html;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kShownBytes = 80;
  return fmt::format("{:?}{}", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

std::string_view trimmed(std::string_view text) {
  for (size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte;
  return lower;
}

std::string printable_message(std::string_view message) {
  std::string text;
  for (size_t at = 0; (at = message.find_first_of("\\\"")) != std::string_view::npos; message.remove_prefix(at + 1)) {
    text += printable(message.substr(0, at)) + message[at];
  }
  return text + printable(message);
}

std::string with_commas(uint64_t number) { return fmt::to_string(fmt::group_digits(number)); }

}  // namespace sluice
