#include "io/base/utf8.h"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

namespace sluice {

std::string_view utf8_prefix(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  for (unsigned code_point = 0; stream.Tell() < text.size();) {
    const size_t valid_bytes = stream.Tell();
    if (!rapidjson::UTF8<>::Decode(stream, &code_point)) return text.substr(0, valid_bytes);
  }
  return text;
}

bool is_utf8(std::string_view text) { return utf8_prefix(text).size() == text.size(); }

}  // namespace sluice
