#pragma once

#include <filesystem>
#include <string_view>

namespace sluice {

// Both return once the change is on the disk, and throw std::system_error.

// Creates or replaces a small file that is private to its owner. A crash leaves the old contents or the new.
void replace_file(const std::filesystem::path& path, std::string_view bytes);
void flush_folder(const std::filesystem::path& path);

}  // namespace sluice
