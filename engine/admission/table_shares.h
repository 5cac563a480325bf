// Counts a table's entries by policy, and shares out the room that lies past the promised count.
//
// Up to that count, entries go to whoever comes first, since one policy alone may need them all. Past it, a policy
// borrows. It may borrow only as many entries as it leaves free, so a flood of new names under one policy takes half of
// the spare room, a second flood half of the rest, and so on. What counts is what a policy has borrowed and not how
// large it is, so the largest policy still has room beside a flood.
#pragma once

#include <cstdint>
#include <vector>

#include "tables/buckets/bucket_table.h"
#include "tables/buckets/counting_entry.h"
#include "tables/limits/policy_table.h"

namespace sluice {

// There is an account for each level of a policy of buckets, one for each tag of the other policies, and one for all
// CL.THROTTLE keys. An entry's state tells its account, also while its policy is out of the configuration.
class TableShares {
 public:
  static constexpr uint32_t kThrottleAccount = 0;
  static uint32_t account_of(const LimitVersion& limit) { return kFirstLevelAccount + limit.account; }
  static uint32_t account_of_tag(uint32_t tag) { return kFirstTagAccount + tag; }
  [[nodiscard]] uint32_t account_of(Slot slot) const;

  // Walks the table to count its entries.
  TableShares(BucketTable table, const PolicyTable& policies);
  // Switches to policies whose limit history is a revision of the present one.
  void adopt(const PolicyTable& policies);

  // To be called after an insert, and before an erase.
  void count_added(uint32_t account);
  void count_removed(uint32_t account);
  // For an entry that has been rewritten with another tag.
  void count_moved(uint32_t from, uint32_t to);
  // For a table that has been emptied.
  void clear();
  // Once the table is back within its promised count, nobody has borrowed anything.
  void end_pass();

  // In a table this full, a deep search for room mostly fails.
  [[nodiscard]] bool is_nearly_full() const { return header_->live_count >= usable_count_; }
  [[nodiscard]] bool may_borrow(uint32_t account) const;
  // Whether an account that may borrow no more may take the place of a full bucket of `other`. It may not if `other`
  // has borrowed less, or a flood would take over the other policies' entries one by one.
  [[nodiscard]] bool may_replace(uint32_t account, uint32_t other) const {
    return is_same_policy(account, other) || borrowed_by_policy(other) > borrowed_by_policy(account);
  }
  // Forgotten entries count against the room until they are erased, so a share can seem used up when it is not. While
  // an account keeps finding such entries, it may go an eighth past its share. Returns false once it has done so.
  bool take_overdraft(uint32_t account);

  [[nodiscard]] uint64_t live_count(const PolicyEntry& policy) const;
  [[nodiscard]] uint64_t live_count_of_tag(uint32_t tag) const { return accounts_[account_of_tag(tag)].live_count; }
  [[nodiscard]] uint64_t throttle_live_count() const { return accounts_[kThrottleAccount].live_count; }

 private:
  static constexpr uint32_t kUnknownAccount = 1;  // for entries whose version has gone, which the next pass erases
  static constexpr uint32_t kFirstTagAccount = 2;
  static constexpr uint32_t kFirstLevelAccount = kFirstTagAccount + kTagCount;

  struct Account {
    uint64_t id = 0;  // the level's hash, which stays the same through reloads and restarts
    uint64_t live_count = 0;
    uint64_t borrowed_count = 0;
    uint64_t overdraft_count = 0;
    uint32_t other_level = 0;  // the account of the policy's other level, or this one's own number
  };

  [[nodiscard]] bool is_same_policy(uint32_t account, uint32_t other) const {
    return other == account || other == accounts_[account].other_level;
  }
  [[nodiscard]] uint64_t borrowed_by_policy(uint32_t account) const;

  TableHeader* header_;
  const LimitHistory* history_ = nullptr;
  uint64_t usable_count_;
  uint64_t least_share_;
  uint32_t top_borrower_ = kUnknownAccount;
  std::vector<Account> accounts_;
  std::vector<Account> spare_accounts_;  // lets adopt() renumber the levels without allocating
};

}  // namespace sluice
