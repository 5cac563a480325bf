// A server's own rules. Those of a cluster's leader are in rule_keeper_following.cpp.
#include "io/server/rule_keeper.h"

#include <malloc.h>

#include "io/base/log.h"
#include "io/state/saved_rules.h"

namespace sluice {

RuleKeeper::RuleKeeper(std::string config_path, bool has_shadow_flag)
    : own_{.config_path = std::move(config_path), .has_shadow_flag = has_shadow_flag} {
  own_stamps_.first = stamp_rls_folder(own_.config_path);
  files_ = read_own_files();
  first_file_ = files_.parse();
  configuration_ = std::move(first_file_.configuration);
  malloc_trim(0);  // toml++ makes many small allocations, which would stay resident
}

void RuleKeeper::load_rls(const std::optional<RlsOptions>& options) {
  if (!options) return;
  own_.rls_options = files_.rls_options = options;
  files_.rls_folder = rls_.emplace(*options).read();
  own_stamps_.second = files_.rls_folder.stamp;
  const auto keep = [&](std::shared_ptr<const RlsConfiguration> rls) { configuration_.rls = std::move(rls); };
  for (const std::string& warning : rls_->load(files_.rls_folder, keep)) log_warning(warning);
}

const Rules& RuleKeeper::start(BucketStore& store, uint32_t shard_count, Host host) {
  store_ = &store;
  host_ = std::move(host);
  rules_ = make_first_rules(store, shard_count, configuration_, log_warning);
  if (!rls_) configuration_ = {};
  if (host_.publish) {
    own_digest_ = digest_in_force_ = files_.digest();
  } else {
    files_ = RuleFiles();
    files_.config_text.shrink_to_fit();
  }
  return *rules_;
}

RuleFiles RuleKeeper::read_own_files() {
  RuleFiles files = own_;
  files.read_config();
  if (rls_) files.rls_folder = rls_->read();
  return files;
}

std::vector<std::string> RuleKeeper::reload() {
  std::vector<std::string> warnings;
  try {
    RuleFiles files = read_own_files();
    ConfigFile file = files.parse();
    const auto apply = [&](std::shared_ptr<const RlsConfiguration> rls) {
      file.configuration.rls = std::move(rls);
      std::unique_ptr<const Rules> rules = make_revised_rules(*store_, file.configuration, rules_->policies.history(),
                                                              host_.now_ms(), host_.take_survey, log_warning);
      put_own_in_force(std::move(rules), std::move(file.configuration), host_.publish ? files : RuleFiles());
    };
    if (rls_) {
      warnings = rls_->load(files.rls_folder, apply);
    } else {
      apply(nullptr);
    }
    host_.set_prices(file.prices);
    error_.clear();
    log_info("reloaded the configuration");
    warnings.insert(warnings.begin(), file.warnings.begin(), file.warnings.end());
    for (std::string& warning : host_.tenant_warnings()) warnings.push_back(std::move(warning));
    file.server.shadow = first_file_.server.shadow;
    if (file.server != first_file_.server)
      warnings.emplace_back("the [server] table has changed, which takes a restart");
    for (const std::string& warning : warnings) log_warning(warning);
  } catch (const std::exception& error) {
    note_failure(error);
  }
  malloc_trim(0);
  return warnings;
}

// The policies stay as they are, and so does their history. So the tables need no survey, and nothing is saved.
void RuleKeeper::follow_rls_folder(uint64_t real_ms) {
  std::optional<RlsFolder> folder = rls_ ? rls_->take_change(real_ms) : std::nullopt;
  if (!rls_ || !folder) return;
  const auto apply = [&](std::shared_ptr<const RlsConfiguration> rls) {
    Configuration configuration = configuration_;
    configuration.rls = std::move(rls);
    auto rules = std::make_unique<const Rules>(configuration, rules_->policies.history(), host_.now_ms());
    RuleFiles files = files_;
    files.rls_options = own_.rls_options;
    files.rls_folder = *folder;
    put_own_in_force(std::move(rules), std::move(configuration), std::move(files));
  };
  try {
    // A fault of the TOML file is not mended by a change of the folder.
    const bool blames_folder = error_ == rls_->error();
    const std::vector<std::string> warnings = rls_->load(*folder, apply);
    if (blames_folder) error_.clear();
    log_info("reloaded the rules in " + rls_->path());
    for (const std::string& warning : warnings) log_warning(warning);
  } catch (const std::exception& error) {
    note_failure(error);
  }
  folder.reset();
  malloc_trim(0);
}

void RuleKeeper::put_own_in_force(std::unique_ptr<const Rules> rules, Configuration configuration, RuleFiles files) {
  if (host_.publish) host_.publish(publish_rules(files, rules->policies.history()));
  put_in_force(std::move(rules), std::move(configuration), std::move(files));
  ++reload_count_;
}

void RuleKeeper::put_in_force(std::unique_ptr<const Rules> rules, Configuration configuration, RuleFiles files) {
  host_.switch_to(*rules);
  rules_ = std::move(rules);
  if (rls_) configuration_ = std::move(configuration);
  if (!host_.publish) return;
  files_ = std::move(files);
  digest_in_force_ = files_.digest();
}

void RuleKeeper::note_failure(const std::exception& error) {
  ++failure_count_;
  error_ = error.what();
  log_warning(error_ + "; the old configuration stays in force");
}

void RuleKeeper::add_counts_to(Statistics& statistics) const {
  statistics.reloads = reload_count_;
  statistics.reload_failures = failure_count_;
  statistics.reload_error = error_;
  if (!rls_) return;
  statistics.rls_config_loads = rls_->load_count();
  statistics.rls_config_errors = rls_->error_count();
}

}  // namespace sluice
