#include "io/azure/emulator/emulator.h"

#include <algorithm>
#include <optional>

#include "engine/admission/bucket.h"
#include "io/azure/emulator/dispatcher.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/state_file.h"
#include "io/base/log.h"
#include "io/state/file_format.h"
#include "io/state/state_folder.h"

namespace sluice::emulator {
namespace {

Cloud& with_resource_types(Cloud& cloud) {
  add_resource_groups(cloud);
  add_provider_registration(cloud);
  add_operation_polling(cloud);
  add_virtual_machines(cloud);
  add_vm_actions(cloud);
  add_scale_sets(cloud);
  return cloud;
}

}  // namespace

class Emulator::Parts {
 public:
  explicit Parts(const EmulatorOptions& options)
      : folder_(options.state_dir.empty() ? nullptr : std::make_unique<StateFolder>(options.state_dir)),
        cloud_(options),
        file_(folder_ ? std::make_unique<StateFile>(options.state_dir, cloud_) : nullptr),
        dispatcher_(with_resource_types(cloud_)) {}

  https::Response handle(const https::Request& request, uint64_t now_ms) {
    advance(now_ms);
    const bool is_read = request.method == "GET" || request.method == "HEAD";
    if (!is_read && !saving_trouble_.empty() && !save()) return not_saved("Nothing was changed");
    https::Response response = dispatcher_.answer(request);
    if (save() || is_read || response.status >= 400) return response;
    return not_saved("The change was made, but a restart would lose it");
  }

  void tick(uint64_t now_ms) {
    if (cloud_.options.time_scale > 1 && now_ms > kLatestScaledNs / kNsPerMs) {
      throw std::runtime_error(
          "--time-scale has run the clock to the year 2230, which is as far as it can go; start again, without "
          "--time-scale or without the saved state");
    }
    advance(now_ms);
    cloud_.operations.retry_overdue(cloud_.now_ms);
    cloud_.buckets.sweep_if_due(cloud_.now_ms);
    save();
  }

  [[nodiscard]] uint64_t now_ms() const { return cloud_.now_ms; }

 private:
  void advance(uint64_t now_ms) {
    cloud_.now_ms = std::max(cloud_.now_ms, now_ms);
    for (const Hooks& hooks : cloud_.hooks) {
      if (hooks.advance) hooks.advance();
    }
    cloud_.operations.finish_due(cloud_.now_ms);
  }

  bool save() {
    try {
      for (const Hooks& hooks : cloud_.hooks) {
        if (file_ && hooks.save) hooks.save();
      }
      if (file_) file_->save();
    } catch (const std::runtime_error& error) {
      const bool is_new = saving_trouble_.empty();
      saving_trouble_ = "the emulator cannot save its state in " + folder_->shown_path() + ": " + error.what();
      if (is_new) log_warning(saving_trouble_ + "; changes are refused until it can");
      return false;
    }
    saving_trouble_.clear();
    cloud_.resources.changed_keys().clear();
    cloud_.operations.changed_ids().clear();
    return true;
  }

  [[nodiscard]] https::Response not_saved(const std::string& effect) const {
    return https::error_response(503, "StateNotSaved", effect + ", because " + saving_trouble_);
  }

  std::unique_ptr<StateFolder> folder_;
  Cloud cloud_;
  std::unique_ptr<StateFile> file_;
  Dispatcher dispatcher_;
  std::string saving_trouble_;
};

Emulator::Emulator(const EmulatorOptions& options) : parts_(std::make_unique<Parts>(options)) {}
Emulator::~Emulator() = default;

https::Response Emulator::handle(const https::Request& request, uint64_t now_ms) {
  return parts_->handle(request, now_ms);
}

void Emulator::tick(uint64_t now_ms) { parts_->tick(now_ms); }
uint64_t Emulator::now_ms() const { return parts_->now_ms(); }

}  // namespace sluice::emulator
