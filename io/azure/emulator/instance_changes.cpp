// What a PUT can give an instance of its own.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "io/azure/emulator/scale_set_types.h"
#include "io/azure/emulator/vm_disks.h"
#include "io/base/text.h"
#include "io/pools/secrets.h"

namespace sluice::emulator {
namespace {

using Disks = std::vector<std::string>;  // each as JSON

// The notes. The first is a patch of what the instance inherits, except that its data disks are added to the model's.
constexpr std::string_view kChanges = "changes";
constexpr std::string_view kOwnDisks = "changes.properties.storageProfile.dataDisks";
// The model's disks that the instance has changed or detached. One that the model has changed since is not among them.
constexpr std::string_view kReplacedDisks = "replacedDisks";

constexpr const char* kOwnPaths[] = {"tags", "properties.licenseType", "properties.protectionPolicy"};
// clang-format off
constexpr const char* kReadOnlyPaths[] = {
    "id", "name", "type", "etag", "instanceId", "source", "resources", "properties.instanceView",
    "properties.latestModelApplied", "properties.modelDefinitionApplied", "properties.provisioningState",
    "properties.timeCreated", "properties.vmId"};
// clang-format on

// A disk that has none comes last.
double lun_of(const std::string& disk) {
  const std::string lun = Document(disk).json("lun");
  return lun.empty() ? HUGE_VAL : std::strtod(lun.c_str(), nullptr);
}

void note_disks(Document& notes, Document& body, const Document& inherited) {
  drop_detached_disks(body);
  Document named(body.json());
  fill_in_storage(named, inherited.text("id"), inherited.text("name"));
  const Disks given = body.elements(kDataDisksPath);
  Disks replaced = inherited.elements(kDataDisksPath);
  Disks own;
  for (size_t at = 0; at < given.size(); ++at) {
    const Document disk(given[at]);
    const auto same = std::find_if(replaced.begin(), replaced.end(), [&](const std::string& of_model) {
      return disk.first_difference_from(Document(of_model)).empty();
    });
    if (same != replaced.end()) {
      replaced.erase(same);
    } else {
      own.push_back(named.json(fmt::format("{}.{}", kDataDisksPath, at)));
    }
  }
  notes.set_elements(kOwnDisks, own);
  notes.set_elements(kReplacedDisks, replaced);
}

// The rest of a body may only repeat what the instance inherits.
void require_unchanged(Document rest, const Document& inherited) {
  for (const char* path : kOwnPaths) rest.erase(path);
  for (const char* path : kReadOnlyPaths) rest.erase(path);
  for (const std::string_view path : {kDataDisksPath, std::string_view("sku.capacity")}) rest.erase(path);
  if (!rest.text("location").empty()) rest.set("location", checked_location(rest.text("location")));
  pools::remove_secrets(rest.root());
  const std::string path = rest.first_difference_from(inherited);
  if (path.empty()) return;
  if (path == "properties.hardwareProfile.vmSize" || path == "sku.name" || path == "location" ||
      path.starts_with("zones")) {
    throw ArmError(409, "PropertyChangeNotAllowed",
                   fmt::format("Changing property '{}' is not allowed. An instance has it from its scale set.", path));
  }
  throw not_modelled(fmt::format("a change to {} of one instance", in_quotes(path)));
}

}  // namespace

void note_changes(Document& notes, Document body, const Document& inherited) {
  body.normalise_tags();
  body.normalise_types();
  std::ignore = body.text("properties.licenseType");
  if (body.has(kDataDisksPath)) note_disks(notes, body, inherited);
  Document changes(notes.json(kChanges));
  for (const char* path : kOwnPaths) {
    if (!body.has(path)) continue;
    Document change;
    change.set_json(path, body.json(path));
    changes.patch(std::move(change));
    // An SDK writes back no tags as empty ones.
    if (body.json(path) == (inherited.has(path) ? inherited.json(path) : "{}")) changes.erase(path);
  }
  notes.set_json(kChanges, changes.json());
  require_unchanged(std::move(body), inherited);
}

void apply_changes(const Document& notes, Document& inherited) {
  Disks disks = inherited.elements(kDataDisksPath);
  inherited.patch(Document(notes.json(kChanges)));
  if (!notes.has(kOwnDisks)) return;
  for (const std::string& replaced : notes.elements(kReplacedDisks)) std::erase(disks, replaced);
  std::multimap<double, std::string> by_lun;
  for (const std::string& disk : disks) by_lun.emplace(lun_of(disk), disk);
  for (const std::string& disk : notes.elements(kOwnDisks)) {
    const double lun = lun_of(disk);
    if (lun == HUGE_VAL || !by_lun.contains(lun)) by_lun.emplace(lun, disk);
  }
  disks.clear();
  for (const auto& entry : by_lun) disks.push_back(entry.second);
  inherited.set_elements(kDataDisksPath, disks);
}

void restore_model_disks(Document& notes) {
  Disks own = notes.elements(kOwnDisks);
  for (const std::string& replaced : notes.elements(kReplacedDisks)) {
    const double lun = lun_of(replaced);
    std::erase_if(own, [&](const std::string& disk) { return lun_of(disk) == lun; });
  }
  if (notes.has(kOwnDisks)) notes.set_elements(kOwnDisks, own);
  notes.erase(kReplacedDisks);
}

}  // namespace sluice::emulator
