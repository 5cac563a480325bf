#include "tools/load/keys.h"

#include <cmath>
#include <utility>

namespace sluice::load {
namespace {

// A prime above kMaxKeys, so multiplying by it permutes the keys: the popular ones fall in different subscriptions.
constexpr uint64_t kScatter = 2'654'435'761;

uint32_t split_mix(uint64_t& state) {
  uint64_t bits = state += 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  return (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb >> 32;
}

}  // namespace

std::string KeySpace::subscription_name(uint32_t subscription) const {
  const uint64_t head = guid_head(subscription);
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + guid_tail;
}

KeySource::KeySource(const KeySpace& space, std::vector<bool> owned, uint64_t seed)
    : space_(space), owned_(std::move(owned)), random_state_(seed), log2_of_ranks_(std::log2(space.count + 1.0)) {}

inline uint32_t KeySource::next() {
  if (space_.distribution == Distribution::sequential) {
    return std::exchange(next_in_sequence_, (next_in_sequence_ + 1) % space_.count);
  }
  const uint64_t fraction = split_mix(random_state_);  // a random fraction, in units of 2^-32
  if (space_.distribution != Distribution::zipf) return fraction * space_.count >> 32;
  // Rank r is drawn with a probability proportional to log(1 + 1/r), which is the continuous form of Zipf's 1/r.
  const auto rank = static_cast<uint64_t>(std::exp2(static_cast<double>(fraction) * 0x1p-32 * log2_of_ranks_));
  return rank * kScatter % space_.count;
}

void KeySource::draw(std::span<uint32_t> keys) {
  for (uint32_t& key : keys) {
    do {
      key = next();
    } while (!owned_.empty() && !owned_[space_.subscription_of(key)]);
  }
}

}  // namespace sluice::load
