// The texts of the events that record a change of settings. Each is empty if nothing has changed.
#pragma once

#include <string>
#include <string_view>

namespace sluice::pools {

// "maxReadyCapacity from 3 to 5"
std::string pool_changes_text(std::string_view old_document, std::string_view new_document);
// Gives no values, since a scale set holds secrets.
std::string scale_set_changes_text(std::string_view old_document, std::string_view new_document);

}  // namespace sluice::pools
