#include "io/etcd/membership.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "tables/read_integer.h"

namespace sluice::etcd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLease = 2s;  // the shortest that etcd grants by default
constexpr auto kLeaseMargin = 50ms;          // for clocks that run at different rates
constexpr auto kRenewalPeriod = 300ms;
constexpr auto kRenewalTimeout = 900ms;  // lets two of three members hang before the lease ends
constexpr auto kListingPeriod = 500ms;   // only a read shows that etcd still has a majority
constexpr auto kCallTimeout = 1500ms;
constexpr auto kRetryPause = 100ms;
constexpr auto kTroubleAfter = 2s;       // etcd's own election takes less
constexpr auto kTroubleTextLasts = 10s;  // an outage's errors vary, and each new text is a change to report
constexpr auto kFarewellTimeout = 1s;
constexpr Clock::time_point kNever = Clock::time_point::max();

std::string text_of_id(uint64_t id) { return fmt::format("{:016x}", id); }

uint64_t id_in(std::string_view text) {
  uint64_t id = 0;
  return read_integer(text, id, 16) ? id : 0;
}

// How one thread's calls to etcd fare.
struct Health {
  Clock::time_point unanswered_since = kNever;
  std::string error;

  void begin_call() { unanswered_since = std::min(unanswered_since, Clock::now()); }
  [[nodiscard]] Clock::time_point troubled_at() const {
    return unanswered_since == kNever ? kNever : unanswered_since + kTroubleAfter;
  }
};

}  // namespace

// One thread keeps the lease, one keeps the keys, and one reports. So a slow change delays no renewal, and a call that
// hangs does not delay the news that the lease may have ended.
class Membership::Parts {
 public:
  Parts(const Options& options, const std::string& cluster, Member self, std::function<void(const Roster&)> on_change)
      : self_(std::move(self)),
        leader_key_(leader_key_of(cluster)),
        members_prefix_(prefix_of(cluster) + "members/"),
        own_key_(members_prefix_ + text_of_id(self_.id)),
        range_{leader_key_, with_prefix(members_prefix_).end},
        on_change_(std::move(on_change)),
        lease_client_(options),
        keys_client_(options),
        farewell_client_(options) {
    for (const auto job : {&Parts::keep_lease, &Parts::keep_keys, &Parts::report}) threads_.emplace_back(job, this);
  }

  ~Parts() {
    update([&] { is_stopping_ = true; });
    lease_client_.cancel();
    keys_client_.cancel();
    for (std::thread& thread : threads_) thread.join();
    try {
      if (lease_ != 0) farewell_client_.revoke_lease(lease_, kFarewellTimeout);
    } catch (const Error&) {
      // It ends by itself.
    }
  }

  void want_lease(bool is_wanted) {
    if (update([&] { return std::exchange(is_wanted_, is_wanted); }) != is_wanted) keys_client_.interrupt();
  }

 private:
  template <class Change>
  std::invoke_result_t<Change> update(Change change) {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
    return change();
  }

  // Returns false if it is time to stop.
  bool rest(Clock::duration most, auto is_over) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, most, [&] { return is_stopping_ || is_over(); });
    return !is_stopping_;
  }

  void keep_lease() {
    Clock::duration pause = 0s;
    uint64_t lease = 0;
    while (rest(pause, [&] { return lease != lease_; })) {
      lease = update([&] {
        lease_health_.begin_call();
        return lease_;
      });
      try {
        // etcd starts its count later than this, so the lease never ends there before it does here.
        const Clock::time_point asked_at = Clock::now();
        if (lease == 0) {
          lease = lease_client_.grant_lease(kLease, kCallTimeout);
          update([&] { lease_ = lease; });
        } else if (!lease_client_.renew_lease(lease, kRenewalTimeout)) {
          forget(lease);
          keys_client_.interrupt();
          continue;
        }
        update([&] {
          lease_ends_at_ = asked_at + kLease - kLeaseMargin;
          lease_health_ = {};
        });
        pause = asked_at + kRenewalPeriod - Clock::now();
      } catch (const Error& error) {
        update([&] { lease_health_.error = error.what(); });
        pause = kRetryPause;
      }
    }
  }

  void forget(uint64_t ended_lease) {
    update([&] {
      if (lease_ != ended_lease) return;
      lease_ = 0;
      listed_.own_lease_revision = 0;
    });
  }

  void keep_keys() {
    while (rest(kListingPeriod, [&] { return lease_ != 0; })) {
      const uint64_t lease = update([&] {
        if (lease_ != 0) keys_health_.begin_call();
        return lease_;
      });
      if (lease == 0) continue;
      try {
        const Listing listing = keys_client_.get(range_, kCallTimeout);
        if (enlist(listing, lease) || settle_leader_key(listing, lease)) continue;
        update([&] { keys_health_ = {}; });
        keys_client_.await_change(range_, listing.revision, kListingPeriod);
      } catch (const Error& error) {
        update([&] { keys_health_.error = error.what(); });
        rest(kRetryPause, [] { return false; });
      }
    }
  }

  // This and the next return whether they asked etcd for a change, so that the listing is out of date.
  bool enlist(const Listing& listing, uint64_t lease) {
    bool is_listed = false;
    for (const Entry& entry : listing.entries) {
      if (entry.lease == lease) {
        is_listed |= entry.key == own_key_;
      } else if (entry.lease != 0 && is_leftover(entry)) {
        keys_client_.revoke_lease(entry.lease, kCallTimeout);
        return true;
      }
    }
    if (is_listed) return false;
    // etcd can end a lease that is being renewed, when its own leader changes.
    update([&] { listed_.own_lease_revision = 0; });
    if (keys_client_.renew_lease(lease, kRenewalTimeout)) {
      has_enlisted_ = true;
      keys_client_.commit({.puts = {{own_key_, self_.address, lease}}}, kCallTimeout);
    } else {
      forget(lease);
    }
    return true;
  }

  // Whether it is from an earlier lease of this process, or from a killed one at this address. The latter is asked only
  // at the start, or two live nodes that were given one address would end each other's leases for ever.
  [[nodiscard]] bool is_leftover(const Entry& entry) const {
    if (entry.key == leader_key_) return id_in(entry.value) == self_.id;
    return !has_enlisted_ && entry.key.starts_with(members_prefix_) && entry.value == self_.address;
  }

  bool settle_leader_key(const Listing& listing, uint64_t lease) {
    const auto key = std::find_if(listing.entries.begin(), listing.entries.end(),
                                  [&](const Entry& entry) { return entry.key == leader_key_; });
    const bool is_free = key == listing.entries.end();
    const bool is_own = !is_free && key->lease == lease;
    const bool is_wanted = update([&] {
      listed_ = {.is_known = true,
                 .members = members_in(listing),
                 .lease_holder = is_free ? 0 : id_in(key->value),
                 .own_lease_revision = is_own && is_wanted_ && lease == lease_ ? key->create_revision : 0};
      return is_wanted_;
    });
    if (is_wanted ? !is_free : !is_own) return false;

    Transaction change{
        .conditions = {{leader_key_, Condition::Of::create_revision, is_free ? 0 : key->create_revision}}};
    if (is_wanted) {
      change.puts = {{leader_key_, text_of_id(self_.id), lease}};
    } else {
      change.deletes = {{leader_key_}};
    }
    keys_client_.commit(change, kCallTimeout);
    return true;
  }

  [[nodiscard]] std::vector<Member> members_in(const Listing& listing) const {
    std::vector<Member> members;
    for (const Entry& entry : listing.entries) {
      const uint64_t id = entry.key.starts_with(members_prefix_) ? id_in(entry.key.substr(members_prefix_.size())) : 0;
      if (id != 0) members.push_back({id, entry.value, entry.create_revision});
    }
    std::sort(members.begin(), members.end(),
              [](const Member& one, const Member& other) { return one.joined_revision < other.joined_revision; });
    return members;
  }

  [[nodiscard]] std::string trouble_at(Clock::time_point now) const {
    bool is_troubled = false;
    for (const Health* health : {&lease_health_, &keys_health_}) {
      // At the start there is no election to sit out, and the cause is likely to be a mistake.
      if (!health->error.empty() && (now >= health->troubled_at() || !listed_.is_known)) return health->error;
      is_troubled |= now >= health->troubled_at();
    }
    return is_troubled ? "etcd gives no answer in time" : "";
  }

  void report() {
    Roster reported;
    Clock::time_point trouble_worded_at;
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
      const Clock::time_point now = Clock::now();
      Roster roster = listed_;
      if (now >= lease_ends_at_) roster.own_lease_revision = 0;
      roster.trouble = trouble_at(now);
      if (!roster.trouble.empty() && reported.is_known) roster.members = reported.members;
      if (!roster.trouble.empty() && !reported.trouble.empty() && now < trouble_worded_at + kTroubleTextLasts) {
        roster.trouble = reported.trouble;
      }
      if (roster.trouble != reported.trouble) trouble_worded_at = now;

      if (roster != reported) {
        reported = std::move(roster);
        lock.unlock();
        on_change_(reported);
        lock.lock();
        continue;
      }
      Clock::time_point next = now + kTroubleTextLasts;
      for (const Clock::time_point due : {lease_ends_at_, lease_health_.troubled_at(), keys_health_.troubled_at()}) {
        if (due > now) next = std::min(next, due);
      }
      changed_.wait_until(lock, next);
    }
  }

  const Member self_;
  const std::string leader_key_;
  const std::string members_prefix_;  // an id follows, and the value is the address
  const std::string own_key_;
  const KeyRange range_;
  const std::function<void(const Roster&)> on_change_;
  Client lease_client_;
  Client keys_client_;
  Client farewell_client_;
  bool has_enlisted_ = false;  // only keep_keys() uses it

  std::mutex mutex_;  // guards the rest, apart from the threads
  std::condition_variable changed_;
  bool is_stopping_ = false;
  bool is_wanted_ = false;
  uint64_t lease_ = 0;
  Clock::time_point lease_ends_at_;
  Roster listed_;
  Health lease_health_;
  Health keys_health_;

  std::vector<std::thread> threads_;
};

Membership::Membership(const Options& options, const std::string& cluster, Member self,
                       std::function<void(const Roster&)> on_change)
    : parts_(std::make_unique<Parts>(options, cluster, std::move(self), std::move(on_change))) {}

Membership::~Membership() = default;

void Membership::want_lease(bool is_wanted) { parts_->want_lease(is_wanted); }

}  // namespace sluice::etcd
