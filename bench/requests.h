// The requests that the in-process benchmarks decide, and what those benchmarks need to run them.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <span>
#include <string_view>
#include <vector>

namespace sluice {

inline constexpr size_t kBatchSize = 256;
inline constexpr uint64_t kResourcesPerSubscription = 100;
inline constexpr size_t kMostRequests = 8 << 20;

// A subscription as long as a GUID, and a resource that is a group with a name.
struct Request {
  explicit Request(uint64_t key) {
    write_digits(subscription, key / kResourcesPerSubscription);
    write_digits(resource, key);
    std::string_view("rg-1/vm-").copy(resource.data(), resource.size());
  }
  static void write_digits(std::span<char> field, uint64_t number) {
    std::fill(field.begin(), field.end(), '0');
    for (auto digit = field.rbegin(); number > 0; number /= 10) *digit++ += static_cast<char>(number % 10);
  }
  [[nodiscard]] std::string_view subscription_name() const { return {subscription.data(), subscription.size()}; }
  [[nodiscard]] std::string_view resource_name() const { return {resource.data(), resource.size()}; }

  std::array<char, 36> subscription;
  std::array<char, 28> resource;
};

// Uniformly random requests, handed out a batch at a time and round again.
class Requests {
 public:
  explicit Requests(uint64_t key_count, uint64_t seed = 0) {
    std::mt19937_64 random(key_count + seed);
    const size_t count = std::min<size_t>(kMostRequests, key_count * 4 / kBatchSize * kBatchSize);
    requests_.reserve(count);
    while (requests_.size() < count) requests_.emplace_back(random() % key_count);
  }
  std::span<const Request> next_batch() {
    next_ = (next_ + kBatchSize) % requests_.size();
    return {&requests_[next_], kBatchSize};
  }

 private:
  std::vector<Request> requests_;
  size_t next_ = 0;
};

// Filling takes far longer than a run, so each size is set up once.
template <class Fixture, class... Arguments>
Fixture& kept(Arguments... arguments) {
  static std::mutex mutex;
  static std::map<std::tuple<Arguments...>, Fixture> fixtures;
  const std::lock_guard lock(mutex);
  return fixtures.try_emplace({arguments...}, arguments...).first->second;
}

// Keeps this thread on one core while it lives.
class OnOneCore {
 public:
  explicit OnOneCore(int core) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    sched_getaffinity(0, sizeof before_, &before_);
    sched_setaffinity(0, sizeof one, &one);
  }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;
  ~OnOneCore() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_;
};

}  // namespace sluice
