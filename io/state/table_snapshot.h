#pragma once

#include <cstddef>
#include <span>

namespace sluice {

// Copies lines of a table file that the workers may be writing, without making them wait. No key in the copy has
// another's state. The lines are read at different times, so a whole file copied this way is as a power cut leaves it.
// Both spans are aligned to a line, and hold the same whole number of lines.
void snapshot_lines(std::span<const std::byte> from, std::span<std::byte> to);

}  // namespace sluice
