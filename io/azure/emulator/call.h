#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/azure/https/message.h"

namespace sluice::emulator {

// A request that fits a route and has paid its buckets. If its path leads into a resource group, that group exists.
struct Call {
  const https::Request& request;
  // What stood at the pattern's `*`s, decoded: short UTF-8 with no slash or control character. The first is the
  // subscription. A group that exists has the spelling that it was created with.
  std::vector<std::string> names = {};
  // The pattern with those names in it, which is how Azure spells an id. An action's or a list's last word is in it.
  std::string id = {};
  // Of the buckets that were paid; see Home. A handler that creates the top-level resource gives it this one.
  uint64_t serial = 0;

  [[nodiscard]] std::string_view raw_query() const;
  // A parameter's decoded value, or empty. Names ignore case.
  [[nodiscard]] std::string query(std::string_view name) const;
  // Whether `$expand` lists that word.
  [[nodiscard]] bool expands(std::string_view word) const;
  // A link to a path of this endpoint, which is not yet percent-encoded, with the call's api-version.
  [[nodiscard]] std::string link_to(std::string_view path) const;
};

}  // namespace sluice::emulator
