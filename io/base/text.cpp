#include "io/base/text.h"

#include <fmt/format.h>

#include <stdexcept>

#include "io/base/utf8.h"

namespace sluice {
namespace {

// In double quotes, with escapes. Only valid UTF-8 is given to fmt: Debian's libspdlog holds a copy of fmt's code that
// can take the place of libfmt's, and that copy aborts on a character which is cut short.
std::string quoted_and_escaped(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::string_view valid = utf8_prefix(text);
    if (valid.empty()) {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    } else {
      const std::string part = fmt::format("{:?}", valid);
      quoted.append(part, 1, part.size() - 2);
      text.remove_prefix(valid.size());
    }
  }
  quoted += '"';
  return quoted;
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string quoted = quoted_and_escaped(text);
  std::string shown;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    // fmt escapes double quotes. The surrounding quotes are dropped here, so that escape is undone.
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
  return quoted_and_escaped(text.substr(0, kShownBytes)) + (text.size() > kShownBytes ? "..." : "");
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

std::string printable_message(std::string_view message) {
  std::string text;
  for (size_t at = 0; (at = message.find_first_of("\\\"")) != std::string_view::npos; message.remove_prefix(at + 1)) {
    text += printable(message.substr(0, at)) + message[at];
  }
  return text + printable(message);
}

void require_plain_text(const std::string& name, std::string_view start) {
  const char* cause = nullptr;
  if (start.starts_with("\x1F\x8B")) {
    cause = "it is compressed; unpack it first, as with zcat";
  } else if (start.starts_with("\xFD"
                               "7zXZ") ||
             start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("BZh91AY")) {
    cause = "it is compressed with xz, zstd or bzip2; unpack it first";
  } else if (start.starts_with(std::string_view("\0\0\0\0", 4))) {
    cause = "it starts with NUL bytes, as a log can that was truncated while open; remove them, as with tr -d '\\0'";
  } else if (start.starts_with("PK\x03\x04")) {
    cause = "it is a workbook or an archive; save it as plain text, such as CSV";
  } else if (start.substr(0, 4).find('\0') != start.npos || start.starts_with("\xFF\xFE") ||
             start.starts_with("\xFE\xFF")) {
    cause = "it is UTF-16, or not text; save it as UTF-8";
  }
  if (cause != nullptr) throw std::runtime_error(printable(name) + ": " + cause);
}

std::string with_commas(uint64_t number) { return fmt::to_string(fmt::group_digits(number)); }

}  // namespace sluice
