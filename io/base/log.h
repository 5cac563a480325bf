// The server's log, on standard error. Any thread may write; users' text in a message is escaped.
#pragma once

#include <string_view>

namespace sluice {

void log_info(std::string_view message);
void log_warning(std::string_view message);

}  // namespace sluice
