// The disks in the document of a VM or of an instance.
#pragma once

#include <string>
#include <string_view>

#include "io/azure/emulator/document.h"

namespace sluice::emulator {

inline constexpr std::string_view kDataDisksPath = "properties.storageProfile.dataDisks";

// Gives the disks the names and ids that Azure would, unless they have them. `id` is of anything in the VM's group.
// Throws if there are too many.
void fill_in_storage(Document& vm, std::string_view id, const std::string& vm_name);

// Those that are marked `toBeDetached`.
void drop_detached_disks(Document& vm);

}  // namespace sluice::emulator
