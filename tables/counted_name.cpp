#include "tables/counted_name.h"

#include <array>

#include "sluice/check.h"
#include "tables/ascii_case.h"
#include "tables/name_digest.h"

namespace sluice {

std::string counted_name(std::string_view key, bool ignores_case) {
  if (key.size() <= kMaxNameBytes) return std::string(key);
  LongNameDigest digest;
  digest.add(ignores_case ? lower_case(key) : std::string(key));
  std::array<char, kMaxNameBytes> buffer;
  return std::string(digest.write_name(buffer));
}

}  // namespace sluice
