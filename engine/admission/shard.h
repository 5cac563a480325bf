#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/admission/bucket.h"
#include "engine/admission/calendar.h"
#include "engine/admission/change_log.h"
#include "engine/admission/table_shares.h"
#include "engine/admission/task.h"
#include "engine/admission/verdict_counts.h"
#include "tables/buckets/bucket_table.h"
#include "tables/limits/policy_table.h"
#include "tables/limits/tenant_table.h"

namespace sluice {

class Block;

// What is looked up for a task before its turn comes.
struct Fetched {
  const SubscriptionLimits* limits;  // null for a task without a policy, and for a tenant that is blocked or exempt
  Probe resource;                    // only its key, 0, is set if the task has none
  Probe subscription;
};

// Tells whether an entry must stay. An empty function spares none.
using SparedKeys = std::function<bool(uint64_t key)>;

// The buckets of some subscriptions, and the decisions on them. One thread at a time may use a shard, so nothing here
// locks, and nothing allocates after the constructor. The caller keeps the table's memory alive, and the policies until
// adopt() has replaced them.
//
// The shard's clock never goes back: a `now_ns` earlier than one seen before counts as that one.
class Shard {
 public:
  Shard(BucketTable table, const PolicyTable& policies, Calendar calendar = {});

  // Decides in order. `answers` is as long as the checks or tasks, and tasks were made with the policies in force.
  // The checks may have groups. Tasks that have groups go to decide_with_groups() (group.h) instead.
  void decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns);
  void decide(std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns);
  // The same for only the tasks at these indexes, as when a batch has tasks for several shards.
  void decide(std::span<const Task> tasks, std::span<Answer> answers, std::span<const uint16_t> indexes,
              uint64_t now_ns);

  // Every call that takes the time does this first. If no pass has run for days, it runs a whole one.
  void advance_clock(uint64_t now_ns);

  // The tenants' settings to decide by, which outlive the shard.
  void use_tenants(const TenantTable& tenants) { tenants_ = &tenants; }
  [[nodiscard]] Calendar& calendar() { return calendar_; }

  // Switches to policies whose limit history is a revision of the present one.
  void adopt(const PolicyTable& policies);

  // The refill pass removes the entries that no answer depends on, and rewrites old anchors before they wrap. No
  // verdict depends on when it runs. `asked_ms` is no later than now. start_pass does nothing during a pass, and
  // continue_pass returns whether more is left.
  void start_pass(uint64_t asked_ms);
  bool continue_pass(size_t line_count, uint64_t now_ns);
  void run_pass(uint64_t now_ns);
  [[nodiscard]] bool in_pass() const { return pass_line_ < table_.lines().size(); }
  [[nodiscard]] uint64_t pass_count() const { return pass_count_; }

  // Surveys some more lines, and returns whether more are left. The first call begins the survey. Until the last, the
  // shard keeps a pointer to it, so it must not be given to another shard, and no policies may be adopted.
  bool continue_survey(LimitSurvey& survey, size_t line_count, uint64_t now_ns);
  void run_survey(LimitSurvey& survey, uint64_t now_ns) { continue_survey(survey, table_.lines().size(), now_ns); }

  // In a cluster, a shard either decides and notes its changes in a log, or is a copy of the leader's.
  // A copy decides nothing and runs no pass: its entries and its clock are given to it.
  void become_original(ChangeLog& changes);
  void become_copy();
  // For when the log is about to be destroyed. An original goes on deciding.
  void stop_noting_changes() { changes_ = nullptr; }
  [[nodiscard]] bool is_noting_changes() const { return changes_ != nullptr; }
  void copy_clock(uint64_t now_ns, uint64_t swept_ms);
  // Makes the change as it is, without regard to the table's shares. Returns false if there is no room.
  [[nodiscard]] bool apply(EntryChange change);
  // Erases every entry, and sets the clock to 0.
  void clear();

  [[nodiscard]] uint64_t now_ms() const { return now_ms_; }
  [[nodiscard]] const PolicyTable& policies() const { return *policies_; }
  [[nodiscard]] const BucketTable& table() const { return table_; }
  [[nodiscard]] const VerdictCounts& counts_of(const PolicyEntry& policy) const { return counts_[policy.index]; }
  [[nodiscard]] const VerdictCounts& throttle_counts() const { return throttle_counts_; }
  // Of the checks that count hits with this Counting::tag.
  [[nodiscard]] VerdictCounts counts_of_tag(uint16_t tag) const {
    return counts_by_tag_.empty() ? VerdictCounts{} : counts_by_tag_[tag];
  }
  [[nodiscard]] VerdictCounts total_counts() const;
  [[nodiscard]] const TableShares& shares() const { return shares_; }

  // The rest works on single entries, and is what charge.h, group.h and holds.h are built from.

  [[nodiscard]] VerdictCounts& counts_of(const PolicyEntry& policy) { return counts_[policy.index]; }
  [[nodiscard]] VerdictCounts& counts_of_counter(uint16_t tag) {
    if (counts_by_tag_.empty()) counts_by_tag_.resize(kTagCount);
    return counts_by_tag_[tag];
  }
  [[nodiscard]] bool has_tenants() const { return tenants_ != nullptr && !tenants_->empty(); }
  // The task must have a policy.
  [[nodiscard]] Tenant tenant_of(const Task& task) const {
    return tenants_ != nullptr ? tenants_->find(task.subscription_hash, task.policy->ignore_case) : Tenant{};
  }
  // Only if has_tenants().
  [[gnu::always_inline]] void prefetch_tenant(const Task& task) const { tenants_->prefetch(task.subscription_hash); }
  // A number that this shard has never given before, nor has any earlier shard on the same clock.
  uint64_t next_serial() { return serial_ = std::max(serial_ + 1, table_.header().clock_ns / 1000); }

  // The state of the probe's key, or null if it has no entry. It points into the table until the next insert.
  [[nodiscard]] uint64_t* find_entry(const Probe& probe) const {
    if (probe.is_hit()) [[likely]]
      return probe.state;
    return find_entry(probe.key);
  }
  [[nodiscard]] uint64_t* find_entry(uint64_t key) const;

  // What an entry holds now, given the limit that is now in force for it. An entry whose subscription has changed plans
  // is moved to that limit first.
  [[nodiscard]] Balance balance_of_entry(uint64_t& state, const Timeline& limit) {
    if (!is_written_under(limit, state)) [[unlikely]]
      return balance_of(limit, carried_over(state, limit));
    return balance_of(limit, {age_ms_of(state, now_ms_), code_of(state) - limit.first_code});
  }
  // False if a reload has changed the entry's limit since it was last written.
  static bool is_written_under(const LimitVersion& limit, uint64_t state) {
    return code_of(state) - limit.first_code < limit.codes;
  }

  // Every change to an entry's state goes through here, whether by a charge, a refund, CL.THROTTLE or the refill pass.
  // It is a single write, so a process that is killed leaves either the old state or the new.
  void store_entry(uint64_t& state, uint64_t new_state) {
    state = new_state;
    if (changes_ != nullptr) [[unlikely]]
      changes_->note_write(state);
  }
  // The same for a counter or a part of a hold, whose policy may have got another tag since it was last written.
  void store_counting_entry(uint64_t& state, uint64_t new_state) {
    if (tag_of(state) != tag_of(new_state)) [[unlikely]] {
      shares_.count_moved(TableShares::account_of_tag(tag_of(state)), TableShares::account_of_tag(tag_of(new_state)));
    }
    store_entry(state, new_state);
  }

  // Adds an entry for a key that has none, with a state that owes nothing; store_entry() then makes the charge. To make
  // room it may drop entries that are full, but none whose key is `spared`. It returns no slot if there is no room, or
  // none that the account may have.
  Slot insert_entry(uint64_t key, uint64_t state, uint32_t account, const SparedKeys& spared);

  // Adds an entry with the state that it is to have, unless the key has one, or making room takes a search. The entry
  // of `spared_key` stays where it is.
  bool insert_entry_if_easy(uint64_t key, uint64_t state, uint32_t account, uint64_t spared_key) {
    if (!is_below_promised_count()) return false;
    const Slot slot = table_.insert_if_easy(key, state, [&](Slot other) {
      // A pass may miss an entry that moves, so it is refreshed now. One that is forgotten is better dropped.
      if (other.key() == spared_key || refresh_entry(other) == Fullness::forgotten) return false;
      note_possible_move(other);
      return true;
    });
    if (slot) note_addition(slot, account);
    return static_cast<bool>(slot);
  }

  void erase_entry(Slot slot) {
    note_removal(slot);
    table_.erase(slot);
  }

 private:
  template <class NextPart>
  void decide_parts(NextPart next_part);
  template <class Part>
  [[gnu::flatten, gnu::noinline]] void decide_block(const Block& block, Part part);
  void decide_unknown(const Task& task, const Fetched& fetched, Answer& answer);
  void decide_one(const Task& task, const Fetched& fetched, Answer& answer);
  template <uint8_t kLevels>
  void decide_buckets(const Task& task, const Fetched& fetched, Answer& answer);
  void throttle(const Task& task, Answer& answer);

  [[nodiscard]] Bucket carried_over(uint64_t& state, const Timeline& limit);
  [[nodiscard]] bool is_below_promised_count() const {
    return table_.header().live_count < table_.header().promised_count;
  }
  void note_addition(Slot slot, uint32_t account) {
    shares_.count_added(account);
    if (changes_ != nullptr) changes_->note_write(slot.state());
  }
  void note_removal(Slot slot) {
    shares_.count_removed(shares_.account_of(slot));
    if (changes_ != nullptr) changes_->note_erasure(slot.key());
  }
  void note_possible_move(Slot slot) {
    if (changes_ != nullptr && changes_->notes_moves) changes_->note_write(slot.state());
  }
  // A pass or a survey can change every entry, so it waits while the log is short of room.
  [[nodiscard]] size_t lines_to_sweep(size_t wanted) const {
    return changes_ != nullptr && changes_->is_half_full() ? 0 : wanted;
  }
  bool free_a_place(uint32_t account, const SparedKeys& spared);
  Fullness refresh_entry(Slot slot, uint64_t gap_ms = 0);
  Fullness survey_entry(uint64_t& state, Fullness fullness);
  void sweep(std::span<Line> lines, uint64_t gap_ms);

  BucketTable table_;
  const PolicyTable* policies_;
  ChangeLog* changes_ = nullptr;
  uint64_t now_ms_;
  uint64_t adopted_ms_;  // since then, every entry has been written under the present policies
  size_t pass_line_;     // the next line that the pass will visit
  uint64_t pass_asked_ms_ = 0;
  uint64_t pass_count_ = 0;
  std::vector<VerdictCounts> counts_;         // by policy
  std::vector<VerdictCounts> spare_counts_;   // lets adopt() renumber the policies without allocating
  std::vector<VerdictCounts> counts_by_tag_;  // only reserved until it is needed, so that its pages stay untouched
  VerdictCounts throttle_counts_;
  VerdictCounts former_counts_;  // of policies that a reload has removed
  TableShares shares_;
  size_t drop_line_ = 0;                  // where free_a_place() looks next
  uint64_t failed_drop_ms_ = UINT64_MAX;  // when it last found nothing
  LimitSurvey* survey_ = nullptr;         // the one that is under way
  size_t survey_line_ = 0;
  Calendar calendar_;
  const TenantTable* tenants_ = nullptr;
  uint64_t serial_ = 0;
  bool is_copy_ = false;
};

}  // namespace sluice
