#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace sluice::emulator {

// The numbers of both enums are in saved state.
enum class Provisioning : uint8_t { succeeded, creating, updating, deleting };
enum class Power : uint8_t { running, starting, stopped, stopping, deallocated, deallocating, hibernated, hibernating };
constexpr uint64_t greatest(Provisioning) { return static_cast<uint64_t>(Provisioning::deleting); }
constexpr uint64_t greatest(Power) { return static_cast<uint64_t>(Power::hibernating); }

// As `provisioningState` spells it.
std::string_view name_of(Provisioning state);

struct Resource {
  std::string id = {};
  std::string location = {};    // as checked_location() gives it
  std::string document = "{}";  // JSON, without secrets
  uint64_t serial = 0;          // tells it from earlier resources of the same id
  Provisioning provisioning = Provisioning::succeeded;
  // Operations may overlap, and only the latest one settles a state. These are the serials of the latest.
  uint64_t provisioning_operation = 0;
  uint64_t power_operation = 0;
  Power power = Power::running;  // of a VM
  bool is_generalized = false;
};

// Resources by id, in any letter case. A pointer or a reference lasts until its resource is erased.
class ResourceStore {
 public:
  static constexpr size_t kMostDocumentBytes = 512 << 10;
  static constexpr size_t kMostBytes = 256 << 20;

  explicit ResourceStore(size_t most_resources) : most_resources_(most_resources) {}

  [[nodiscard]] const Resource* find(std::string_view id) const;
  // Throws Azure's 404.
  [[nodiscard]] const Resource& at(std::string_view id) const;
  // Visits what lies below `id`, at any depth, in the order of their ids in lower case, until `visitor` returns false.
  // It starts after the id `after`, if that is given.
  void visit_below(std::string_view id, const std::function<bool(const Resource&)>& visitor,
                   std::string_view after = {}) const;

  // Throws ArmError if put() would pass a bound. Call it before changing anything.
  void require_room(const Resource& resource) const;
  // Adds or replaces. An id keeps its first spelling.
  const Resource& put(Resource resource);
  // Erases the resource, if there is one, and all that lies below it.
  void erase(std::string_view id);

  // The ids, in lower case, that were put or erased since the caller last cleared this.
  [[nodiscard]] std::set<std::string>& changed_keys() { return changed_keys_; }

 private:
  size_t most_resources_;
  size_t bytes_ = 0;
  std::map<std::string, Resource> by_key_;
  std::set<std::string> changed_keys_;
};

}  // namespace sluice::emulator
