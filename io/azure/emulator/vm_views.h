// What Compute reports of a machine and of what runs in it. No guest runs anything, so each result is an empty one.
#pragma once

#include <cstdint>
#include <string>

#include "io/azure/emulator/call.h"
#include "io/azure/emulator/resource_store.h"

namespace sluice::emulator {

// With its extensions, and with what the call's $expand or statusOnly asks for.
std::string vm_json(const ResourceStore& store, const Call& call, const Resource& vm);
std::string vm_instance_view_json(const ResourceStore& store, const Resource& vm);

std::string extension_json(const Resource& extension, bool has_instance_view);
std::string run_command_json(const Resource& command, bool has_instance_view);

// The results of runCommand, retrieveBootDiagnosticsData and vmSizes.
std::string run_command_result_json(uint64_t now_ms);
std::string boot_diagnostics_json(const Call& call);
std::string vm_sizes_json();

}  // namespace sluice::emulator
