#pragma once

#include <string>

namespace sluice {

// The text as one word of a command that is printed for a shell, in quotes if it needs them.
std::string shell_word(const std::string& text);

}  // namespace sluice
