#include "io/server/shared_seed.h"

#include <pthread.h>

#include <utility>

#include "io/base/contain.h"
#include "io/etcd/membership.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr std::chrono::milliseconds kCallTimeout{2'000};
constexpr std::chrono::milliseconds kRetryAfter{100};

}  // namespace

SharedSeed::SharedSeed(const etcd::Options& options, const std::string& cluster,
                       std::function<void(std::optional<uint64_t>)> on_read)
    : client_(options),
      key_(etcd::prefix_of(cluster) + "seed"),
      on_read_(std::move(on_read)),
      thread_([this] { run(); }) {}

SharedSeed::~SharedSeed() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  client_.cancel();
  thread_.join();
}

void SharedSeed::keep(uint64_t seed) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(wanted_, seed) != seed) changed_.notify_one();
}

// Membership says why etcd is out of reach, so a failure here is only tried again.
void SharedSeed::run() {
  pthread_setname_np(pthread_self(), "sluice-seed");
  bool has_read = false;
  std::optional<uint64_t> stored;
  for (std::unique_lock lock(mutex_); !is_stopping_;) {
    const std::optional<uint64_t> wanted = wanted_;
    lock.unlock();
    const bool has_failed = nullptr != thrown_by([&] {
                              if (!has_read) {
                                for (const etcd::Entry& entry : client_.get({key_}, kCallTimeout).entries) {
                                  if (uint64_t seed = 0; read_integer(entry.value, seed)) stored = seed;
                                }
                                on_read_(stored);
                                has_read = true;
                              }
                              if (!wanted || wanted == stored) return;
                              client_.commit({.puts = {{key_, std::to_string(*wanted)}}}, kCallTimeout);
                              stored = wanted;
                            });
    lock.lock();
    if (has_failed) {
      changed_.wait_for(lock, kRetryAfter, [&] { return is_stopping_; });
    } else {
      changed_.wait(lock, [&] { return is_stopping_ || wanted_ != wanted; });
    }
  }
}

}  // namespace sluice
