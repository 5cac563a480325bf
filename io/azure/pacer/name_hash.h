#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace sluice::pacer {

// One hash of several names, under a seed that clients cannot know. The proxy keeps such hashes in place of the names,
// which a route may take from a credential.
uint64_t hash_names(std::initializer_list<std::string_view> names, bool ignores_case);

}  // namespace sluice::pacer
