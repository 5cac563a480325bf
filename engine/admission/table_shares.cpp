#include "engine/admission/table_shares.h"

#include <algorithm>

#include "tables/limits/policy_rules.h"

namespace sluice {
namespace {

constexpr uint64_t kUsablePercent = 94;
constexpr uint64_t kThrottleId = 1;

// Subscriptions do not spread quite evenly, so a shard can get more than its part of a total that was promised. The
// standard deviation of that is the square root of its part. Any policy may borrow four times as much.
uint64_t room_for_uneven_spread(uint64_t promised_count) {
  uint64_t root = 0;
  while (root * root < promised_count) ++root;
  return 4 * root;
}

void subtract_one(uint64_t& count) { count -= std::min<uint64_t>(count, 1); }

}  // namespace

TableShares::TableShares(BucketTable table, const PolicyTable& policies)
    : header_(&table.header()),
      usable_count_(header_->line_count * kSlotsPerLine * kUsablePercent / 100),
      least_share_(room_for_uneven_spread(header_->promised_count)),
      accounts_{{.id = kThrottleId, .other_level = kThrottleAccount}, {.other_level = kUnknownAccount}} {
  accounts_.reserve(kFirstLevelAccount + 2 * kMaxPolicies);
  spare_accounts_.reserve(accounts_.capacity());
  for (uint32_t account = kFirstTagAccount; account < kFirstLevelAccount; ++account) {
    accounts_.push_back({.id = account, .other_level = account});
  }
  adopt(policies);
  if (header_->live_count == 0) return;
  for (Line& line : table.lines()) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      if (line.keys[index] != 0) ++accounts_[account_of({&line, index})].live_count;
    }
  }
  // Only the top borrower is saved, so it is taken to have borrowed it all. A restart thus gives a flood no new share.
  accounts_[top_borrower_].borrowed_count =
      header_->live_count - std::min(header_->live_count, header_->promised_count);
}

// Both lists of levels are sorted by their hashes.
void TableShares::adopt(const PolicyTable& policies) {
  history_ = &policies.history();
  auto old = accounts_.begin() + kFirstLevelAccount;
  spare_accounts_.assign(accounts_.begin(), old);
  for (const uint64_t level_hash : history_->accounts()) {
    old = std::find_if(old, accounts_.end(), [&](const Account& account) { return account.id >= level_hash; });
    spare_accounts_.push_back(old != accounts_.end() && old->id == level_hash ? *old : Account{level_hash});
    spare_accounts_.back().other_level = spare_accounts_.size() - 1;
  }
  accounts_.swap(spare_accounts_);

  for (const PolicyEntry& policy : policies.policies()) {
    if (policy.common.resource == nullptr || policy.common.subscription == nullptr) continue;
    accounts_[account_of(*policy.common.resource)].other_level = account_of(*policy.common.subscription);
    accounts_[account_of(*policy.common.subscription)].other_level = account_of(*policy.common.resource);
  }
  top_borrower_ = kUnknownAccount;
  for (uint32_t account = 0; account < accounts_.size(); ++account) {
    if (accounts_[account].id == header_->top_borrower) top_borrower_ = account;
  }
}

uint32_t TableShares::account_of(Slot slot) const {
  if (!is_bucket_key(slot.key())) {
    return is_counting_state(slot.state()) ? account_of_tag(tag_of(slot.state())) : kThrottleAccount;
  }
  const LimitVersion* const version = history_->version_of(code_of(slot.state()));
  return version != nullptr ? account_of(*version) : kUnknownAccount;
}

void TableShares::count_added(uint32_t account) {
  ++accounts_[account].live_count;
  if (header_->live_count <= header_->promised_count) {
    accounts_[account].overdraft_count = 0;
    return;
  }
  ++accounts_[account].borrowed_count;
  if (top_borrower_ != kUnknownAccount && borrowed_by_policy(account) <= borrowed_by_policy(top_borrower_)) return;
  top_borrower_ = account;
  header_->top_borrower = accounts_[account].id;
}

void TableShares::count_removed(uint32_t account) {
  subtract_one(accounts_[account].live_count);
  subtract_one(accounts_[account].borrowed_count);
}

void TableShares::count_moved(uint32_t from, uint32_t to) {
  count_removed(from);
  ++accounts_[to].live_count;
}

void TableShares::clear() {
  for (Account& account : accounts_) account.live_count = 0;
  end_pass();
}

void TableShares::end_pass() {
  if (header_->live_count > header_->promised_count || top_borrower_ == kUnknownAccount) return;
  for (Account& account : accounts_) account.borrowed_count = account.overdraft_count = 0;
  top_borrower_ = kUnknownAccount;
  header_->top_borrower = 0;
}

bool TableShares::may_borrow(uint32_t account) const {
  const uint64_t free_count = usable_count_ - std::min(usable_count_, header_->live_count);
  return borrowed_by_policy(account) < std::max(free_count, least_share_);
}

bool TableShares::take_overdraft(uint32_t account) {
  if (accounts_[account].overdraft_count > borrowed_by_policy(account) / 8) return false;
  ++accounts_[account].overdraft_count;
  return true;
}

uint64_t TableShares::borrowed_by_policy(uint32_t account) const {
  const uint32_t other = accounts_[account].other_level;
  return accounts_[account].borrowed_count + (other != account ? accounts_[other].borrowed_count : 0);
}

uint64_t TableShares::live_count(const PolicyEntry& policy) const {
  if (policy.kind != PolicyKind::bucket) return accounts_[account_of_tag(policy.tag)].live_count;
  uint64_t count = 0;
  for (const Timeline* const limit : {policy.common.resource, policy.common.subscription}) {
    if (limit != nullptr) count += accounts_[account_of(*limit)].live_count;
  }
  return count;
}

}  // namespace sluice
