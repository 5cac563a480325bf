// Private to this folder. A YAML file as a tree of bounded size. yaml-cpp's own tree is not used, because it has no
// bounds, may hold cycles, and does not say in which order a mapping's repeated keys came.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "io/config/rls/folder.h"

namespace sluice {

// What some values amount to, once each alias is replaced by what it stands for.
struct YamlSize {
  uint64_t value_count = 0;
  uint64_t text_bytes = 0;
};

// An alias is no value of its own: it points to the one that it names.
struct YamlValue {
  enum class Kind : uint8_t { null, scalar, list, mapping };

  Kind kind = Kind::null;
  uint32_t line = 0;
  std::string text = {};
  std::vector<const YamlValue*> items = {};  // a mapping's are its keys and values, in turn
};

struct YamlDocument {
  std::deque<YamlValue> values;     // the first is the root
  uint32_t next_document_line = 0;  // where the file goes on after its first document; 0 if it does not
};

// Reads the file's first document, and adds its size to `total`, which may not pass the limits in limits.h. Throws as
// fail_at_line() does.
YamlDocument parse_yaml(const RlsFile& file, YamlSize& total);

// Throws std::runtime_error with "PATH:LINE: cause".
[[noreturn]] void fail_at_line(const std::string& path, uint32_t line, std::string_view cause);

}  // namespace sluice
