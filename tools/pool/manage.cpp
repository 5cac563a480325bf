// create, list, show, scale, claim and the like: short forms of the admin port's routes.
#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "tools/admin_options.h"
#include "tools/pool/arguments.h"
#include "tools/pool/health_text.h"
#include "tools/pool/json_values.h"
#include "tools/pool/pool_flags.h"
#include "tools/pool/pool_text.h"
#include "tools/pool/remote.h"
#include "tools/pool/subcommands.h"
#include "tools/pool/target_text.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kLongestWaitSeconds = 3600;

struct Options {
  AdminOptions admin;
  ResourceId id{"default", "default"};
  bool json = false;

  PoolFlags settings;
  std::optional<uint64_t> instances;
  std::optional<std::string> model;
  std::string location = "default";
  std::vector<std::string> zones;
  bool unpaced = false;

  std::optional<std::string> zone;
  double wait_seconds = 60;
  std::optional<double> lifetime_seconds;
  std::string key;
  std::string instance;
  bool with_scale_set = false;
  bool must_delete = false;

  [[nodiscard]] Remote remote() const { return {admin.client(), id}; }
};

Json scale_set_changes(const Options& options) {
  Json body = options.settings.scale_set_changes();
  if (options.instances) body["sku"]["capacity"] = *options.instances;
  if (options.model) {
    Json model = Json::parse(*options.model, nullptr, false);
    if (!model.is_object()) throw std::runtime_error(R"(--model must be a JSON object, such as '{"image":"v2"}')");
    body["properties"]["virtualMachineProfile"] = Json::parse(merged("{}", *options.model));
  }
  return body;
}

// ASCII only, so that no control character reaches a terminal.
int print_json(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', true));
  return kExitSuccess;
}

int print_pool(const Options& options, const Json& entry) {
  if (options.json) return print_json(entry);
  fmt::print("{}", pools_text(Json::array({entry})));
  fmt::print("{}", target_text(entry));
  return kExitSuccess;
}

int create(Options& options) {
  // The pool is created by the last of three requests. Validate it first, so that an error leaves nothing half made.
  options.settings.require_size();
  PoolSpec wanted = options.settings.pool_spec();
  wanted.id = options.id;
  require_valid(wanted);
  Json pool = options.settings.pool_changes();
  pool["properties"]["elasticityProfile"]["maxReadyCapacity"] = wanted.max_ready;
  pool["location"] = options.location;
  pool["properties"]["attachedVirtualMachineScaleSetId"] = id_text(options.id, kScaleSetType);
  Json set = scale_set_changes(options);
  set["location"] = options.location;
  if (!options.zones.empty()) set["zones"] = options.zones;
  if (options.unpaced) set["properties"]["paceOrders"] = false;
  require_compatible(read_scale_set(options.id, body_of(set), "", Edit::put).spec,
                     read_pool(options.id, body_of(pool), "").spec);

  const Remote remote = options.remote();
  const std::string exists = fmt::format("pool {} exists already; `sluice pool scale` changes it", options.id.name);
  if (!remote.find(remote.pool_path()).is_null()) throw std::runtime_error(exists);
  const std::string set_path = path_of(options.id, kScaleSetType);
  if (!remote.find(set_path).is_null() || !remote.create(set_path, set)) remote.call("PATCH", set_path, set);
  remote.call("POST", fmt::format("/subscriptions/{}/providers/Microsoft.StandbyPool/register",
                                  percent_encoded(options.id.subscription)));
  if (!remote.create(remote.pool_path(), pool)) throw std::runtime_error(exists);
  return print_pool(options, remote.entry());
}

int list(Options& options) {
  Json pools;
  pools["value"] = whole_list(options.admin.client(), "/v1/pools");
  if (options.json) return print_json(pools);
  if (pools["value"].empty()) {
    fmt::print("There are no pools. `sluice pool create NAME --keep N` makes one.\n");
  } else {
    fmt::print("{}", pools_text(pools["value"]));
  }
  return kExitSuccess;
}

int show(Options& options) {
  const Remote remote = options.remote();
  if (const Json deleting = remote.entry_if_deleting(); !deleting.is_null()) return print_pool(options, deleting);
  Json entry = remote.entry();
  entry["machines"] = whole_list(remote.client(), remote.pool_path() + "/standbyVirtualMachines");
  entry["instances"] = whole_list(remote.client(), remote.scale_set_path() + "/virtualMachines");
  entry["waits"] = remote.find(remote.pool_path() + "/waits");
  if (options.json) return print_json(entry);

  Json ages;
  if (!entry["waits"].is_null()) {  // an older server has neither route
    for (Json& age : whole_list(remote.client(), remote.pool_path() + "/ages"))
      ages[text_of(age["machine"])] = age["ageSeconds"];
  }
  print_pool(options, entry);
  fmt::print("{}", pool_details_text(entry, ages));
  return kExitSuccess;
}

int scale(Options& options) {
  const Json pool = options.settings.pool_changes();
  const Json set_changes = scale_set_changes(options);
  if (pool.is_null() && set_changes.is_null()) {
    throw std::runtime_error("say what to change: --keep, --max, --min, --instances, --power-state or --model");
  }
  const Remote remote = options.remote();
  // As in `create`, validate the change to the pool first, so that an error leaves the scale set unchanged.
  Json stored = remote.call("GET", remote.pool_path());
  const std::string current = body_of(stored);
  std::string schedules;
  for (const Json& schedule : stored["properties"]["elasticityProfile"]["schedules"])
    schedules += text_of(schedule) + '\n';
  const PoolSpec new_pool = read_pool(options.id, body_of(pool), current, schedules).spec;
  require_valid(new_pool);
  if (options.settings.warm_percent && !new_pool.dynamic) throw std::runtime_error("--warm-percent needs --dynamic");
  if (!set_changes.is_null()) {
    const std::string set_path = remote.scale_set_path();
    if (!pool.is_null()) {
      const std::string set = body_of(remote.call("GET", set_path));
      require_compatible(read_scale_set(options.id, body_of(set_changes), set, Edit::patch_replacing_model).spec,
                         new_pool);
    }
    // A new model that came before the limit would replace every machine at once.
    if (options.model && options.settings.max_unavailable) {
      remote.call("PATCH", remote.pool_path(),
                  {{"properties", {{"rolloutPolicy", pool["properties"]["rolloutPolicy"]}}}});
    }
    remote.call("PATCH", set_path + "?replaceModel=true", set_changes);
  }
  try {
    if (!pool.is_null()) remote.call("PATCH", remote.pool_path(), pool);
  } catch (const std::runtime_error& error) {
    if (set_changes.is_null()) throw;
    throw std::runtime_error(fmt::format("the scale set has been changed, but not the pool: {}", error.what()));
  }
  return print_pool(options, remote.entry());
}

std::string why_claim_waits(const Remote& remote) {
  try {
    Json status = remote.call("GET", remote.pool_path() + "/runtimeViews/latest")["properties"]["status"];
    if (text_of(status["code"]) == "HealthState/degraded") {
      return "the pool is degraded: " + printable_message(text_of(status["message"]));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the claim stands, even if its pool cannot be read
  }
  return "is a provisioner running?";
}

int claim(Options& options) {
  const uint64_t wait_ms = seconds_as_ms("--wait", options.wait_seconds, kLongestWaitSeconds);
  Json body;
  body["waitSeconds"] = options.wait_seconds;
  if (options.zone) body["zone"] = *options.zone;
  if (options.lifetime_seconds) {
    body["lifetimeSeconds"] = static_cast<double>(seconds_as_ms("--lifetime", *options.lifetime_seconds)) / 1000;
  }
  if (printable_message(options.key) != options.key) throw std::runtime_error("--key cannot hold control characters");
  const Remote remote = options.remote();
  Json instance =
      Json::parse(remote.client().call({"POST", remote.scale_set_path() + "/claim", body_of(body), options.key},
                                       std::chrono::seconds(wait_ms / 1000 + 30)));
  if (options.json) {
    print_json(instance);
  } else {
    fmt::print("{}", instance_text(instance));
  }
  if (wait_ms == 0 || text_of(instance["state"]) == "Running") return kExitSuccess;
  fmt::print(stderr, "sluice: {} is yours, but does not run yet; {}\n", printable(text_of(instance["name"])),
             why_claim_waits(remote));
  return kExitNotAdmitted;
}

int release(Options& options) {
  if (options.instance.empty()) throw std::runtime_error("the instance's name cannot be empty");
  const Remote remote = options.remote();
  const Json answer = remote.remove(remote.scale_set_path() + "/virtualMachines/" + percent_encoded(options.instance),
                                    options.must_delete ? "" : "?reuse=true");
  fmt::print("released {}{}\n", printable(options.instance),
             answer.contains("reused") ? "; its machine is back in the pool" : "");
  return kExitSuccess;
}

int roll_back(Options& options) {
  const Remote remote = options.remote();
  remote.call("POST", remote.pool_path() + "/rollback");
  return print_pool(options, remote.entry());
}

int orders(Options& options) {
  Json open;
  open["value"] = whole_list(options.admin.client(),
                             options.id.name.empty() ? "/v1/orders" : path_of(options.id, kPoolType) + "/orders");
  if (options.json) return print_json(open);
  fmt::print("{}", orders_text(open["value"]));
  return kExitSuccess;
}

int events(Options& options) {
  Json history;
  history["value"] = whole_list(options.admin.client(), path_of(options.id, kPoolType) + "/events");
  if (options.json) return print_json(history);
  fmt::print("{}", events_text(history["value"]));
  return kExitSuccess;
}

int report_dead(Options& options) {
  if (options.instance.empty()) throw std::runtime_error("the machine's name cannot be empty");
  const Remote remote = options.remote();
  const std::string machine = percent_encoded(options.instance);
  if (!remote.find(remote.scale_set_path() + "/virtualMachines/" + machine).is_null()) {
    throw std::runtime_error(printable(options.instance) + " is an instance; `sluice pool release` deletes it");
  }
  remote.call("DELETE", remote.pool_path() + "/standbyVirtualMachines/" + machine);
  fmt::print("{} will be deleted and replaced\n", printable(options.instance));
  return kExitSuccess;
}

int delete_pool(Options& options) {
  const Remote remote = options.remote();
  remote.remove(options.with_scale_set ? remote.scale_set_path() : remote.pool_path());
  fmt::print("deleted {}{}\n", printable(options.id.name),
             options.with_scale_set ? ", its scale set and its instances" : "; its scale set and any instances stay");
  return kExitSuccess;
}

}  // namespace

std::list<Command> manage_commands() {
  const auto options = std::make_shared<Options>();
  Options& given = *options;
  const Argument json{"--json", &given.json, "Print JSON"};
  std::list<Command> commands;
  const auto add = [&](const char* name, const char* summary, int (*run)(Options&), std::vector<Argument> arguments) {
    if (run != list) {
      arguments.insert(arguments.begin(), {"NAME", &given.id.name, "The pool", "", run != orders});
      arguments.push_back({"--subscription", &given.id.subscription, "The pool's subscription", "NAME"});
      arguments.push_back({"--resource-group", &given.id.group, "The pool's resource group", "NAME"});
    }
    given.admin.add_to(arguments);
    commands.push_back({name, summary, std::move(arguments), [options, run] { return run(*options); }});
  };

  std::vector<Argument> settings;
  given.settings.add_size_to(settings);
  given.settings.add_behaviour_to(settings);
  settings.insert(settings.end(),
                  {{"--instances", &given.instances, "Scale out or in to this many instances", "N"},
                   {"--model", &given.model, "What the provisioner is to build; a new one replaces the pooled", "JSON"},
                   json});
  std::vector<Argument> new_settings = settings;
  new_settings.insert(new_settings.end(),
                      {{"--zone", &given.zones, "Spread the machines over this zone too", "ZONE"},
                       {"--location", &given.location, "The region whose buckets the orders pay", "REGION"},
                       {"--unpaced", &given.unpaced, "Release orders without paying the buckets"}});

  add("create", "Make a pool, and a scale set of the same name", create, new_settings);
  add("list", "Show every pool", list, {json});
  add("show", "Show a pool, its machines and its instances", show, {json});
  add("scale", "Change a pool's size, state or model, or its number of instances", scale, settings);
  add("claim", "Take an instance; exits 1 if it does not run in time", claim,
      {{"--zone", &given.zone, "From this zone", "ZONE"},
       {"--wait", &given.wait_seconds, "How long to wait for it to run; 0 answers at once", "SECONDS"},
       {"--lifetime", &given.lifetime_seconds, "Delete it after this long", "SECONDS"},
       {"--key", &given.key, "A claim repeated with this key gets the same instance", "TEXT"},
       json});
  add("release", "Delete an instance, or return it to a pool that reuses them", release,
      {{"INSTANCE", &given.instance, "Its name", "", true}, {"--delete", &given.must_delete, "Never reuse it"}});
  add("rollback", "Take a rollout back, and restore the earlier model", roll_back, {json});
  add("orders", "Show the open orders of a pool, or of all: with whom, and for how long", orders, {json});
  add("events", "Show what has happened to a pool", events, {json});
  add("report-dead", "Have a pooled machine deleted and replaced", report_dead,
      {{"MACHINE", &given.instance, "Its name", "", true}});
  add("delete", "Delete a pool and its pooled machines", delete_pool,
      {{"--scale-set", &given.with_scale_set, "Delete its scale set and the instances too"}});
  return commands;
}

}  // namespace sluice::pools
