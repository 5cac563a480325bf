#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace sluice::load {

inline constexpr uint64_t kMaxKeys = 1'000'000'000;
inline constexpr uint32_t kResourcesPerSubscription = 100;

enum class Distribution : uint8_t { uniform, zipf, hot, sequential };

// The resources that a run asks about. A key is a resource's number, from 0 to `count` - 1.
struct KeySpace {
  uint32_t count = 0;
  Distribution distribution = Distribution::uniform;
  std::string guid_tail = "-5f3a-4c1e-9b7d-2a6e8c40d1f9";  // what all the subscriptions' names end in

  [[nodiscard]] uint32_t subscription_of(uint32_t key) const {
    return distribution == Distribution::hot ? 0 : key / kResourcesPerSubscription;
  }
  [[nodiscard]] uint32_t subscription_count() const { return subscription_of(count - 1) + 1; }
  [[nodiscard]] std::string subscription_name(uint32_t subscription) const;
};

// The eight hexadecimal digits that a subscription's GUID starts with, as characters packed into an integer. Each
// subscription gets different digits.
inline uint64_t guid_head(uint32_t subscription) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const uint64_t mixed = static_cast<uint32_t>((subscription + 1) * 0x9e37'79b1U);
  const uint64_t nibbles = (mixed | mixed << 28) & 0x0f * kOnes;
  const uint64_t letters = (nibbles + 6 * kOnes) >> 4 & kOnes;
  return nibbles + '0' * kOnes + letters * ('a' - '9' - 1);
}

// The keys for one server, in the order that they are to be sent.
class KeySource {
 public:
  // `owned` marks that server's subscriptions, and is empty if it has them all.
  KeySource(const KeySpace& space, std::vector<bool> owned, uint64_t seed);

  void draw(std::span<uint32_t> keys);

 private:
  uint32_t next();

  KeySpace space_;
  std::vector<bool> owned_;
  uint64_t random_state_;
  uint32_t next_in_sequence_ = 0;
  double log2_of_ranks_;
};

}  // namespace sluice::load
