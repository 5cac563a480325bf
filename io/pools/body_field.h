#pragma once

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/refusal.h"
#include "io/pools/template_values.h"
#include "tables/ascii_case.h"

namespace sluice::pools {

// A member of a request's JSON body, which may be absent. Null counts as absent. A value of the wrong type or range
// throws a Refusal that gives its path.
class BodyField {
 public:
  // Deployment templates write numbers and booleans as strings too, and Azure takes them.
  enum class Typing : uint8_t { strict, as_template };

  explicit BodyField(const nlohmann::json& body, Typing typing = Typing::strict) : value_(&body), typing_(typing) {}

  BodyField operator[](const char* key) const {
    if (present() && !value_->is_object()) refuse("must be an object");
    const nlohmann::json* member = present() && value_->contains(key) ? &value_->at(key) : nullptr;
    return {member, path_.empty() ? key : path_ + '.' + key, typing_};
  }

  [[nodiscard]] bool present() const { return value_ != nullptr && !value_->is_null(); }
  [[noreturn]] void refuse(const std::string& fault) const { throw Refusal("InvalidParameter", path_ + ' ' + fault); }

  [[nodiscard]] BodyField required() const {
    if (!present()) refuse("is required");
    return *this;
  }

  [[nodiscard]] std::vector<BodyField> items() const {
    std::vector<BodyField> fields;
    if (!present()) return fields;
    if (!value_->is_array()) refuse("must be an array");
    for (const nlohmann::json& item : *value_)
      fields.push_back({&item, fmt::format("{}[{}]", path_, fields.size()), typing_});
    return fields;
  }

  [[nodiscard]] bool flag(bool otherwise = false) const {
    if (!present()) return otherwise;
    if (const std::optional<bool> written = boolean_in(template_text())) return *written;
    if (!value_->is_boolean()) refuse("must be true or false");
    return value_->get<bool>();
  }

  [[nodiscard]] std::optional<std::string> text() const {
    if (!present()) return std::nullopt;
    if (!value_->is_string()) refuse("must be a string");
    return value_->get<std::string>();
  }

  // Azure's deployment templates write a zone either as "1" or as 1.
  [[nodiscard]] std::optional<std::string> zone() const {
    return present() && value_->is_number_unsigned() ? value_->dump() : text();
  }

  [[nodiscard]] std::optional<uint64_t> count() const {
    if (!present()) return std::nullopt;
    const double number = value_->is_number() ? value_->get<double>() : number_in(template_text()).value_or(-1);
    if (number < 0 || number != std::floor(number)) refuse("must be a whole number, 0 or more");
    // The cap is above every limit, so a huge count is still refused.
    return static_cast<uint64_t>(std::min<double>(number, UINT32_MAX));
  }

  // The number in a string such as "25%".
  [[nodiscard]] std::optional<double> percentage() const {
    const std::string_view text = present() ? template_text() : "";
    return text.ends_with('%') ? number_in(text.substr(0, text.size() - 1)) : std::nullopt;
  }

  [[nodiscard]] bool is_number() const { return present() && (value_->is_number() || number_in(template_text())); }

  [[nodiscard]] double number(double otherwise) const {
    if (!present()) return otherwise;
    if (const std::optional<double> written = number_in(template_text())) return *written;
    if (!value_->is_number()) refuse("must be a number");
    return value_->get<double>();
  }

  [[nodiscard]] uint64_t seconds_as_ms(uint64_t most_seconds) const {
    if (!present()) return 0;
    const double seconds = value_->is_number() ? value_->get<double>() : -1;
    if (seconds < 0 || seconds > static_cast<double>(most_seconds)) {
      refuse(fmt::format("must be a number from 0 to {}", most_seconds));
    }
    return static_cast<uint64_t>(std::ceil(seconds * 1000));
  }

  // The index of this field's value in `names`, ignoring case. An absent field means the first name.
  [[nodiscard]] size_t choice(std::span<const std::string_view> names) const {
    if (!present()) return 0;
    for (size_t place = 0; place < names.size(); ++place) {
      if (equal_folded(*text(), names[place])) return place;
    }
    refuse(fmt::format("must be one of {}", fmt::join(names, ", ")));
  }

  [[nodiscard]] std::string json(size_t most_bytes) const {
    std::string dumped = present() ? value_->dump() : "";
    if (dumped.size() > most_bytes) refuse(fmt::format("is longer than {} bytes", most_bytes));
    return dumped;
  }

 private:
  BodyField(const nlohmann::json* value, std::string path, Typing typing)
      : value_(value), path_(std::move(path)), typing_(typing) {}

  // Empty unless the field is a string that may stand for another type.
  [[nodiscard]] std::string_view template_text() const {
    if (typing_ == Typing::strict || !value_->is_string()) return {};
    return value_->get_ref<const std::string&>();
  }

  const nlohmann::json* value_;
  std::string path_;
  Typing typing_;
};

}  // namespace sluice::pools
