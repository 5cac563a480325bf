#include "io/azure/emulator/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/azure/emulator/ids.h"
#include "io/base/text.h"
#include "io/pools/template_values.h"
#include "tables/read_integer.h"

namespace sluice::emulator {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostTags = 50;
constexpr size_t kMostTagNameCharacters = 512;
constexpr size_t kMostTagValueCharacters = 256;

[[noreturn]] void refuse_type(std::string_view path, std::string_view wanted) {
  throw ArmError(400, "InvalidRequestContent", fmt::format("The request's '{}' must be {}.", path, wanted));
}

// Null if the value is absent, unless `makes_way`.
Json* walk(Json& root, std::string_view path, bool makes_way) {
  Json* value = &root;
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('.', start), path.size());
    const std::string name(path.substr(start, end - start));
    if (size_t index = 0; value->is_array() && read_integer(name, index) && index < value->size()) {
      value = &(*value)[index];
    } else if (!value->is_object() && !value->is_null()) {
      refuse_type(path.substr(0, start - 1), "an object");
    } else if (makes_way || value->contains(name)) {
      value = &(*value)[name];
    } else {
      return nullptr;
    }
  }
  return makes_way || !value->is_null() ? value : nullptr;
}

bool fits_an_integer(const Json& value) {
  return value.is_number() && value.get<double>() == std::floor(value.get<double>()) &&
         std::abs(value.get<double>()) < 0x1p63;
}

// `path` is the value's, with a dot at its end unless it is empty.
void require_types(const Json& value, std::string& path) {
  if (!value.is_structured()) return;
  const size_t length = path.size();
  for (const auto& item : value.items()) {
    const std::string& name = item.key();
    const Json& member = item.value();
    const pools::MemberType type = pools::type_of_member(name);
    if (member.is_null() || type == pools::MemberType::free_form) continue;
    path.resize(length);
    path += name;
    if (type == pools::MemberType::boolean && !member.is_boolean()) refuse_type(path, "true or false");
    if (type == pools::MemberType::number) {
      if (!member.is_number()) refuse_type(path, "a number");
      if (name != "maxPrice" && name != "threshold" && !fits_an_integer(member)) refuse_type(path, "a whole number");
    }
    require_types(member, path += '.');
  }
}

// The path below `given`, with a dot before each name.
std::optional<std::string> first_difference(const Json& given, const Json& other) {
  static const Json kAbsent;
  static const std::optional<std::string> kHere = "";
  if (given.is_null()) return std::nullopt;
  if (given.is_string() && other.is_string()) {
    return equal_folded(given.get<std::string>(), other.get<std::string>()) ? std::nullopt : kHere;
  }
  if (!given.is_structured()) return given == other ? std::nullopt : kHere;
  if (!other.is_null() && other.type() != given.type()) return kHere;
  if (given.is_array() && given.size() != other.size()) return kHere;
  size_t at = 0;
  for (const auto& item : given.items()) {
    const Json& counterpart = given.is_array() ? other[at++] : other.contains(item.key()) ? other[item.key()] : kAbsent;
    if (const auto below = first_difference(item.value(), counterpart)) return '.' + item.key() + *below;
  }
  return std::nullopt;
}

}  // namespace

bool Document::has(std::string_view path) const { return walk(*root_, path, false) != nullptr; }

std::string Document::text(std::string_view path) const {
  const Json* value = walk(*root_, path, false);
  if (value != nullptr && !value->is_string()) refuse_type(path, "a string");
  return value != nullptr ? value->get<std::string>() : "";
}

bool Document::flag(std::string_view path) const {
  const Json* value = walk(*root_, path, false);
  if (value == nullptr || value->is_boolean()) return value != nullptr && value->get<bool>();
  // Templates write booleans as strings, and Azure takes them.
  const std::string word = value->is_string() ? lower_case(value->get<std::string>()) : "";
  if (word != "true" && word != "false") refuse_type(path, "true or false");
  return word == "true";
}

size_t Document::array_size(std::string_view path) const {
  const Json* value = walk(*root_, path, false);
  if (value != nullptr && !value->is_array()) refuse_type(path, "an array");
  return value != nullptr ? value->size() : 0;
}

std::vector<std::string> Document::elements(std::string_view path) const {
  std::vector<std::string> jsons(array_size(path));
  for (size_t at = 0; at < jsons.size(); ++at) jsons[at] = json(fmt::format("{}.{}", path, at));
  return jsons;
}

std::string Document::required_text(std::string_view path) const {
  std::string value = text(path);
  if (!value.empty()) return value;
  throw ArmError(400, "InvalidParameter", fmt::format("Required parameter '{}' is missing (null).", path));
}

std::string Document::json(std::string_view path) const {
  const Json* value = walk(*root_, path, false);
  return value != nullptr ? value->dump(-1, ' ', false, Json::error_handler_t::replace) : "";
}

void Document::set(std::string_view path, std::string_view text) { *walk(*root_, path, true) = text; }

void Document::set_if_absent(std::string_view path, std::string_view text) {
  if (!has(path)) set(path, text);
}

void Document::set_json(std::string_view path, std::string_view valid_json) {
  *walk(*root_, path, true) = Json::parse(valid_json);
}

void Document::set_elements(std::string_view path, const std::vector<std::string>& valid_jsons) {
  set_json(path, fmt::format("[{}]", fmt::join(valid_jsons, ",")));
}

void Document::erase(std::string_view path) {
  if (!has(path)) return;
  const size_t dot = path.rfind('.');
  walk(*root_, path.substr(0, dot == path.npos ? 0 : dot), false)->erase(std::string(path.substr(dot + 1)));
}

void Document::patch(Document changes) {
  if (changes.has("tags")) erase("tags");
  pools::merge_patch(*root_, *changes.root_);
}

void Document::normalise_tags() {
  Json* tags = walk(*root_, "tags", false);
  if (tags == nullptr) return;
  if (!tags->is_object()) refuse_type("tags", "an object");
  if (tags->size() > kMostTags) {
    throw ArmError(400, "InvalidTag", fmt::format("There are {} tags, and the most is {}.", tags->size(), kMostTags));
  }
  for (auto& [name, value] : tags->get_ref<Json::object_t&>()) {
    if (value.is_structured()) refuse_type("tags", "an object of strings");
    if (!value.is_string()) value = value.is_null() ? "" : value.dump();
    if (count_characters(name) > kMostTagNameCharacters ||
        count_characters(value.get<std::string>()) > kMostTagValueCharacters) {
      throw ArmError(400, "InvalidTag",
                     fmt::format("The tag {} is too long. A name has at most {} characters, and a value {}.",
                                 in_quotes(name), kMostTagNameCharacters, kMostTagValueCharacters));
    }
  }
}

void Document::normalise_types() {
  pools::restore_types(*root_);
  std::string path;
  require_types(*root_, path);
}

std::string Document::first_difference_from(const Document& other) const {
  return first_difference(*root_, *other.root_).value_or(".").substr(1);
}

}  // namespace sluice::emulator
