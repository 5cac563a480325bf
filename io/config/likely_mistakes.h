// Private to this folder. Finds values that are valid, but that probably do not mean what their writer thinks. Each
// function returns a sentence that says what the value does and what was probably meant, or nothing if it looks right.
#pragma once

#include <string>
#include <string_view>

#include "tables/routes/route_pattern.h"

namespace sluice {

std::string mistake_in_period(std::string_view period);
std::string mistake_in_overridden_name(const std::string& subscription);
std::string mistake_in_path(std::string_view path);
std::string mistake_in_template(std::string_view text, const PathPattern& pattern);
std::string mistake_in_method(std::string_view upper_case_method);

}  // namespace sluice
