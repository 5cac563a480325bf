#include "tables/limits/tenant_table.h"

#include <algorithm>
#include <utility>

#include "tables/limits/policy_table.h"

namespace sluice {
namespace {

// Most lookups are for a name that is absent, and those end only at an empty slot.
constexpr size_t kMostFullPercent = 60;
constexpr size_t kNewFullPercent = 40;
constexpr size_t kHashesPerName = 2;  // as it is spelt, and in lower case

}  // namespace

void TenantTable::set(const PolicyTable& policies, std::string_view name, const TenantSettings& settings) {
  const uint64_t word = (settings.plan.empty() ? 0 : policies.hash_plan(settings.plan)) |
                        (settings.blocked ? Tenant::kBlocked : 0) | (settings.exempt ? Tenant::kExempt : 0);
  if (word == 0 && empty()) return;
  reserve(1);
  Slots& slots = *arrays_.back();
  const auto word_for = [&](uint64_t flags) { return word != 0 ? word | flags : 0; };
  const uint64_t as_spelt = policies.hash_subscription(name, false);
  const uint64_t in_any_case = policies.hash_subscription(name, true);
  if (as_spelt == in_any_case) return store(slots, as_spelt, word_for(Tenant::kAsSpelt | Tenant::kInAnyCase));
  store(slots, as_spelt, word_for(Tenant::kAsSpelt));
  if ((word_of(slots, in_any_case) & Tenant::kAsSpelt) == 0) store(slots, in_any_case, word_for(Tenant::kInAnyCase));
}

void TenantTable::reserve(size_t set_count) {
  static const Slots kNoSlots;
  const Slots& old = arrays_.empty() ? kNoSlots : *arrays_.back();
  const size_t added_count = kHashesPerName * set_count;
  if ((hash_count_ + added_count) * 100 <= old.size() * kMostFullPercent) return;
  const size_t kept_count = std::count_if(old.begin(), old.end(), [](const Slot& slot) { return slot.word != 0; });
  Slots& slots = *arrays_.emplace_back(std::make_unique<Slots>((kept_count + added_count) * 100 / kNewFullPercent));
  hash_count_ = 0;
  for (const Slot& slot : old) store(slots, slot.hash, slot.word);
  in_use_.store(&slots, std::memory_order_release);
}

std::vector<uint64_t> TenantTable::as_words() const {
  std::vector<uint64_t> words;
  if (empty()) return words;
  for (const Slot& slot : *arrays_.back()) {
    if (slot.word != 0) words.insert(words.end(), {slot.hash, slot.word});
  }
  return words;
}

void TenantTable::add_words(std::span<const uint64_t> words) {
  if (words.empty()) return;
  reserve(words.size() / 2 / kHashesPerName + 1);
  for (; words.size() >= 2; words = words.subspan(2)) store(*arrays_.back(), words[0], words[1]);
}

void TenantTable::replace_with(TenantTable& other) {
  if (empty() && other.empty()) return;
  other.reserve(1);  // a reader that has found this table not to be empty counts on an array
  arrays_.push_back(std::move(other.arrays_.back()));
  hash_count_ = std::exchange(other.hash_count_, 0);
  other.arrays_.clear();
  other.in_use_ = nullptr;
  in_use_.store(arrays_.back().get(), std::memory_order_release);
}

void TenantTable::free_replaced_memory() {
  if (has_replaced_memory()) arrays_.erase(arrays_.begin(), arrays_.end() - 1);
}

// The word is written first, so that a reader who finds the hash finds its word too.
void TenantTable::store(Slots& slots, uint64_t hash, uint64_t word) {
  size_t at = home_of(slots, hash);
  while (slots[at].hash != 0 && slots[at].hash != stored(hash)) at = at + 1 == slots.size() ? 0 : at + 1;
  Slot& slot = slots[at];
  if (slot.hash == 0 && word == 0) return;
  hash_count_ += slot.hash == 0;
  slot.word.store(word, std::memory_order_release);
  slot.hash.store(stored(hash), std::memory_order_release);
}

}  // namespace sluice
