#include "io/azure/emulator/vm_disks.h"

#include <fmt/format.h>

#include "io/azure/emulator/ids.h"

namespace sluice::emulator {
namespace {

constexpr size_t kMostDataDisks = 64;

void name_disk(Document& vm, const std::string& path, const std::string& group_id, const std::string& name) {
  const std::string given_id = vm.text(path + ".managedDisk.id");
  vm.set_if_absent(path + ".name", given_id.empty() ? name : name_of(given_id));
  const std::string id = fmt::format("{}/providers/Microsoft.Compute/disks/{}", group_id, vm.text(path + ".name"));
  if (!vm.has(path + ".vhd")) vm.set_if_absent(path + ".managedDisk.id", id);
}

}  // namespace

void fill_in_storage(Document& vm, std::string_view id, const std::string& vm_name) {
  const std::string group_id = ancestor_of(id, kGroupDepth);
  name_disk(vm, "properties.storageProfile.osDisk", group_id, vm_name + "_OsDisk_1");
  vm.set_if_absent("properties.storageProfile.osDisk.createOption", "FromImage");
  const size_t count = vm.array_size(kDataDisksPath);
  if (count > kMostDataDisks) {
    throw ArmError(409, "OperationNotAllowed", fmt::format("A VM has at most {} data disks.", kMostDataDisks));
  }
  if (count == 0) vm.set_json(kDataDisksPath, "[]");
  for (size_t at = 0; at < count; ++at) {
    const std::string path = fmt::format("{}.{}", kDataDisksPath, at);
    const std::string lun = vm.json(path + ".lun");
    const bool is_number = !lun.empty() && lun.find_first_not_of("0123456789") == lun.npos;
    name_disk(vm, path, group_id, fmt::format("{}_disk_{}", vm_name, is_number ? lun : std::to_string(at)));
  }
}

void drop_detached_disks(Document& vm) {
  if (!vm.has(kDataDisksPath)) return;
  std::vector<std::string> kept;
  for (size_t at = 0; at < vm.array_size(kDataDisksPath); ++at) {
    const std::string path = fmt::format("{}.{}", kDataDisksPath, at);
    if (vm.has(path) && !vm.flag(path + ".toBeDetached")) kept.push_back(vm.json(path));
  }
  vm.set_elements(kDataDisksPath, kept);
}

}  // namespace sluice::emulator
