#include "tools/report/shell_word.h"

#include "io/base/text.h"
#include "tables/ascii_case.h"

namespace sluice {

std::string shell_word(const std::string& text) {
  if (lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/._-:=@") == text.npos) return text;
  std::string word = "'";
  for (const char byte : printable_message(text)) word += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return word + "'";
}

}  // namespace sluice
