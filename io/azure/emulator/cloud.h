// What the emulator's resource types share. To add one, write a function like those of resource_types.h, and call it
// from Emulator's constructor. In it:
//
//   - add_provider(), if the provider is new;
//   - route() each method and path. The handler checks everything, then changes things, then answers;
//   - operations.define() each kind of asynchronous work, which a handler then start()s;
//   - keep resources in `resources`, which gives them their buckets, saves them and deletes them with their group.
//     A type that keeps its own state saves and deletes it through add_hooks().
//
// definitions.h does most of a PUT, PATCH, DELETE or list, and virtual_machines.cpp is the one to copy from. One thread
// does everything, and no handler waits.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/azure/emulator/buckets.h"
#include "io/azure/emulator/call.h"
#include "io/azure/emulator/emulator.h"
#include "io/azure/emulator/operation_table.h"
#include "io/azure/emulator/resource_store.h"

namespace sluice::emulator {

// The kind of operation whose finisher only calls Cloud::settle().
inline constexpr const char* kProvisionKind = "provision";

// It may throw ArmError or pools::Refusal.
using Handler = std::function<https::Response(const Call&)>;

struct Provider {
  std::string name = {};  // "Microsoft.Compute"
  // Until a subscription has registered it, a PUT of one of its resources is refused.
  bool starts_registered = false;
  std::vector<std::string> resource_types = {};
};

// Any of these may be left empty.
struct Hooks {
  // `now_ms` may have moved. Called before each request and at each tick, before operations are finished.
  std::function<void()> advance = {};
  // Under --state, called before each answer and at each tick, ahead of the emulator's own commit. If it throws,
  // changes are refused until it succeeds.
  std::function<void()> save = {};
  // Deletes what the type has in a group that is being deleted. Called until it returns true: nothing is left.
  std::function<bool(const std::string& subscription, const std::string& group)> empty_group = {};
};

class Cloud {
 public:
  explicit Cloud(const EmulatorOptions& emulator_options);

  // The folder of `options.state_dir` exists and is locked, and the saved resources are read, before any type is added.
  const EmulatorOptions options;
  // Azure's clock, in Unix milliseconds. While a type is added, it may move this on to the time of its saved state.
  uint64_t now_ms = 0;
  uint64_t last_serial = 0;
  ResourceStore resources;
  OperationTable operations;
  Buckets buckets;
  std::vector<Provider> providers;
  std::map<std::string, std::map<std::string, Handler>> handlers;  // by pattern, then by method
  std::vector<Hooks> hooks;

  // `pattern` is like "/subscriptions/*/resourceGroups/*", in the letter case that ids should have. Spell a pattern in
  // one way only.
  void route(const std::string& method, const std::string& pattern, Handler handler);
  // Adds the resource types to the provider of that name, if there is one already.
  void add_provider(Provider provider);
  void add_hooks(Hooks added) { hooks.push_back(std::move(added)); }

  [[nodiscard]] uint64_t new_serial() { return ++last_serial; }

  // Fills in the rest of the operation. Its finisher is first called after `duration_ms`, or the configured time.
  const AsyncOperation& start(AsyncOperation operation, std::optional<uint64_t> duration_ms = {});
  // Starts an operation on a resource of the store, and puts the resource, in that state. When the operation ends, the
  // state is `succeeded`, or after `deleting` the resource is gone. Throws ArmError if there is no room.
  const AsyncOperation& provision(Resource resource, Provisioning state);
  // For a finisher of another kind: does what provision()'s does, and returns the resource if it is still there.
  const Resource* settle(const AsyncOperation& operation);

  // The answer to a POST or DELETE: 202, with Azure-AsyncOperation, Location and Retry-After.
  [[nodiscard]] https::Response accepted(const Call& call, const AsyncOperation& operation) const;
  // The answer to a PUT or PATCH: the resource, with Azure-AsyncOperation and Retry-After.
  [[nodiscard]] https::Response in_progress(const Call& call, const AsyncOperation& operation, unsigned status,
                                            std::string resource_json) const;
  // How long a client should wait before it polls, in whole seconds of real time.
  [[nodiscard]] https::Header retry_after(const AsyncOperation& operation) const;
};

}  // namespace sluice::emulator
