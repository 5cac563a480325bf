#include "io/state/live_origin.h"

#include <fmt/format.h>

#include "io/state/file_store.h"
#include "tables/random_seed.h"

namespace sluice {

LiveOrigin::LiveOrigin(const StateFolder& live) : file_(live.open(kFileName)) {
  if (!file_ && (live.has(kTableFileName) || live.has(kHistoryFileName))) {
    throw std::runtime_error(fmt::format(
        "--live-state {} holds the buckets of a --state folder; give it a folder of its own", live.shown_path()));
  }
  if (file_ && file_->bytes().size() == sizeof(Record)) return;
  file_ = live.replace(kFileName, sizeof(Record), [](std::span<std::byte>) {});
}

bool LiveOrigin::is_copied_to(const StateFolder& state, const Stamp& stamp) const {
  return is_tied() && stamp.boot_id == mark() && stamp.sequence >= sequence() && record().state == state.identity();
}

void LiveOrigin::tie_to(const StateFolder& state) {
  record() = {.mark = random_seed() | 1, .sequence = 0, .state = state.identity()};
}

}  // namespace sluice
