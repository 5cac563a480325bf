#include "io/azure/emulator/vm_views.h"

#include <fmt/format.h>

#include <vector>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/identity.h"
#include "io/azure/emulator/ids.h"
#include "io/base/json_writer.h"
#include "tables/ascii_case.h"

namespace sluice::emulator {
namespace {

void write_status(JsonWriter& json, std::string_view code, std::string_view display) {
  json.begin_object();
  json.member("code", code);
  json.member("level", "Info");
  json.member("displayStatus", display);
  json.end_object();
}

void write_power_statuses(JsonWriter& json, const Resource& vm) {
  // By Power. A hibernated VM is a deallocated one with one more status.
  constexpr std::string_view kWords[] = {"running",     "starting",     "stopped",     "stopping",
                                         "deallocated", "deallocating", "deallocated", "deallocating"};
  const bool is_booting = vm.provisioning == Provisioning::creating;
  const std::string word(kWords[static_cast<size_t>(is_booting ? Power::starting : vm.power)]);
  if (vm.is_generalized) write_status(json, "OSState/generalized", "VM generalized");
  write_status(json, "PowerState/" + word, "VM " + word);
  if (vm.power == Power::hibernated) write_status(json, "HibernationState/Hibernated", "VM hibernated");
}

std::string json_array(const std::vector<std::string>& elements) {
  return fmt::format("[{}]", fmt::join(elements, ","));
}

std::string extension_instance_view_json(const Resource& extension) {
  const Document document(extension.document);
  return json_object([&](JsonWriter& json) {
    json.member("name", name_of(extension.id));
    json.member("type", document.text("properties.publisher") + '.' + document.text("properties.type"));
    json.member("typeHandlerVersion", document.text("properties.typeHandlerVersion"));
    json.begin_array("statuses");
    write_provisioning_status(json, extension.provisioning);
    json.end_array();
  });
}

std::vector<std::string> views_of_extensions(const ResourceStore& store, const Resource& vm,
                                             const std::vector<Resource>& inherited,
                                             std::string (*view)(const Resource&)) {
  std::vector<std::string> views;
  for (const auto& entry : children_in(store, vm.id + "/extensions", inherited)) views.push_back(view(*entry.second));
  return views;
}

void write_disk(JsonWriter& json, const std::string& name) {
  if (name.empty()) return;
  json.begin_object();
  json.member("name", name);
  json.begin_array("statuses");
  write_provisioning_status(json, Provisioning::succeeded);
  json.end_array();
  json.end_object();
}

}  // namespace

void write_provisioning_status(JsonWriter& json, Provisioning state) {
  write_status(json, "ProvisioningState/" + lower_case(name_of(state)),
               state == Provisioning::succeeded ? "Provisioning succeeded" : name_of(state));
}

std::map<std::string, const Resource*> children_in(const ResourceStore& store, const std::string& scope,
                                                   const std::vector<Resource>& inherited) {
  std::map<std::string, const Resource*> by_key;
  store.visit_below(scope, [&](const Resource& child) { return by_key.emplace(lower_case(child.id), &child).second; });
  for (const Resource& child : inherited) by_key.emplace(lower_case(child.id), &child);
  return by_key;
}

std::string vm_json(const ResourceStore& store, const Call& call, const Resource& vm,
                    const std::vector<Resource>& inherited) {
  Document view = view_of(vm);
  fill_in_identity(view, vm);
  if (!call.expands("userData")) view.erase("properties.userData");
  if (call.expands("instanceView") || equal_folded(call.query("statusOnly"), "true")) {
    view.set_json("properties.instanceView", vm_instance_view_json(store, vm, inherited));
  }
  const auto extensions =
      views_of_extensions(store, vm, inherited, [](const Resource& one) { return extension_json(one, false); });
  if (!extensions.empty()) view.set_json("resources", json_array(extensions));
  return view.json();
}

std::string vm_instance_view_json(const ResourceStore& store, const Resource& vm,
                                  const std::vector<Resource>& inherited) {
  const Document document(vm.document);
  const auto extensions = views_of_extensions(store, vm, inherited, extension_instance_view_json);
  return json_object([&](JsonWriter& json) {
    const std::string computer_name = document.text("properties.osProfile.computerName");
    json.member("computerName", computer_name.empty() ? name_of(vm.id) : computer_name);
    json.begin_array("disks");
    write_disk(json, document.text("properties.storageProfile.osDisk.name"));
    for (size_t at = 0; at < document.array_size("properties.storageProfile.dataDisks"); ++at) {
      write_disk(json, document.text(fmt::format("properties.storageProfile.dataDisks.{}.name", at)));
    }
    json.end_array();
    if (!extensions.empty()) json.member("extensions", JsonRaw{json_array(extensions)});
    json.begin_array("statuses");
    write_provisioning_status(json, vm.provisioning);
    write_power_statuses(json, vm);
    json.end_array();
  });
}

std::string extension_json(const Resource& extension, bool has_instance_view) {
  Document view = view_of(extension);
  if (has_instance_view) view.set_json("properties.instanceView", extension_instance_view_json(extension));
  return view.json();
}

std::string run_command_json(const Resource& command, bool has_instance_view) {
  Document view = view_of(command);
  if (has_instance_view) {
    view.set_json("properties.instanceView",
                  command.provisioning == Provisioning::succeeded
                      ? R"({"executionState":"Succeeded","exitCode":0,"output":"","error":"",)"
                        R"("executionMessage":"The emulator runs no script."})"
                      : R"({"executionState":"Running"})");
  }
  return view.json();
}

std::string run_command_result_json(uint64_t now_ms) {
  return json_object([&](JsonWriter& json) {
    json.begin_array("value");
    json.begin_object();
    json.member("code", "ProvisioningState/succeeded");
    json.member("level", "Info");
    json.member("displayStatus", "Provisioning succeeded");
    json.member("message", "Enable succeeded: \n[stdout]\n\n[stderr]\n");
    json.member("time", time_text(now_ms));
    json.end_object();
    json.end_array();
  });
}

// The links lead back here, where they get a 404 that says so, and not to a host that somebody may own.
std::string boot_diagnostics_json(const Call& call) {
  return json_object([&](JsonWriter& json) {
    json.member("consoleScreenshotBlobUri", call.request.origin + "/bootdiagnostics/screenshot.bmp");
    json.member("serialConsoleLogBlobUri", call.request.origin + "/bootdiagnostics/serialconsole.log");
  });
}

// The Dsv3 series, whose numbers follow from the cores.
std::string vm_sizes_json() {
  return json_object([](JsonWriter& json) {
    json.begin_array("value");
    for (const int cores : {2, 4, 8, 16, 32, 48, 64}) {
      json.begin_object();
      json.member("name", fmt::format("Standard_D{}s_v3", cores));
      json.member("numberOfCores", cores);
      json.member("osDiskSizeInMB", 1'047'552);
      json.member("resourceDiskSizeInMB", cores * 8192);
      json.member("memoryInMB", cores * 4096);
      json.member("maxDataDiskCount", std::min(cores * 2, 32));
      json.end_object();
    }
    json.end_array();
  });
}

}  // namespace sluice::emulator
