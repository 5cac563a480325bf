#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "io/etcd/client.h"

namespace sluice {

// Keeps the seed of a cluster's hashes in etcd, on a thread of its own. A node that starts the cluster again with no
// saved copy takes that seed, so that the copies which other nodes have saved can still be merged.
class SharedSeed {
 public:
  // `on_read` is called once, on that thread, when etcd has answered. It gets nothing if etcd has no seed.
  SharedSeed(const etcd::Options& options, const std::string& cluster,
             std::function<void(std::optional<uint64_t>)> on_read);
  ~SharedSeed();

  // Writes the seed in the background, unless etcd is known to have it.
  void keep(uint64_t seed);

 private:
  void run();

  etcd::Client client_;
  const std::string key_;
  const std::function<void(std::optional<uint64_t>)> on_read_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<uint64_t> wanted_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice
