#include "io/azure/pacer/name_hash.h"

#include "tables/hash.h"
#include "tables/random_seed.h"

namespace sluice::pacer {

uint64_t hash_names(std::initializer_list<std::string_view> names, bool ignores_case) {
  static const uint64_t kSeed = random_seed();
  uint64_t hash = kSeed;
  for (const std::string_view name : names) {
    hash = ignores_case ? hash_bytes(lower_case(name), hash) : hash_bytes(name, hash);
  }
  return hash;
}

}  // namespace sluice::pacer
