// Preloaded into h2load, which would otherwise send the same body in every request. h2load reads its file anew with
// pread() for each one. If what it read ends in "########", this puts the number of a key there.
//
// H2LOAD_KEYS says how many keys there are. Any that many requests in a row name each key once, in a scattered order
// that starts at random. It is for an h2load with one thread.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string_view>

namespace {

constexpr std::string_view kPlaceholder = "########";
constexpr uint64_t kStride = 2'654'435'761;  // a prime above any count of keys, so the walk misses none

uint64_t next_key() {
  static const char* const setting = std::getenv("H2LOAD_KEYS");
  static const uint64_t key_count = setting != nullptr ? std::strtoull(setting, nullptr, 10) : 0;
  static uint64_t key = std::random_device()();
  if (key_count > 0) key = (key + kStride) % key_count;
  return key;
}

}  // namespace

extern "C" ssize_t pread(int file, void* into, size_t room, off_t offset) {
  const ssize_t size = syscall(SYS_pread64, file, into, room, offset);
  char* const body = static_cast<char*>(into);
  if (size <= 0 || !std::string_view(body, size).ends_with(kPlaceholder)) return size;
  uint64_t key = next_key();
  for (size_t place = 1; place <= kPlaceholder.size(); ++place, key /= 10) body[size - place] = '0' + key % 10;
  return size;
}
