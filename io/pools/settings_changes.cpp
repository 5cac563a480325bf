#include "io/pools/settings_changes.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "io/pools/json_document.h"

namespace sluice::pools {
namespace {

constexpr size_t kMaxListed = 8;

// The old and the new value of each setting, as JSON, by its path. One that is absent is empty.
using Settings = std::map<std::string, std::array<std::string, 2>>;

void collect(const nlohmann::json& object, const std::string& prefix, int levels, size_t side, Settings& settings) {
  for (const auto& [name, value] : object.get_ref<const nlohmann::json::object_t&>()) {
    if (value.is_null() || name == "provisioningState" || name == "warning") continue;
    if (!value.is_object() || levels == 1) {
      settings[prefix + name][side] = value.dump();
    } else {
      // Names are cut short, or a long one would be repeated for each of its members.
      const bool is_wrapper = name == "properties" || name.ends_with("Profile");
      collect(value, is_wrapper ? prefix : prefix + name.substr(0, 64) + '.', levels - 1, side, settings);
    }
  }
}

std::string changes_text(std::string_view old_document, std::string_view new_document, bool gives_values) {
  Settings settings;
  const int levels = gives_values ? 4 : 2;
  collect(*JsonDocument(old_document), "", levels, 0, settings);
  collect(*JsonDocument(new_document), "", levels, 1, settings);
  std::vector<std::string> changes;
  for (const auto& [name, values] : settings) {
    if (values[0] == values[1] || name == "id" || name == "name" || name == "type") continue;
    if (changes.size() == kMaxListed) {
      changes.emplace_back("and more");
      break;
    }
    const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
    changes.push_back(gives_values ? fmt::format("{} from {} to {}", name, shown(values[0]), shown(values[1])) : name);
  }
  return fmt::format("{}", fmt::join(changes, ", "));
}

}  // namespace

std::string pool_changes_text(std::string_view old_document, std::string_view new_document) {
  return changes_text(old_document, new_document, true);
}

std::string scale_set_changes_text(std::string_view old_document, std::string_view new_document) {
  const std::string names = changes_text(old_document, new_document, false);
  return names.empty() ? names : "the scale set's " + names;
}

}  // namespace sluice::pools
