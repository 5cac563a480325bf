#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/config/rls/reader.h"

namespace sluice {

// Loads the folder of --rls-config, and notices when it has changed. It lists the folder a few times a second, because
// inotify misses a swapped link higher up the path, and is silent on network file systems. For the control thread.
class RlsFollower {
 public:
  static constexpr uint64_t kLookEveryMs = 200;

  // Puts the rules in force, or throws.
  using Apply = std::function<void(std::shared_ptr<const RlsConfiguration>)>;

  explicit RlsFollower(RlsOptions options) : options_(std::move(options)) {}

  // Call it at every tick. Returns the folder, once, when it has changed and come to rest.
  [[nodiscard]] std::optional<RlsFolder> take_change(uint64_t now_ms);
  // The folder as it is now, changed or not.
  [[nodiscard]] RlsFolder read();

  // Parses what one of those two gave, hands it to `apply`, and returns the warnings. Throws if either step fails.
  std::vector<std::string> load(const RlsFolder& folder, const Apply& apply);

  [[nodiscard]] const std::string& path() const { return options_.path; }
  [[nodiscard]] uint64_t load_count() const { return load_count_; }
  [[nodiscard]] uint64_t error_count() const { return error_count_; }
  // Why the folder was last refused; empty if it has been loaded since.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  const RlsOptions options_;
  uint64_t next_look_ms_ = 0;
  RlsFolderStamp stamp_;        // at the last look
  uint64_t quiet_looks_ = 0;    // how many looks since have found it the same
  uint64_t judged_digest_ = 0;  // of the folder that was last loaded or refused
  uint64_t loaded_file_count_ = 0;
  bool was_unreadable_ = false;
  uint64_t load_count_ = 0;
  uint64_t error_count_ = 0;
  std::string error_;
};

}  // namespace sluice
