#pragma once

#include "io/azure/emulator/document.h"
#include "io/azure/emulator/resource_store.h"

namespace sluice::emulator {

// Adds the ids that Azure gives to the managed identities in a view of the resource. They are made up, and are the same
// at each call.
void fill_in_identity(Document& view, const Resource& resource);

}  // namespace sluice::emulator
