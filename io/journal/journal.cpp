// One thread makes all of a journal's requests to etcd, so they never overlap. A writer hands it a job, and waits for
// as long as that makes progress.
#include "io/journal/journal.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <thread>
#include <utility>

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/journal/mirror.h"
#include "io/journal/replica.h"

namespace sluice::journal {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Access = Status::Access;
using Stage = Replica::Stage;

// How long a writer waits for each step of its write, and how long once the lease has gone.
constexpr auto kStepPatience = 2000ms;
constexpr auto kLeaselessPatience = 200ms;
// The head is read this often even if no watch fires, which shows that etcd is gone or has been wiped.
constexpr auto kCheckPause = 500ms;
constexpr auto kRetryPause = 200ms;
constexpr auto kUnreadablePause = 2000ms;
constexpr std::string_view kNotMade = "; the change was not made";
constexpr std::string_view kCureOfDamage =
    "; restore etcd from a backup, or delete those keys, and a node that has a copy will put it there";

struct Stopping : std::exception {};

struct Job {
  Changes changes;
  uint64_t version;
  Clock::time_point deadline;
  Stage stage = Stage::preparing;
  bool is_over = false;  // it has its outcome, or its writer has given up
  std::optional<Refusal> refusal = {};
};

Refusal refusal_in_doubt(const std::string& cause) {
  return {"OutcomeUnknown", cause + "; the change may or may not have been made"};
}

}  // namespace

Refusal Status::refusal(bool is_change) const {
  const char* const code = access == Access::unreachable                            ? "EtcdUnavailable"
                           : access == Access::unreadable                           ? "EtcdDataUnreadable"
                           : access == Access::no_lease && (is_change || is_loaded) ? "LeaseNotHeld"
                                                                                    : "CatchingUp";
  return {code, cause + std::string(is_change ? kNotMade : "")};
}

class Journal::Parts {
 public:
  Parts(const Options& options, const Subject& subject, std::function<void()> on_change)
      : name_(subject.name),
        keeps_news_(subject.keeps_news),
        seed_grace_(options.tuning.seed_grace),
        on_change_(std::move(on_change)),
        client_(options.etcd),
        replica_(options, subject, client_, copy_,
                 {[this](Changes changes) { publish(std::move(changes)); }, [this] { throw_if_out_of_time(); }}),
        mirror_(options.state_dir.empty() ? nullptr : std::make_unique<Mirror>(options, subject, copy_)),
        thread_([this] { run(); }) {}

  ~Parts() {
    begin_stopping();
    thread_.join();
  }

  void begin_stopping() {
    const std::lock_guard lock(mutex_);
    if (!stop_by_) stop_by_ = Clock::now() + kStepPatience;
    wake();
  }

  void set_lease(uint64_t lease) {
    const std::lock_guard lock(mutex_);
    if (lease == std::exchange(lease_, lease)) return;
    checked_lease_ = 0;
    is_lease_void_ = false;
    if (lease != 0) last_lease_ = lease;
    if (job_) job_->deadline = std::min(job_->deadline, Clock::now() + kLeaselessPatience);
    wake();
  }

  Status status() const {
    const std::lock_guard lock(mutex_);
    return locked_status();
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> warnings;
    if (Status now = status(); now.access == Access::unreadable) warnings.push_back(std::move(now.cause));
    if (std::string trouble = mirror_ ? mirror_->trouble() : ""; !trouble.empty())
      warnings.push_back(std::move(trouble));
    return warnings;
  }

  const Copy& copy() const { return copy_; }

  News take_news() {
    const std::lock_guard lock(mutex_);
    return {std::exchange(news_, {}), version_};
  }

  void write(Changes changes, uint64_t version) {
    if (!std::ranges::is_sorted(changes, {}, &Change::key)) std::ranges::sort(changes, {}, &Change::key);
    const auto job = std::make_shared<Job>(Job{std::move(changes), version, Clock::now() + kStepPatience});
    std::unique_lock lock(mutex_);
    if (const Status now = locked_status(); now.access != Access::writable) throw now.refusal(true);
    job_ = job;
    wake();
    while (!job->is_over && Clock::now() < job->deadline) changed_.wait_until(lock, Clock::time_point(job->deadline));
    job_.reset();
    if (!std::exchange(job->is_over, true)) {
      // Later writers are refused at once, until etcd has answered.
      if (checked_lease_ != 0) note_trouble(Access::unreachable, "etcd did not answer in time");
      const Status now = locked_status();
      throw job->stage == Stage::preparing ? now.refusal(true) : refusal_in_doubt(now.cause);
    }
    if (job->refusal) throw Refusal(*job->refusal);
  }

 private:
  // The mutex is held in these three.

  void wake() {
    is_woken_ = true;
    changed_.notify_all();
    if (std::exchange(is_watching_, false)) client_.interrupt();
  }

  Status locked_status() const {
    Status status{.is_loaded = is_loaded_, .is_last_holder = last_lease_ != 0, .version = version_};
    if (trouble_) {
      std::tie(status.access, status.cause) = *trouble_;
    } else if (lease_ == 0 || is_lease_void_) {
      status.cause = is_loaded_
                         ? fmt::format("this node does not hold the lease in etcd, which changing the {} takes", name_)
                         : fmt::format("this node has not yet read the {} from etcd", name_);
    } else if (checked_lease_ != lease_) {
      status.access = Access::catching_up;
      status.cause = fmt::format("this node is still catching up with the {} in etcd", name_);
    } else {
      status.access = Access::writable;
    }
    return status;
  }

  void note_trouble(Access access, const std::string& cause) {
    const std::string message = access == Access::unreadable
                                    ? fmt::format("the {} that etcd has under {} cannot be used, since {}", name_,
                                                  replica_.keys().prefix(), cause)
                                    : fmt::format("etcd, which keeps the {}, is unavailable ({})", name_, cause);
    if (!trouble_ || trouble_->first != access) log_warning(message);
    trouble_ = {access, message};
    checked_lease_ = 0;
  }

  // The rest runs on the journal's thread.

  void run() {
    pthread_setname_np(pthread_self(), "sluice-journal");
    run_contained("reading the state folder", [&] {
      if (std::optional<State> offer = mirror_ ? mirror_->read_offer() : std::nullopt)
        replica_.offer(std::move(*offer), mirror_->offer_base());
    });
    while (!is_stopping()) {
      if (!run_contained("following etcd", [&] { take_turn(); })) std::this_thread::sleep_for(kRetryPause);
    }
    if (mirror_ && !status().has_trouble()) thrown_by([&] { replica_.catch_up(); });
  }

  bool is_stopping() const {
    const std::lock_guard lock(mutex_);
    return stop_by_.has_value();
  }

  void throw_if_out_of_time() const {
    const std::lock_guard lock(mutex_);
    if (stop_by_ && Clock::now() > *stop_by_) throw Stopping();
  }

  void take_turn() {
    std::unique_lock lock(mutex_);
    is_woken_ = false;
    const std::shared_ptr<Job> job = job_ && !job_->is_over ? job_ : nullptr;
    const uint64_t lease = checked_lease_;
    lock.unlock();
    try {
      if (lease == 0 || (!job && Clock::now() >= check_time_)) check();
      if (job) carry_out(*job);
      // One step after each job, so that a stream of changes cannot put the snapshot off for ever.
      if (lease != 0 && replica_.has_snapshot_work()) return replica_.work_on_snapshot(lease);
      await_work();
    } catch (const Stopping&) {
      return;
    } catch (const Damaged& error) {
      back_off(Access::unreadable, error.what() + std::string(kCureOfDamage), kUnreadablePause);
    } catch (const Unreadable& error) {
      back_off(Access::unreadable, error.what(), kUnreadablePause);
    } catch (const std::exception& error) {
      back_off(Access::unreachable, error.what(), kRetryPause);
    }
  }

  void back_off(Access access, const std::string& cause, std::chrono::milliseconds pause) {
    std::unique_lock lock(mutex_);
    note_trouble(access, cause);
    if (job_ && !job_->is_over) end_job(*job_, locked_status().refusal(true));
    lock.unlock();
    on_change_();
    lock.lock();
    changed_.wait_for(lock, pause, [&] { return is_woken_; });
  }

  // Catches up, and finds out whether the lease is still good.
  void check() {
    std::unique_lock lock(mutex_);
    const uint64_t lease = lease_;
    const uint64_t last_lease = last_lease_;
    lock.unlock();
    uint64_t leader_revision = 0;
    if (lease != 0 || last_lease != 0) {
      for (const etcd::Entry& key : client_.get({replica_.keys().leader()}, kShortTimeout).entries)
        leader_revision = key.create_revision;
    }
    do {
      replica_.catch_up();
    } while (replica_.settle());
    const std::chrono::milliseconds grace = remaining_grace();
    check_time_ = Clock::now() + (grace > 0ms ? std::min(grace, kCheckPause) : kCheckPause);

    lock.lock();
    const Status before = locked_status();
    if (std::exchange(trouble_, std::nullopt)) log_info(fmt::format("this node follows the {} in etcd again", name_));
    is_loaded_ = true;
    if (last_lease == last_lease_ && leader_revision != 0 && leader_revision != last_lease) last_lease_ = 0;
    if (lease == lease_) {
      is_lease_void_ = leader_revision != lease;
      checked_lease_ = is_lease_void_ || grace > 0ms ? 0 : lease;
    }
    const bool has_changed = !before.is_loaded || locked_status().access != before.access;
    lock.unlock();
    if (has_changed) on_change_();
  }

  // The seeder's clock may differ from this one's, so the wait is bounded by the time since the seed was first seen.
  std::chrono::milliseconds remaining_grace() {
    const uint64_t seeded_ms = replica_.stored().head.seeded_ms;
    if (seeded_ms == 0) return 0ms;
    if (seeded_ms != std::exchange(seen_seeded_ms_, seeded_ms)) {
      const uint64_t age_ms = std::max(unix_time_ms(), seeded_ms) - seeded_ms;
      grace_end_ = Clock::now() + seed_grace_ - std::chrono::milliseconds(age_ms);
    }
    return std::chrono::ceil<std::chrono::milliseconds>(grace_end_ - Clock::now());
  }

  // Others write to a journal only to seed it, so the holder of the lease has little reason to watch.
  void await_work() {
    const StoredHead& stored = replica_.stored();
    const bool may_be_seeded = stored.head.position.sequence == 0 || stored.head.seeded_ms != 0;
    std::unique_lock lock(mutex_);
    if (is_woken_) return;
    if (checked_lease_ != 0 && !may_be_seeded) {
      changed_.wait_until(lock, check_time_, [&] { return is_woken_; });
      return;
    }
    is_watching_ = true;
    lock.unlock();
    const auto pause = std::max(std::chrono::ceil<std::chrono::milliseconds>(check_time_ - Clock::now()), 1ms);
    // If the watch fails, the next check tells whether etcd has.
    const bool has_failed = thrown_by([&] {
                              if (client_.await_change({replica_.keys().head()}, stored.store_revision, pause))
                                check_time_ = {};
                            }) != nullptr;
    lock.lock();
    is_watching_ = false;
    if (has_failed) changed_.wait_for(lock, std::min(pause, kRetryPause), [&] { return is_woken_; });
  }

  void carry_out(Job& job) {
    std::unique_lock lock(mutex_);
    const uint64_t lease = checked_lease_;
    if (job.is_over) return;
    if (lease == 0) return end_job(job, locked_status().refusal(true));
    if (job.version != version_) return end_job(job, refusal_of_stale_change());
    lock.unlock();
    bool is_made = false;
    try {
      is_made = replica_.write(job.changes, lease, [&](Stage stage) { return may_go_on(job, stage); });
    } catch (const std::exception& error) {
      const auto* const from_etcd = dynamic_cast<const etcd::Error*>(&error);
      lock.lock();
      note_trouble(Access::unreachable, error.what());
      const bool is_in_doubt = job.stage != Stage::preparing && (from_etcd == nullptr || from_etcd->may_have_applied);
      end_job(job, is_in_doubt ? refusal_in_doubt(locked_status().cause) : locked_status().refusal(true));
      throw;
    }
    if (is_made && mirror_) mirror_->note_change();
    if (!is_made) {
      lock.lock();
      job.stage = Stage::preparing;
      lock.unlock();
      check();  // which finds the cause
    }
    lock.lock();
    if (!is_made) return end_job(job, checked_lease_ != 0 ? refusal_of_stale_change() : locked_status().refusal(true));
    if (!job.is_over) return end_job(job, std::nullopt);
    // Its writer has given up, and learns of the change as if another node had made it.
    lock.unlock();
    publish(std::move(job.changes));
  }

  bool may_go_on(Job& job, Stage stage) {
    const std::lock_guard lock(mutex_);
    const bool is_resent = stage == Stage::committing && job.stage == stage;
    if (job.is_over) return false;
    job.stage = stage;
    if (!is_resent && checked_lease_ != 0) job.deadline = Clock::now() + kStepPatience;
    return true;
  }

  // The mutex is held.
  void end_job(Job& job, std::optional<Refusal> refusal) {
    if (std::exchange(job.is_over, true)) return;
    job.refusal = std::move(refusal);
    changed_.notify_all();
  }

  Refusal refusal_of_stale_change() const {
    return {"CatchingUp", fmt::format("the {} in etcd changed meanwhile{}", name_, kNotMade)};
  }

  void publish(Changes changes) {
    {
      const std::lock_guard lock(mutex_);
      ++version_;
      if (keeps_news_) news_.push_back(std::move(changes));
    }
    if (mirror_) mirror_->note_change();
    on_change_();
  }

  const std::string name_;
  const bool keeps_news_;
  const std::chrono::milliseconds seed_grace_;
  const std::function<void()> on_change_;
  Copy copy_;
  etcd::Client client_;
  Replica replica_;
  const std::unique_ptr<Mirror> mirror_;
  Clock::time_point check_time_;
  uint64_t seen_seeded_ms_ = 0;
  Clock::time_point grace_end_;

  mutable std::mutex mutex_;  // guards what follows, and each job's outcome
  std::condition_variable changed_;
  uint64_t lease_ = 0;
  uint64_t checked_lease_ = 0;  // equals `lease_` while the journal is writable, and is otherwise 0
  uint64_t last_lease_ = 0;     // 0 once another has taken the leader key
  bool is_lease_void_ = false;  // etcd says that it has ended
  bool is_loaded_ = false;
  std::optional<std::pair<Access, std::string>> trouble_;
  uint64_t version_ = 0;
  std::deque<Changes> news_;
  std::shared_ptr<Job> job_;
  bool is_woken_ = false;
  bool is_watching_ = false;
  std::optional<Clock::time_point> stop_by_;

  std::thread thread_;
};

Journal::Journal(const Options& options, const Subject& subject, std::function<void()> on_change)
    : parts_(std::make_unique<Parts>(options, subject, std::move(on_change))) {}

Journal::~Journal() = default;

void Journal::begin_stopping() { parts_->begin_stopping(); }
void Journal::set_lease(uint64_t lease) { parts_->set_lease(lease); }
Status Journal::status() const { return parts_->status(); }
std::vector<std::string> Journal::warnings() const { return parts_->warnings(); }
const Copy& Journal::copy() const { return parts_->copy(); }
Journal::News Journal::take_news() { return parts_->take_news(); }
void Journal::write(Changes changes, uint64_t version) { parts_->write(std::move(changes), version); }

}  // namespace sluice::journal
