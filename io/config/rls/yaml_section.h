// Private to this folder.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/config/rls/warnings.h"
#include "io/config/rls/yaml_document.h"

namespace sluice {

// A kind of mapping, and the keys that it takes.
struct YamlShape {
  std::string_view title;  // "a descriptor"
  std::span<const std::string_view> keys;
};

// What all the sections of one file share.
struct YamlSource {
  const std::string& path;
  std::span<const YamlShape> shapes;  // all that the file may have
  RlsWarnings& warnings;

  [[nodiscard]] std::string place(uint32_t line) const { return path + ':' + std::to_string(line); }
};

struct YamlField {
  const YamlValue* key;
  const YamlValue* value;
  bool is_merged;  // it came through `<<`
};

// A mapping's fields, with each `<<` replaced by those that it brings. Of two with the same key, the later one holds.
std::vector<YamlField> fields_of(const YamlValue& mapping, const YamlSource& source);

// One mapping, read the way Go's yaml.v2 fills in a struct, because the files were written for that. A null value is
// the same as none. A getter fails if the value has the wrong type, and to fail is to throw as fail_at_line() does.
class YamlSection {
 public:
  // Fails unless `value` is a mapping. A key of another shape gets a warning, and a key of no shape fails.
  YamlSection(const YamlValue& value, const YamlShape& shape, const YamlSource& source);

  [[nodiscard]] const YamlValue* find(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] uint32_t whole_number(std::string_view key) const;
  [[nodiscard]] std::span<const YamlValue* const> list(std::string_view key) const;
  // If the key is there twice, as after `<<`, the later mapping adds to the earlier one.
  [[nodiscard]] std::optional<YamlSection> section(std::string_view key, const YamlShape& shape) const;

  // The key's line or, if it is absent, the section's.
  [[nodiscard]] uint32_t line_of(std::string_view key) const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;
  void warn(std::string_view key, const std::string& text) const;

 private:
  void add_fields(const YamlValue& value, const YamlShape& shape);
  void reject_key(const YamlValue& key, const YamlShape& shape) const;
  [[nodiscard]] const YamlField* last_field(std::string_view key) const;

  const YamlSource* source_;
  uint32_t line_;
  std::vector<YamlField> fields_;
};

}  // namespace sluice
