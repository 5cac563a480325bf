#include "io/config/rls/yaml_section.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/base/suggestion.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

using Kind = YamlValue::Kind;

constexpr std::string_view kTrueWords[] = {"true", "yes", "on", "y"};
constexpr std::string_view kFalseWords[] = {"false", "no", "off", "n"};

bool is_among(std::string_view word, std::span<const std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

void collect_fields(const YamlValue& mapping, const YamlSource& source, bool is_merged,
                    std::vector<YamlField>& fields) {
  for (size_t at = 0; at + 1 < mapping.items.size(); at += 2) {
    const YamlValue* const key = mapping.items[at];
    const YamlValue* const value = mapping.items[at + 1];
    if (key->text != "<<") {
      fields.push_back({key, value, is_merged});
      continue;
    }
    // In a list of mappings to merge, the first one wins.
    const auto others = value->kind == Kind::list ? std::span(value->items) : std::span(&value, 1);
    for (auto other = others.rbegin(); other != others.rend(); ++other) {
      if ((*other)->kind != Kind::mapping) {
        fail_at_line(source.path, key->line, "<< takes the alias of a mapping, as in <<: *name, or a list of those");
      }
      collect_fields(**other, source, true, fields);
    }
  }
}

// The base in which YAML 1.1 reads these digits. Their prefix is removed.
int take_base(std::string& digits) {
  if (digits.starts_with('+')) digits.erase(0, 1);
  for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!digits.starts_with(prefix)) continue;
    digits.erase(0, 2);
    return base;
  }
  return digits.starts_with('0') && digits.find_first_of("89") == std::string::npos ? 8 : 10;
}

}  // namespace

std::vector<YamlField> fields_of(const YamlValue& mapping, const YamlSource& source) {
  std::vector<YamlField> fields;
  collect_fields(mapping, source, false, fields);
  return fields;
}

YamlSection::YamlSection(const YamlValue& value, const YamlShape& shape, const YamlSource& source)
    : source_(&source), line_(value.line) {
  add_fields(value, shape);
}

void YamlSection::add_fields(const YamlValue& value, const YamlShape& shape) {
  if (value.kind != Kind::mapping) {
    fail_at_line(source_->path, value.line,
                 fmt::format(R"({} must be a mapping, as in "{}: ...", with a space after the colon; it takes {})",
                             shape.title, shape.keys.front(), fmt::join(shape.keys, ", ")));
  }
  std::vector<const YamlValue*> own_keys(shape.keys.size());  // the last of each that this mapping itself has
  for (const YamlField& field : fields_of(value, *source_)) {
    const auto known = std::ranges::find(shape.keys, field.key->text);
    if (known == shape.keys.end()) {
      reject_key(*field.key, shape);
      continue;
    }
    const YamlValue*& earlier = own_keys[known - shape.keys.begin()];
    if (earlier != nullptr) {
      source_->warnings.add(source_->place(earlier->line),
                            fmt::format("this {} is overridden by the one on line {}; {}", *known, field.key->line,
                                        field.is_merged ? "to let it win, put it after the <<"
                                                        : "remove one, or add the dash that starts a new item"));
    }
    earlier = field.is_merged ? nullptr : field.key;
    fields_.push_back(field);
  }
}

// envoyproxy/ratelimit has one list of keys for all its mappings, and ignores a key that is in the wrong one.
void YamlSection::reject_key(const YamlValue& key, const YamlShape& shape) const {
  for (const YamlShape& other : source_->shapes) {
    if (!is_among(key.text, other.keys)) continue;
    return source_->warnings.add(source_->place(key.line), fmt::format("{} has no effect in {}; it belongs in {}",
                                                                       key.text, shape.title, other.title));
  }
  if (key.kind == Kind::mapping) {
    fail_at_line(source_->path, key.line, "a key must be a word; if this is a template, render it first");
  }
  const std::string suggestion = suggestion_for(key.text, shape.keys);
  fail_at_line(
      source_->path, key.line,
      fmt::format(
          R"(unknown key "{:.80}"{})", key.text,
          !suggestion.empty() ? suggestion : fmt::format("; {} takes {}", shape.title, fmt::join(shape.keys, ", "))));
}

const YamlField* YamlSection::last_field(std::string_view key) const {
  const auto found =
      std::find_if(fields_.rbegin(), fields_.rend(), [&](const YamlField& field) { return field.key->text == key; });
  return found != fields_.rend() ? &*found : nullptr;
}

const YamlValue* YamlSection::find(std::string_view key) const {
  const YamlField* const field = last_field(key);
  return field != nullptr && field->value->kind != Kind::null ? field->value : nullptr;
}

std::string YamlSection::text(std::string_view key) const {
  const YamlValue* const value = find(key);
  if (value == nullptr) return {};
  if (value->kind == Kind::scalar) return value->text;
  fail(key,
       fmt::format("{} must be one text, not a list or a mapping; if it starts with [ or {{, put it in quotes", key));
}

bool YamlSection::flag(std::string_view key) const {
  const YamlValue* const value = find(key);
  if (value == nullptr) return false;
  const std::string word = lower_case(value->text);
  if (!is_among(word, kTrueWords) && !is_among(word, kFalseWords)) {
    fail(key, fmt::format("{} must be true or false", key));
  }
  return is_among(word, kTrueWords);
}

uint32_t YamlSection::whole_number(std::string_view key) const {
  const YamlValue* const value = find(key);
  if (value == nullptr) return 0;
  std::string digits = lower_case(value->text);
  std::erase(digits, '_');
  const int base = take_base(digits);
  uint32_t number = 0;
  if (!read_integer(digits, number, base)) {
    fail(key, fmt::format("{} must be a whole number from 0 to {}, in digits alone", key, UINT32_MAX));
  }
  if (base == 8 && digits.starts_with('0') && number >= 8) {
    warn(key, fmt::format("a leading 0 makes {} octal, so it is {}; remove the 0 if that is not meant", key, number));
  }
  return number;
}

std::span<const YamlValue* const> YamlSection::list(std::string_view key) const {
  const YamlValue* const value = find(key);
  if (value == nullptr) return {};
  if (value->kind != Kind::list) fail(key, fmt::format(R"({} must be a list; start each item with "- ")", key));
  return value->items;
}

std::optional<YamlSection> YamlSection::section(std::string_view key, const YamlShape& shape) const {
  std::optional<YamlSection> section;
  for (const YamlField& field : fields_) {
    if (field.key->text != key) continue;
    if (field.value->kind == Kind::null) {
      section.reset();
    } else if (section) {
      section->add_fields(*field.value, shape);
    } else {
      section.emplace(*field.value, shape, *source_).line_ = field.key->line;
    }
  }
  return section;
}

uint32_t YamlSection::line_of(std::string_view key) const {
  const YamlField* const field = last_field(key);
  return field != nullptr ? field->key->line : line_;
}

void YamlSection::fail(std::string_view key, std::string_view cause) const {
  fail_at_line(source_->path, line_of(key), cause);
}

void YamlSection::warn(std::string_view key, const std::string& text) const {
  source_->warnings.add(source_->place(line_of(key)), text);
}

}  // namespace sluice
