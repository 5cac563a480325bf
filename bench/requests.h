// The requests that the in-process benchmarks decide, and what those benchmarks need to run them.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "sluice/check.h"
#include "sluice/policy.h"

namespace sluice {

inline constexpr size_t kBatchSize = 256;
inline constexpr uint64_t kResourcesPerSubscription = 100;
inline constexpr size_t kMostRequests = 8 << 20;
inline constexpr Limit kRoomy{.refill = 500'000'000, .capacity = 500'000'000};  // it never runs dry

inline uint64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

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

inline constexpr std::array<std::string_view, 3> kPolicyNames{"bench", "second", "third"};

// How requests become checks. Lone checks are all under the first policy. A group has a check under each policy, and
// each of those is for another request, so it touches three times as many buckets.
struct Shape {
  bool has_groups = false;
  bool has_one_tenant = false;  // a group's checks are all for one request instead, as a route's mostly are

  [[nodiscard]] size_t checks_per_item() const { return has_groups ? kPolicyNames.size() : 1; }
  [[nodiscard]] size_t items_per_batch() const { return kBatchSize / checks_per_item(); }
  [[nodiscard]] size_t checks_per_batch() const { return items_per_batch() * checks_per_item(); }
  // How many keys make this many buckets.
  [[nodiscard]] uint64_t key_count_for(uint64_t bucket_count) const {
    return bucket_count * kResourcesPerSubscription / (kResourcesPerSubscription + 1) / checks_per_item();
  }

  void write(std::span<const Request> batch, size_t at, Check& check) const {
    const size_t place = has_groups ? at % kPolicyNames.size() : 0;
    check.policy = kPolicyNames[place];
    const Request& request = batch[has_one_tenant ? at - place : at];
    check.subscription = request.subscription_name();
    check.resource = request.resource_name();
    if (has_groups && place == 0) check.group_size = kPolicyNames.size();
  }

  // Gives `decide` batches that together name every bucket.
  template <class Decide>
  void for_each_filling_batch(uint64_t key_count, Decide decide) const {
    std::vector<Request> batch;
    for (uint64_t key = 0; key < key_count; batch.clear()) {
      while (key < key_count && batch.size() < checks_per_batch())
        batch.insert(batch.end(), checks_per_item(), Request(key++));
      decide(batch);
    }
  }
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
