#include "io/azure/emulator/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/azure/emulator/ids.h"
#include "io/base/text.h"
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

}  // namespace sluice::emulator
