#pragma once

#include <span>
#include <string_view>

#include "tables/routes/route_request.h"
#include "tools/input/file_times.h"

namespace sluice {

// The views are valid until the next request is read. Those after `url` are empty unless the log has them.
struct LoggedRequest {
  FileTime time;
  std::string_view time_text = {};  // as the log spells it
  std::string_view file_name = {};
  size_t line = 0;
  std::string_view method = {};  // empty if a server logged a connection that sent no HTTP request
  std::string_view url = {};
  std::string_view region = {};
  std::string_view client = {};     // the address that the server saw the request come from
  std::string_view caller = {};     // the tool or the person, by the best name that the log has
  std::string_view principal = {};  // whom Azure Resource Manager charges; several callers may share one
  // A table has no other way to give a header, so each of its columns is here. A header that is missing may be empty.
  std::span<const Header> headers = {};
  bool has_all_headers = false;
};

}  // namespace sluice
