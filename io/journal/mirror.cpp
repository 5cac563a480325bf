#include "io/journal/mirror.h"

#include <fmt/format.h>
#include <pthread.h>

#include <utility>

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/base/text.h"

namespace sluice::journal {
namespace {

using namespace std::chrono_literals;

// Each write costs several flushes, so the changes of this long go into one.
constexpr auto kWritePause = 200ms;
constexpr auto kRetryPause = 3000ms;
constexpr std::string_view kForeignReason = "are not this cluster's, or have changes that it lacks";

}  // namespace

Mirror::Mirror(const Options& options, const Subject& subject, Copy& copy)
    : cluster_(options.cluster),
      state_dir_(options.state_dir),
      subject_(subject),
      folder_(state_dir_, subject.name),
      copy_(copy),
      thread_([this] { run(); }) {}

Mirror::~Mirror() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

std::optional<State> Mirror::read_offer() {
  State state;
  const std::exception_ptr error = thrown_by([&] { state = read_files(); });
  files_.reset();
  if (error) {
    log_warning(fmt::format("the {} in {} cannot be read, so they cannot seed the cluster: {}", subject_.name,
                            printable(state_dir_), cause_of(error)));
  }
  position_ = state.position;
  return position_.sequence != 0 ? std::optional(std::move(state)) : std::nullopt;
}

// Files that no stamp vouches for begin an era of their own.
State Mirror::read_files() {
  files_ = subject_.open_files(state_dir_);
  State state{files_->read()};
  const uint64_t checksum = checksum_of(state.rows);
  std::optional<Stamp> stamp = folder_.has_database() ? folder_.read_stamp() : std::nullopt;
  if (stamp && stamp->cluster != cluster_) stamp.reset();
  if (stamp && stamp->after.checksum == checksum) {
    state.position = stamp->after;
  } else if (stamp && stamp->before.checksum == checksum) {
    state.position = stamp->before;
  } else if (position_.checksum == checksum) {
    state.position = position_;
  } else if (stamp || !state.rows.empty()) {
    // If the latest write was cut short, the files may never have had what it brought.
    if (stamp) base_ = stamp->before;
    state.position = (stamp ? stamp->before : Position{}).next(true);
    state.position.checksum = checksum;
  }
  return state;
}

void Mirror::note_change() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_behind_, true)) woken_.notify_one();
}

std::string Mirror::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

void Mirror::run() {
  pthread_setname_np(pthread_self(), "sluice-mirror");
  for (std::unique_lock lock(mutex_);;) {
    woken_.wait(lock, [&] { return is_behind_ || is_stopping_; });
    if (!std::exchange(is_behind_, false)) return;
    const bool is_last = is_stopping_;
    lock.unlock();
    const std::exception_ptr error = thrown_by([&] { write_step(); });
    if (error) files_.reset();
    std::string trouble;
    run_contained("saying how the mirror is", [&] {
      if (error) {
        trouble = fmt::format("cannot mirror the {} into {} ({}); the cluster goes on, and the folder is out of date",
                              subject_.name, printable(state_dir_), cause_of(error));
      }
      if (trouble.empty() == trouble_.empty()) return;
      error ? log_warning(trouble) : log_info(fmt::format("the mirror of the {} is up to date again", subject_.name));
    });
    lock.lock();
    trouble_ = std::move(trouble);
    if (is_last) return;
    is_behind_ = is_behind_ || error;
    woken_.wait_for(lock, error ? kRetryPause : kWritePause, [&] { return is_stopping_; });
  }
}

void Mirror::write_step() {
  if (copy_.read([](const State& state) { return state.position.sequence == 0; })) return;
  std::optional<Copy::Step> step = files_ ? copy_.next_step() : std::nullopt;
  if (!step) step = reopen();
  if (!step->changes.empty()) {
    folder_.write_stamp({cluster_, position_, step->position});
    if (!files_->write(step->changes)) {
      set_aside(kForeignReason);
      return write_step();
    }
  }
  position_ = step->position;
  // Once a lone node has changed the files, only this tells which state it started from.
  folder_.write_stamp({cluster_, position_, position_});
}

Copy::Step Mirror::reopen() {
  files_.reset();
  State mirrored;
  if (const std::exception_ptr error = thrown_by([&] { mirrored = read_files(); })) {
    // A failing disk must not fill with folders.
    if (has_set_aside_unreadable_) std::rethrow_exception(error);
    set_aside(fmt::format("cannot be read ({})", cause_of(error)));
    has_set_aside_unreadable_ = true;
    return reopen();
  }
  Copy::Step step = copy_.step_from(mirrored.rows);
  if (!step.changes.empty() && !step.position.includes(mirrored.position)) {
    set_aside(kForeignReason);
    return reopen();
  }
  position_ = step.changes.empty() ? step.position : mirrored.position;
  return step;
}

void Mirror::set_aside(std::string_view reason) {
  files_.reset();
  const std::string aside = folder_.set_aside();
  position_ = {};
  log_warning(fmt::format("the {} in {} {}, so their files were moved to {}; the node goes by those in etcd",
                          subject_.name, printable(state_dir_), reason, printable(aside)));
}

}  // namespace sluice::journal
