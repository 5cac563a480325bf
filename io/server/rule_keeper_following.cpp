// A node that follows the rules of a cluster's leader, and only watches its own files.
#include <malloc.h>

#include <filesystem>

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/server/rule_keeper.h"

namespace sluice {
namespace {

ConfigFile parse_with_rls(const RuleFiles& files) {
  ConfigFile file = files.parse();
  if (files.rls_options) file.configuration.rls = parse_rls_folder(files.rls_folder, *files.rls_options).configuration;
  return file;
}

}  // namespace

// A pipe cannot be read a second time.
bool RuleKeeper::files_differ() {
  const std::pair stamps{stamp_rls_folder(own_.config_path), rls_ ? stamp_rls_folder(rls_->path()) : RlsFolderStamp{}};
  std::error_code no_such_file;
  if (stamps != own_stamps_ &&
      std::filesystem::status(own_.config_path, no_such_file).type() != std::filesystem::file_type::fifo) {
    own_stamps_ = stamps;
    own_digest_ = 0;
    thrown_by([&] {
      RuleFiles files = own_;
      files.read_config();
      if (rls_) files.rls_folder = read_rls_folder(rls_->path());
      own_digest_ = files.digest();
    });
  }
  return own_digest_ != digest_in_force_;
}

std::vector<std::string> RuleKeeper::check_own_files() {
  std::vector<std::string> warnings;
  try {
    const RuleFiles files = read_own_files();
    warnings = parse_with_rls(files).warnings;
    error_.clear();
    own_digest_ = files.digest();
    if (own_digest_ != digest_in_force_) {
      warnings.emplace_back(
          "this node follows the leader's rules, and applies its own files only when it leads; reload the leader, "
          "which `sluice cluster status` names");
    }
    for (const std::string& warning : warnings) log_warning(warning);
  } catch (const std::exception& error) {
    note_failure(error);
  }
  malloc_trim(0);
  return warnings;
}

// A leader of a later release may have a file that this one cannot read. Then its own rules, under the leader's seed,
// at least let this node read requests and forward them.
std::string RuleKeeper::adopt(std::string_view published, const std::function<void()>& empty_tables) {
  uint64_t seed = rules_->policies.history().seed();
  const auto take = [&](RuleFiles files, const LimitHistory& history) {
    ConfigFile file = parse_with_rls(files);
    auto rules = std::make_unique<const Rules>(file.configuration, history, history.changed_ms());
    if (!empty_tables) save_adopted(rules->policies.history(), false);
    put_in_force(std::move(rules), std::move(file.configuration), std::move(files));
    host_.set_prices(file.prices);
  };
  std::exception_ptr error = thrown_by([&] {
    const LimitHistory history = history_in(published);
    seed = history.seed();
    take(files_in(published), history);
  });
  if (error) is_store_in_step_ = false;
  if (error && empty_tables) thrown_by([&] { take(files_, LimitHistory(seed)); });
  if (empty_tables) {
    empty_tables();
    if (!error) error = thrown_by([&] { save_adopted(rules_->policies.history(), true); });
  } else if (!error) {
    ++reload_count_;
    log_info("this node has taken the leader's new rules");
  }
  malloc_trim(0);
  return error ? cause_of(error) : "";
}

// Once the store has missed a history, it takes no other until the tables have been emptied.
void RuleKeeper::save_adopted(const LimitHistory& history, bool has_started_over) {
  if (!has_started_over && !is_store_in_step_) return;
  is_store_in_step_ = false;
  has_started_over ? store_->start_over(history) : store_->save_history(history);
  store_->upgrade_format(history);
  is_store_in_step_ = true;
}

}  // namespace sluice
