// Each add_ function puts some routes into the cloud, and is defined in the file of its name.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/azure/emulator/cloud.h"

namespace sluice::emulator {

inline const std::string kGroupPattern = "/subscriptions/*/resourceGroups/*";
inline const std::string kVmPattern = kGroupPattern + "/providers/Microsoft.Compute/virtualMachines/*";

void add_resource_groups(Cloud& cloud);
void add_provider_registration(Cloud& cloud);
void add_operation_polling(Cloud& cloud);
void add_virtual_machines(Cloud& cloud);
void add_vm_actions(Cloud& cloud);
void add_scale_sets(Cloud& cloud);  // with standby pools and autoscale settings

// Throws Azure's 409 if the provider is one of the cloud's, and the subscription has not registered it.
void require_registered(const Cloud& cloud, const std::string& subscription, std::string_view provider);

// The VM in a call's path. Throws Azure's 404.
const Resource& vm_in(const Cloud& cloud, const Call& call);
// Or soon will be.
bool is_running(const Resource& vm);

// What has extensions or run commands: a VM, a scale set or an instance. They are kept in the store, below its id, so
// whoever deletes it calls `resources.erase(id)`.
struct Parent {
  std::string id;
  std::string location;
  std::vector<Resource> inherited = {};  // children that it has from its scale set, and that the store does not have
};
// Finds the parent in a call's path, or throws. It may also refuse a call that is not a GET.
using FindParent = std::function<Parent(const Call&)>;

// PUT, PATCH, GET, DELETE and the list, below `parent_pattern`. Both are in vm_children.cpp.
void add_extensions(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent);
void add_run_commands(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent);

}  // namespace sluice::emulator
