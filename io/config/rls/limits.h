// The most that a folder of rate-limit rules may hold. tables/rls/configuration.h limits its domains and their depth.
#pragma once

#include <cstdint>

namespace sluice {

inline constexpr uint64_t kMaxRlsFiles = 1'024;
inline constexpr uint64_t kMaxRlsFolderMib = 32;
inline constexpr uint64_t kMaxRlsNodes = 250'000;  // descriptors, at any depth
// An alias counts as all that it stands for, here and in the size above.
inline constexpr uint64_t kMaxYamlValues = 4'000'000;
inline constexpr uint32_t kMaxYamlDepth = 200;

}  // namespace sluice
