#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/server/rls_follower.h"
#include "io/server/rule_files.h"
#include "io/state/bucket_store.h"
#include "io/stats/statistics.h"
#include "tables/rules.h"

namespace sluice {

// Owns the rules in force, and replaces them: from the server's own files, or with those of a cluster's leader. Only
// the control thread uses it.
class RuleKeeper {
 public:
  // The rest of the server. None of it is called before start() has returned.
  struct Host {
    std::function<uint64_t()> now_ms;
    TakeSurvey take_survey;
    std::function<void(const Rules&)> switch_to;  // returns once nothing points into the old rules
    std::function<void(const Prices&)> set_prices;
    std::function<std::vector<std::string>()> tenant_warnings;
    // Only in a cluster: is given the rules that this node has made, just before they are put in force.
    std::function<void(std::string)> publish;
  };

  // Reads the TOML file. Throws, naming the cause.
  RuleKeeper(std::string config_path, bool has_shadow_flag);
  // As it was at start-up, without its rules.
  [[nodiscard]] const ConfigFile& first_file() const { return first_file_; }

  // These two make the first rules, in this order. Between them the server opens its ports and its store. Both throw.
  void load_rls(const std::optional<RlsOptions>& options);
  const Rules& start(BucketStore& store, uint32_t shard_count, Host host);

  [[nodiscard]] const Rules& rules() const { return *rules_; }
  // Null without --rls-config.
  [[nodiscard]] const RlsConfiguration* rls() const { return configuration_.rls.get(); }
  // Of the last reload; empty if it worked.
  [[nodiscard]] const std::string& error() const { return error_; }
  void add_counts_to(Statistics& statistics) const;

  // Returns the warnings about a file that it took.
  std::vector<std::string> reload();
  void follow_rls_folder(uint64_t real_ms);

  // The rest is for a cluster.

  [[nodiscard]] std::string published() const { return published_under(rules_->policies.history()); }
  [[nodiscard]] std::string published_under(const LimitHistory& history) const {
    return publish_rules(files_, history);
  }
  // Whether this node's own files, as they are now, say something else than those in force.
  [[nodiscard]] bool files_differ();
  // In place of reload() on a follower: it only checks the files.
  std::vector<std::string> check_own_files();
  // Puts the leader's rules in force. `empty_tables` is given if they are no revision of the present ones, and is
  // called once they are in force. Returns why this node cannot keep a copy under them, or an empty string.
  std::string adopt(std::string_view published, const std::function<void()>& empty_tables);

 private:
  void put_own_in_force(std::unique_ptr<const Rules> rules, Configuration configuration, RuleFiles files);
  void put_in_force(std::unique_ptr<const Rules> rules, Configuration configuration, RuleFiles files);
  [[nodiscard]] RuleFiles read_own_files();
  void save_adopted(const LimitHistory& history, bool has_started_over);
  void note_failure(const std::exception& error);

  RuleFiles own_;  // only the paths and the flags, once the rules have started
  ConfigFile first_file_;
  std::optional<RlsFollower> rls_;
  // What the rules were made from. It is kept only with --rls-config, whose folder changes without the file.
  Configuration configuration_;
  RuleFiles files_;  // the same as text, kept only in a cluster
  std::unique_ptr<const Rules> rules_;
  BucketStore* store_ = nullptr;
  Host host_;
  uint64_t reload_count_ = 0;
  uint64_t failure_count_ = 0;
  std::string error_;

  uint64_t digest_in_force_ = 0;
  uint64_t own_digest_ = 0;
  std::pair<RlsFolderStamp, RlsFolderStamp> own_stamps_;  // of the file and the folder, when that was taken
  bool is_store_in_step_ = true;                          // with the history in force
};

}  // namespace sluice
