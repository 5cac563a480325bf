// The steps of an action on a VM, which a scale set's instances take too.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/azure/emulator/cloud.h"

namespace sluice::emulator {

// What an action does to the VM.
struct Effect {
  std::optional<Power> power = {};  // while the operation runs
  std::string output = {};
};

// `action` is the end of a VM's path, such as "/powerOff". Throws if the VM cannot take it.
Effect effect_of(std::string_view action, const Cloud& cloud, const Call& call, const Resource& vm);

// Both put the VM in the store. The first starts an operation for it, and the second takes one that has been started,
// whose finisher must call finish_action() with the VM's id and serial.
const AsyncOperation& start_action(Cloud& cloud, Resource vm, Effect effect);
void begin_action(Cloud& cloud, Resource vm, std::optional<Power> power, const AsyncOperation& operation);
Outcome finish_action(Cloud& cloud, const AsyncOperation& operation);

// Throws Azure's 409 if the call would change an extension or a run command of a VM that cannot take that now.
void require_ready_for_children(const Call& call, const Resource& vm);

}  // namespace sluice::emulator
