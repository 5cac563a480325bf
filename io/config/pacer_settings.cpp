#include "io/config/pacer_settings.h"

#include <algorithm>

#include "io/base/text.h"
#include "io/config/toml_section.h"
#include "tables/routes/route_pattern.h"

namespace sluice {
namespace {

CallerSettings read_caller(const TomlSection& section) {
  section.require({"name"});
  const std::string name(trimmed(*section.text("name")));
  if (name.empty())
    section.fail("name", "a caller's name is empty; `sluice stats` shows the names that the proxy sees");
  if (name.find('*') < name.size() - 1) section.fail("name", "a * can only end a caller's name, as in \"terraform*\"");
  return {name, static_cast<uint8_t>(section.whole_number("priority", 0, 100).value_or(0)),
          static_cast<uint8_t>(section.whole_number("reserve", 0, 100).value_or(0))};
}

}  // namespace

PacerSettings read_pacer_settings(const TomlSection& file) {
  PacerSettings settings;
  if (const std::optional<TomlSection> proxy = file.section("proxy", {"caller_header"})) {
    settings.caller_header = proxy->text("caller_header").value_or(settings.caller_header);
    const std::string header = lower_case(settings.caller_header);
    if (header.empty() || header.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != header.npos) {
      proxy->fail("caller_header", "caller_header must be a header's name, such as \"X-Team\"");
    }
    if (is_credential_name(header)) {
      proxy->fail("caller_header", "caller_header names a credential, and callers' names are shown and logged");
    }
  }
  for (const TomlSection& section : file.sections("caller", {"name", "priority", "reserve"})) {
    CallerSettings caller = read_caller(section);
    const auto is_same = [&](const CallerSettings& other) { return equal_folded(other.name, caller.name); };
    if (std::any_of(settings.callers.begin(), settings.callers.end(), is_same)) {
      section.fail("name", "an earlier [[caller]] has this name");
    }
    settings.callers.push_back(std::move(caller));
  }
  return settings;
}

}  // namespace sluice
