// Runs RapidJSON's reader in the one way that is safe on any bytes and does not allocate: in place, on a padded copy,
// to a limited depth. Its other modes allocate, and in version 1.1 do arithmetic on a null pointer, which is undefined.
#pragma once

#include <rapidjson/reader.h>

#include <algorithm>
#include <cassert>
#include <optional>
#include <span>
#include <string_view>

namespace sluice {

// RapidJSON reads all the bytes that a UTF-8 character announces before it checks any, so the copy ends in several
// NULs.
inline constexpr size_t kJsonPaddingBytes = 4;

// A handler that ignores the values, and stops at deeper nesting than this, because RapidJSON recurses for each level.
template <size_t kMaxDepth>
class JsonDepthLimit : public rapidjson::BaseReaderHandler<> {
 public:
  bool StartObject() { return enter(); }
  bool StartArray() { return enter(); }
  bool EndObject(size_t) { return leave(); }
  bool EndArray(size_t) { return leave(); }

 protected:
  bool enter() { return ++depth_ <= kMaxDepth; }
  bool leave() {
    --depth_;
    return true;
  }

 private:
  size_t depth_ = 0;
};

struct JsonProgress {
  size_t read_bytes;  // without a failure, it is fewer than all only if a NUL follows the value
  bool failed;        // the text is not JSON, or the handler stopped the reading
};

// Copies the text to `scratch` and reads it there. The handler gets numbers as text, and must limit the nesting, as a
// JsonDepthLimit does.
[[nodiscard]] JsonProgress read_json_in_place_until_error(std::string_view text, std::span<char> scratch,
                                                          auto& handler) {
  assert(scratch.size() >= text.size() + kJsonPaddingBytes);
  std::fill_n(std::copy(text.begin(), text.end(), scratch.begin()), kJsonPaddingBytes, '\0');
  rapidjson::InsituStringStream stream(scratch.data());
  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseValidateEncodingFlag | rapidjson::kParseNumbersAsStringsFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, handler);
  return {result.IsError() ? result.Offset() : stream.Tell(), result.IsError()};
}

// The same for a caller that does not ask where it failed. Returns how many bytes were read, or nothing.
[[nodiscard]] std::optional<size_t> read_json_in_place(std::string_view text, std::span<char> scratch, auto& handler) {
  const JsonProgress progress = read_json_in_place_until_error(text, scratch, handler);
  return progress.failed ? std::nullopt : std::optional(progress.read_bytes);
}

}  // namespace sluice
