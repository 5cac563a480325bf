#include "io/pools/secrets.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/pools/refusal.h"
#include "io/base/text.h"
#include "io/pools/json_document.h"
#include "tables/ascii_case.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kSecretEndings[] = {"password",        "passphrase", "secret",     "token",
                                               "apikey",          "accesskey",  "accountkey", "privatekey",
                                               "secretkey",       "customdata", "userdata",   "protectedsettings",
                                               "connectionstring"};

// `parent` is the name of the object that has this member, or of the array that the object is in.
bool is_secret(std::string_view parent, std::string_view name, const Json& value) {
  if (value.is_null() || value.is_boolean() || parent == "tags") return false;
  // The answers for Windows Setup, which include the password for logging on.
  if (equal_folded(parent, "additionalUnattendContent") && equal_folded(name, "content")) return true;
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return letter == '_' || letter == '-'; });
  return std::any_of(std::begin(kSecretEndings), std::end(kSecretEndings),
                     [&](std::string_view ending) { return plain.ends_with(ending); });
}

void remove_within(std::string_view parent, Json& value) {
  if (value.is_array()) {
    for (Json& element : value) remove_within(parent, element);
  } else if (value.is_object()) {
    for (auto member = value.begin(); member != value.end();) {
      if (is_secret(parent, member.key(), *member)) {
        take_apart(*member);
        member = value.erase(member);
      } else {
        remove_within(member.key(), *member);
        ++member;
      }
    }
  }
}

// What tells an array's element from the others, such as an extension's name. Empty if nothing does.
std::string name_of(const Json& element) {
  for (const char* key : {"name", "settingName"}) {
    const auto name = element.find(key);
    if (name != element.end() && name->is_string()) return name->get<std::string>();
  }
  return "";
}

// Writes out a value without its secrets and nulls, and returns whether it has any secret.
bool append_public_part(std::string_view parent, const Json& value, std::string& text) {
  if (!value.is_structured()) {
    text += value.dump(-1, ' ', false, Json::error_handler_t::replace);
    return false;
  }
  bool has_secret = false;
  text += value.is_array() ? '[' : '{';
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (value.is_array()) {
      has_secret |= append_public_part(parent, *part, text);
    } else if (is_secret(parent, part.key(), *part)) {
      has_secret = true;
      continue;
    } else if (part->is_null()) {
      continue;
    } else {
      text += std::to_string(part.key().size()) + ':' + part.key();
      has_secret |= append_public_part(part.key(), *part, text);
    }
    text += ',';
  }
  text += ']';
  return has_secret;
}

// The elements of two arrays that look like the same one.
struct Lookalikes {
  std::vector<Json*> given;
  std::vector<Json*> stored;
  bool given_lacks_secrets = false;
  bool stored_has_secrets = false;
};

// An element is known by its name, if no other has that name, and otherwise by all of it but its secrets. Its place
// tells nothing, since elements can be removed or reordered.
std::vector<std::pair<Json*, Json*>> pair_elements(std::string_view parent, Json& given, Json& stored) {
  std::map<std::string, std::pair<size_t, size_t>> name_counts;
  for (const Json& element : given) ++name_counts[name_of(element)].first;
  for (const Json& element : stored) ++name_counts[name_of(element)].second;
  std::map<std::pair<bool, std::string>, Lookalikes> groups;  // by whether they are named, and the name or the text
  for (Json* const array : {&given, &stored}) {
    for (Json& element : *array) {
      if (!element.is_structured()) continue;
      std::string text;
      const bool has_secret = append_public_part(parent, element, text);
      const std::string name = name_of(element);
      const bool is_named = !name.empty() && std::max(name_counts[name].first, name_counts[name].second) == 1;
      Lookalikes& group = groups[{is_named, is_named ? name : text}];
      (array == &given ? group.given : group.stored).push_back(&element);
      group.given_lacks_secrets |= array == &given && !has_secret;
      group.stored_has_secrets |= array == &stored && has_secret;
    }
  }
  std::vector<std::pair<Json*, Json*>> pairs;
  bool may_want_secret = false;
  bool has_loose_secret = false;
  for (const auto& [key, group] : groups) {
    if (group.given.size() == group.stored.size()) {
      for (size_t at = 0; at < group.given.size(); ++at) pairs.emplace_back(group.given[at], group.stored[at]);
    } else if (!key.first) {
      may_want_secret |= group.given_lacks_secrets;
      has_loose_secret |= group.stored_has_secrets;
    }
  }
  if (!may_want_secret || !has_loose_secret) return pairs;
  throw Refusal("SecretsAmbiguous", "an element of " + in_quotes(parent) +
                                        " has changed, and has no name that tells whose secrets it should keep; give "
                                        "its secrets again, or remove the old element first");
}

// `replaces` says that `given` takes the place of `stored`, and is not merged into it.
void keep_within(std::string_view parent, Json& given, Json& stored, bool replaces) {
  if (given.is_array() && stored.is_array()) {
    for (const auto& [element, partner] : pair_elements(parent, given, stored)) {
      keep_within(parent, *element, *partner, true);
    }
  } else if (given.is_object() && stored.is_object()) {
    for (auto& [name, value] : stored.get_ref<Json::object_t&>()) {
      const auto counterpart = given.find(name);
      if (!is_secret(parent, name, value)) {
        if (counterpart != given.end()) keep_within(name, *counterpart, value, replaces);
      } else if (replaces && (counterpart == given.end() || counterpart->is_null())) {
        given[name].swap(value);
      }
    }
  }
}

}  // namespace

void remove_secrets(Json& document) { remove_within("", document); }
void keep_secrets(Json& given, Json& stored) { keep_within("", given, stored, true); }
void keep_secrets_in_arrays(Json& patch, Json& stored) { keep_within("", patch, stored, false); }

}  // namespace sluice::pools
