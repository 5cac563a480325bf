// create, list, show, scale, claim and the like: short forms of the admin port's routes.
#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "tables/routes/route_pattern.h"
#include "tools/admin_options.h"
#include "tools/pool/arguments.h"
#include "tools/pool/health_text.h"
#include "tools/pool/pool_flags.h"
#include "tools/pool/subcommands.h"
#include "tools/pool/target_text.h"
#include "tools/report/text_table.h"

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
};

std::string path_of(const ResourceId& id, std::string_view type) {
  if (id.subscription.empty() || id.group.empty() || id.name.empty()) {
    throw std::runtime_error("the name, --subscription and --resource-group cannot be empty");
  }
  return id_text({percent_encoded(id.subscription), percent_encoded(id.group), percent_encoded(id.name)}, type);
}

std::string body_of(const Json& value) {
  return value.is_null() ? "" : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// Every item of a list, from all of its pages. Only the query of a nextLink is used, so that the token goes to no other
// server than the one that the user named.
Json whole_list(const AdminClient& client, const std::string& path) {
  Json items = Json::array();
  for (std::string query;;) {
    Json page = Json::parse(client.call({"GET", path + query}));
    for (Json& item : page["value"]) items.push_back(std::move(item));
    const std::string link = text_of(page["nextLink"]);
    if (link.find('?') == std::string::npos) return items;
    query = link.substr(link.find('?'));
  }
}

// The named pool and its scale set, on the server.
class Remote {
 public:
  explicit Remote(const Options& options)
      : client_(options.admin.client()), id_(options.id), pool_path_(path_of(id_, kPoolType)) {}

  Json call(const char* method, const std::string& path, const Json& body = {}) const {
    return Json::parse(client_.call({method, path, body_of(body)}));
  }

  // Gets a resource. Returns JSON null if the server answers 404.
  [[nodiscard]] Json find(const std::string& path) const {
    try {
      return call("GET", path);
    } catch (const AdminRefusal& refusal) {
      if (refusal.status != 404) throw;
      return {};
    }
  }

  // Under --azure-shapes, deleting what does not exist succeeds. Reading it first keeps a typing error from passing.
  Json remove(const std::string& path, const char* query = "") const {
    call("GET", path);
    return Json::parse(client_.call({"DELETE", path + query}), nullptr, false);
  }

  // Creates a resource. Returns false if it exists, even if another client made it only a moment ago.
  [[nodiscard]] bool create(const std::string& path, const Json& body) const {
    try {
      call("PUT", path + "?createOnly=true", body);
      return true;
    } catch (const AdminRefusal& refusal) {
      if (refusal.code != "AlreadyExists") throw;
      return false;
    }
  }

  [[nodiscard]] const AdminClient& client() const { return client_; }
  [[nodiscard]] const std::string& pool_path() const { return pool_path_; }

  // The path of the scale set that the pool serves. Instances outlive their pool, so if the pool is gone, this falls
  // back to the scale set of the same name, which `create` made.
  [[nodiscard]] std::string scale_set_path() const {
    std::string same_name_path = path_of(id_, kScaleSetType);
    if (find(pool_path_).is_null() && !find(same_name_path).is_null()) return same_name_path;
    const std::string attached = text_of(call("GET", pool_path_)["properties"]["attachedVirtualMachineScaleSetId"]);
    std::string path;
    for (const std::string& segment : segments_of(attached, false)) path += '/' + percent_encoded(segment);
    return path;
  }

 private:
  AdminClient client_;
  ResourceId id_;
  std::string pool_path_;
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

TextTable machine_table(Json machines, const char* heading, const char* trait, Json ages = {}) {
  TextTable table{{{heading}, {"zone"}, {"state"}, {trait}, {"details"}}};
  if (!ages.is_null()) table.columns.insert(table.columns.end() - 1, {"age", Align::right});
  for (Json& machine : machines) {
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const char* key : {"name", "zone", "state", trait, "details"}) row.push_back(text_of(machine[key]));
    if (machine["latestModelApplied"] == false) row.front() += " (old)";
    if (ages.is_null()) continue;
    row.insert(row.end() - 1, duration_or_dash(ages[text_of(machine.value("machine", machine["name"]))]));
  }
  return table;
}

std::string rollout_progress(Json& view) {
  Json& rollout = view["rollout"];
  const std::string state = text_of(rollout["state"]);
  return fmt::format("rollout {}: {} new and {} old machines are ready, of {}{}", state, text_of(rollout["newReady"]),
                     text_of(rollout["oldReady"]), text_of(view["target"]),
                     state == "Stuck" ? "; `sluice pool rollback` takes it back" : "");
}

std::string replacement_settings(Json pool) {
  const auto member_of = [&](const char* object, const char* name) {
    return pool[object].is_object() ? pool[object][name] : Json();
  };
  std::vector<std::string> settings;
  if (pool["virtualMachineState"] == kMixedStateName) {
    for (size_t state = 0; state < kPowerNames.size(); ++state) {
      const Json percent = member_of("vmStateDistribution", kPercentNames[state]);
      if (!percent.is_null()) settings.push_back(fmt::format("{}% {}", text_of(percent), kPowerNames[state]));
    }
  }
  if (const Json most = member_of("rolloutPolicy", "maxUnavailable"); !most.is_null()) {
    settings.push_back("rolls out by " + text_of(most));
  }
  if (equal_folded(text_of(member_of("instanceReusePolicy", "reuseOnScaleIn")), "true")) {
    settings.emplace_back("reuses instances on scale-in");
  }
  return settings.empty() ? "" : printable_message(fmt::to_string(fmt::join(settings, ", "))) + '\n';
}

// Each entry has a `pool` and its `runtimeView`.
void print_pools(Json entries) {
  TextTable table{{{"pool"}, {"subscription/group"}, {"state"}, {"health"}}};
  for (const char* heading : {"min", "max", "target", "ready", "instances", "warm", "cold", "cost/h", "cost"}) {
    table.columns.push_back({heading, Align::right});
  }
  std::string notes;
  for (Json& entry : entries) {
    const std::string name = text_of(entry["pool"]["name"]);
    const std::vector<std::string> id = segments_of(text_of(entry["pool"]["id"]), false);
    Json& pool = entry["pool"]["properties"];
    Json& view = entry["runtimeView"]["properties"];
    const bool healthy = text_of(view["status"]["code"]) == "HealthState/healthy";
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {name, id.at(1) + '/' + id.at(3), text_of(pool["virtualMachineState"]), healthy ? "healthy" : "degraded"};
    if (text_of(view["provisioningState"]) == "Deleting") {
      row.back() = "Deleting";
      notes +=
          printable_message(name + " is deleted; machines that are not gone yet: " + text_of(view["deleting"])) + '\n';
    }
    for (const char* key : {"minReadyCapacity", "maxReadyCapacity"}) {
      row.push_back(text_of(pool["elasticityProfile"][key]));
    }
    for (const char* key : {"target", "ready", "instances", "warm", "cold"}) row.push_back(text_of(view[key]));
    for (const char* key : {"costPerHour", "costTotal"}) row.push_back(fmt::format("{:.2f}", view[key].get<double>()));
    if (!healthy) notes += printable_message(name + " is degraded: " + text_of(view["status"]["message"])) + '\n';
    if (view.contains("rollout")) notes += printable_message(name + ": " + rollout_progress(view)) + '\n';
    if (!view["warning"].is_null()) notes += printable_message(name + ": " + text_of(view["warning"])) + '\n';
  }
  fmt::print("{}{}", to_text(table), notes);
}

Json pool_entry(const Remote& remote) {
  Json entry;
  entry["pool"] = remote.call("GET", remote.pool_path());
  entry["runtimeView"] = remote.call("GET", remote.pool_path() + "/runtimeViews/latest");
  return entry;
}

// ASCII only, so that no control character reaches a terminal.
int print_json(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', true));
  return kExitSuccess;
}

int print_pool(const Options& options, const Json& entry) {
  if (options.json) return print_json(entry);
  print_pools(Json::array({entry}));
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

  const Remote remote(options);
  const std::string exists = fmt::format("pool {} exists already; `sluice pool scale` changes it", options.id.name);
  if (!remote.find(remote.pool_path()).is_null()) throw std::runtime_error(exists);
  const std::string set_path = path_of(options.id, kScaleSetType);
  if (!remote.find(set_path).is_null() || !remote.create(set_path, set)) remote.call("PATCH", set_path, set);
  remote.call("POST", fmt::format("/subscriptions/{}/providers/Microsoft.StandbyPool/register",
                                  percent_encoded(options.id.subscription)));
  if (!remote.create(remote.pool_path(), pool)) throw std::runtime_error(exists);
  return print_pool(options, pool_entry(remote));
}

int list(Options& options) {
  Json pools;
  pools["value"] = whole_list(options.admin.client(), "/v1/pools");
  if (options.json) return print_json(pools);
  if (pools["value"].empty()) {
    fmt::print("There are no pools. `sluice pool create NAME --keep N` makes one.\n");
  } else {
    print_pools(pools["value"]);
  }
  return kExitSuccess;
}

// Only the list still has a pool that is deleted, until its machines are gone. Returns JSON null for any other.
Json deleting_entry(const Options& options, const Remote& remote) {
  if (!remote.find(remote.pool_path()).is_null()) return {};
  for (Json& entry : whole_list(remote.client(), "/v1/pools")) {
    if (equal_folded(text_of(entry["pool"]["id"]), id_text(options.id, kPoolType))) return entry;
  }
  return {};
}

int show(Options& options) {
  const Remote remote(options);
  if (const Json deleting = deleting_entry(options, remote); !deleting.is_null()) return print_pool(options, deleting);
  Json entry = pool_entry(remote);
  entry["machines"] = whole_list(remote.client(), remote.pool_path() + "/standbyVirtualMachines");
  entry["instances"] = whole_list(remote.client(), remote.scale_set_path() + "/virtualMachines");
  const Json waits = entry["waits"] = remote.find(remote.pool_path() + "/waits");
  Json ages;  // by machine; an older server has neither route
  if (!options.json && !waits.is_null()) {
    for (Json& age : whole_list(remote.client(), remote.pool_path() + "/ages"))
      ages[text_of(age["machine"])] = age["ageSeconds"];
  }
  print_pool(options, entry);
  if (!options.json) fmt::print("{}", replacement_settings(entry["pool"]["properties"]));
  if (!options.json) {
    fmt::print("{}", health_settings_text(entry["pool"]["properties"]["healthProfile"]));
    if (const std::string text = waits_text(waits); !text.empty()) fmt::print("\n{}", text);
  }
  for (const TextTable& table : {machine_table(entry["machines"], "pooled", "ready", ages),
                                 machine_table(entry["instances"], "instance", "source", ages)}) {
    if (!options.json && !table.rows.empty()) fmt::print("\n{}", to_text(table));
  }
  return kExitSuccess;
}

int scale(Options& options) {
  const Json pool = options.settings.pool_changes();
  const Json set_changes = scale_set_changes(options);
  if (pool.is_null() && set_changes.is_null()) {
    throw std::runtime_error("say what to change: --keep, --max, --min, --instances, --power-state or --model");
  }
  const Remote remote(options);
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
  return print_pool(options, pool_entry(remote));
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
  const Remote remote(options);
  Json instance =
      Json::parse(remote.client().call({"POST", remote.scale_set_path() + "/claim", body_of(body), options.key},
                                       std::chrono::seconds(wait_ms / 1000 + 30)));
  if (options.json) {
    print_json(instance);
  } else {
    fmt::print("{}", to_text(machine_table(Json::array({instance}), "instance", "source")));
  }
  if (wait_ms == 0 || text_of(instance["state"]) == "Running") return kExitSuccess;
  fmt::print(stderr, "sluice: {} is yours, but does not run yet; {}\n", printable(text_of(instance["name"])),
             why_claim_waits(remote));
  return kExitNotAdmitted;
}

int release(Options& options) {
  if (options.instance.empty()) throw std::runtime_error("the instance's name cannot be empty");
  const Remote remote(options);
  const Json answer = remote.remove(remote.scale_set_path() + "/virtualMachines/" + percent_encoded(options.instance),
                                    options.must_delete ? "" : "?reuse=true");
  fmt::print("released {}{}\n", printable(options.instance),
             answer.contains("reused") ? "; its machine is back in the pool" : "");
  return kExitSuccess;
}

int roll_back(Options& options) {
  const Remote remote(options);
  remote.call("POST", remote.pool_path() + "/rollback");
  return print_pool(options, pool_entry(remote));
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
  const Remote remote(options);
  const std::string machine = percent_encoded(options.instance);
  if (!remote.find(remote.scale_set_path() + "/virtualMachines/" + machine).is_null()) {
    throw std::runtime_error(printable(options.instance) + " is an instance; `sluice pool release` deletes it");
  }
  remote.call("DELETE", remote.pool_path() + "/standbyVirtualMachines/" + machine);
  fmt::print("{} will be deleted and replaced\n", printable(options.instance));
  return kExitSuccess;
}

int delete_pool(Options& options) {
  const Remote remote(options);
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
