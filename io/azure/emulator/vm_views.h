// What Compute reports of a machine and of what runs in it. No guest runs anything, so each result is an empty one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/azure/emulator/call.h"
#include "io/azure/emulator/resource_store.h"
#include "io/base/json_writer.h"

namespace sluice::emulator {

// One element of `statuses`.
void write_provisioning_status(JsonWriter& json, Provisioning state);

// The store's resources below `scope`, and those of `inherited` whose ids the store lacks, by their ids in lower case.
std::map<std::string, const Resource*> children_in(const ResourceStore& store, const std::string& scope,
                                                   const std::vector<Resource>& inherited);

// With its extensions, and with what the call's $expand or statusOnly asks for. An instance inherits extensions.
std::string vm_json(const ResourceStore& store, const Call& call, const Resource& vm,
                    const std::vector<Resource>& inherited = {});
std::string vm_instance_view_json(const ResourceStore& store, const Resource& vm,
                                  const std::vector<Resource>& inherited = {});

std::string extension_json(const Resource& extension, bool has_instance_view);
std::string run_command_json(const Resource& command, bool has_instance_view);

// The results of runCommand, retrieveBootDiagnosticsData and vmSizes.
std::string run_command_result_json(uint64_t now_ms);
std::string boot_diagnostics_json(const Call& call);
std::string vm_sizes_json();

}  // namespace sluice::emulator
