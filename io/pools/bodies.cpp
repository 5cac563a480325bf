#include "io/pools/bodies.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/pools/body_field.h"
#include "io/pools/json_document.h"
#include "io/pools/names.h"
#include "io/pools/secrets.h"
#include "io/pools/target_json.h"
#include "tables/hash.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxDocumentBytes = 256 << 10;
constexpr size_t kMaxDetailsBytes = 16 << 10;
constexpr size_t kMaxReasonBytes = 1000;
constexpr size_t kMaxKeyBytes = 256;
constexpr size_t kMaxLocationBytes = 64;
constexpr uint64_t kMaxLeaseCount = 100'000;
constexpr uint64_t kMaxWaitSeconds = 3600;
constexpr uint64_t kMaxLifetimeSeconds = 366 * 86'400;

JsonDocument patched_document(std::string_view text, std::string_view patch) {
  JsonDocument document(text);
  merge_patch(*document, *JsonDocument(patch));
  return document;
}

Json* model_in(Json& document) {
  const auto properties = document.find("properties");
  if (properties == document.end()) return nullptr;
  const auto model = properties->find("virtualMachineProfile");
  return model == properties->end() ? nullptr : &*model;
}

// The document that a PUT or a PATCH asks for, with the stored secrets that the client could not have known.
JsonDocument document_in(std::string_view body, std::string_view stored_text, Edit edit) {
  JsonDocument given(body);
  JsonDocument stored(stored_text);
  if (edit == Edit::put) {
    keep_secrets(*given, *stored);
    return given;
  }
  Json* const new_model = model_in(*given);
  if (Json* const old_model = model_in(*stored); edit == Edit::patch_replacing_model && new_model && old_model) {
    keep_secrets(*new_model, *old_model);
    erase_member(stored->at("properties"), "virtualMachineProfile");
  }
  keep_secrets_in_arrays(*given, *stored);
  merge_patch(*stored, *given);
  return stored;
}

std::string location_in(const BodyField& body) {
  std::string location = plain_location(*body["location"].required().text());
  if (location.empty() || location.size() > kMaxLocationBytes) {
    body["location"].refuse(fmt::format("must be 1 to {} bytes", kMaxLocationBytes));
  }
  return location;
}

// The ledger keeps 63 bits of a hash of the name, which is 0 only if there is no name.
uint64_t holder_in(const BodyField& body) {
  const std::optional<std::string> name = body["holder"].text();
  return name ? (hash_bytes(*name, 0) >> 1) | 1 : 0;
}

// A distribution counts only in the state Mix, so that a PATCH of the state alone can end the mix.
void read_states(const BodyField& properties, PoolSpec& spec) {
  constexpr std::string_view kStates[] = {kPowerNames[0], kPowerNames[1], kPowerNames[2], kMixedStateName};
  const size_t state = properties["virtualMachineState"].choice(kStates);
  if (state < kPowerNames.size()) {
    spec.power = static_cast<Power>(state);
    return;
  }
  const BodyField distribution = properties["vmStateDistribution"].required();
  for (size_t power = 0; power < kPercentNames.size(); ++power) {
    spec.state_percents[power] = distribution[kPercentNames[power]].count().value_or(0);
  }
  if (!spec.is_mixed()) {
    throw Refusal("InvalidStateDistribution",
                  fmt::format("vmStateDistribution needs {}, adding up to 100", fmt::join(kPercentNames, " or ")));
  }
}

void read_max_unavailable(const BodyField& field, PoolSpec& spec) {
  if (!field.present()) return;
  const double percent = field.percentage().value_or(0);
  spec.max_unavailable_is_percent = percent >= 1 && percent <= 100 && percent == std::floor(percent);
  if (spec.max_unavailable_is_percent) spec.max_unavailable = static_cast<uint64_t>(percent);
  if (field.is_number()) spec.max_unavailable = *field.count();
  if (spec.max_unavailable == 0) field.refuse("must be a count of 1 or more, or a whole percentage from 1% to 100%");
}

HealthSpec health_in(const BodyField& profile) {
  const auto duration_ms = [&](const char* name, uint64_t otherwise_ms) {
    const BodyField field = profile[name];
    if (!field.present()) return otherwise_ms;
    const std::optional<uint64_t> read_ms = duration_ms_in(*field.text());
    if (!read_ms || (*read_ms != 0 && *read_ms < 1000)) {
      field.refuse("must be an ISO 8601 duration from PT1S to P366D, or PT0S for off");
    }
    return *read_ms;
  };
  return {.probe_every_ms = duration_ms("probeInterval", 0),
          .probe_on_claim = profile["probeOnClaim"].flag(),
          .max_age_ms = duration_ms("maxAge", 0),
          .overdue_ms = duration_ms("overdueAfter", kDefaultOverdueMs)};
}

std::string kept(const Json& document) {
  std::string text = document.dump();
  if (text.size() > kMaxDocumentBytes) refuse_content(fmt::format("a resource is at most {} bytes", kMaxDocumentBytes));
  return text;
}

}  // namespace

ScaleSetBody read_scale_set(const ResourceId& id, std::string_view body, std::string_view stored, Edit edit) {
  constexpr std::string_view kModes[] = {"Flexible", "Uniform"};
  const JsonDocument document = document_in(body, stored, edit);
  const BodyField root(*document, BodyField::Typing::as_template);
  const BodyField properties = root["properties"];
  const BodyField model = properties["virtualMachineProfile"];
  ScaleSetBody read{.spec = {.id = id, .location = location_in(root)}, .capacity = root["sku"]["capacity"].count()};
  ScaleSetSpec& spec = read.spec;
  for (const BodyField& zone : root["zones"].items()) spec.zones.push_back(*zone.required().zone());
  const BodyField rules = properties["scaleInPolicy"]["rules"];
  if (rules.items().size() > 1) rules.refuse("must hold one rule");
  for (const BodyField& rule : rules.items()) spec.scale_in = static_cast<ScaleInRule>(rule.choice(kScaleInRuleNames));
  spec.fault_domains = properties["platformFaultDomainCount"].count().value_or(1);
  spec.uniform = properties["orchestrationMode"].choice(kModes) == 1;
  spec.autoscale = properties["autoscaleEnabled"].flag();
  spec.hibernation = properties["additionalCapabilities"]["hibernationEnabled"].flag();
  spec.ephemeral_disk = model["storageProfile"]["osDisk"]["diffDiskSettings"].present();
  spec.pace_orders = properties["paceOrders"].flag(true);
  spec.model = model.json(kMaxDocumentBytes);
  spec.size = root["sku"]["name"].text().value_or("");
  // The capacity is not stored in the document, because the number of instances changes by other means too. If it were
  // stored, a later PATCH of another field would scale the set back to the old number.
  if (read.capacity) erase_member(document->at("sku"), "capacity");
  spec.document = kept(*document);
  return read;
}

PoolBody read_pool(const ResourceId& id, std::string_view body, std::string_view patched,
                   std::string_view stored_schedules) {
  const JsonDocument document = patched.empty() ? JsonDocument(body) : patched_document(patched, body);
  const BodyField root(*document, BodyField::Typing::as_template);
  const BodyField properties = root["properties"];
  const BodyField elasticity = properties["elasticityProfile"];
  PoolSpec spec{.id = id, .location = location_in(root), .document = kept(*document)};
  spec.max_ready = *elasticity["maxReadyCapacity"].required().count();
  spec.min_ready = elasticity["minReadyCapacity"].count().value_or(0);
  read_states(properties, spec);
  read_max_unavailable(properties["rolloutPolicy"]["maxUnavailable"], spec);
  spec.reuse_on_scale_in = properties["instanceReusePolicy"]["reuseOnScaleIn"].flag();

  const BodyField delay = elasticity["postProvisioningDelay"];
  const std::optional<uint64_t> delay_ms = duration_ms_in(delay.text().value_or("PT0S"));
  if (!delay_ms) delay.refuse("must be an ISO 8601 duration such as PT30S, of at most 366 days");
  spec.delay_ms = *delay_ms;
  spec.health = health_in(properties["healthProfile"]);

  std::vector<std::string> schedules;
  for (const BodyField& schedule : elasticity["schedules"].items()) schedules.push_back(*schedule.required().text());
  spec.schedules = read_schedules(schedules, stored_schedules);
  spec.dynamic = elasticity["dynamicSizing"]["enabled"].flag();
  spec.warm_percent = elasticity["dynamicSizing"]["warmPercent"].number(kDefaultWarmPercent);

  const BodyField attached = properties["attachedVirtualMachineScaleSetId"].required();
  const std::optional<ResourceId> scale_set = scale_set_id_in(*attached.text());
  if (!scale_set) attached.refuse("must be like " + id_text({"{subscription}", "{group}", "{name}"}, kScaleSetType));
  return {std::move(spec), *scale_set};
}

std::string with_model(std::string_view document, const EarlierModel& earlier) {
  const JsonDocument changed = patched_document(document, R"({"properties":{"virtualMachineProfile":null}})");
  if (!earlier.model.empty()) changed->at("properties")["virtualMachineProfile"].swap(*JsonDocument(earlier.model));
  if (!earlier.size.empty()) {
    (*changed)["sku"]["name"] = earlier.size;
  } else if (changed->contains("sku") && changed->at("sku").is_object()) {
    erase_member(changed->at("sku"), "name");
  }
  return changed->dump();
}

std::string without_tags_replaced_by(std::string_view document, std::string_view patch) {
  const JsonDocument stored(document);
  if (BodyField(*JsonDocument(patch))["tags"].present()) erase_member(*stored, "tags");
  return stored->dump();
}

ClaimBody read_claim(std::string_view body, const std::string& idempotency_key) {
  if (idempotency_key.size() > kMaxKeyBytes) {
    throw Refusal("InvalidParameter", fmt::format("Idempotency-Key is longer than {} bytes", kMaxKeyBytes));
  }
  const JsonDocument document(body);
  const BodyField root(*document);
  const BodyField lifetime = root["lifetimeSeconds"];
  ClaimBody read;
  read.claim.key = idempotency_key;
  read.claim.zone = root["zone"].zone();
  read.claim.lifetime_ms = lifetime.seconds_as_ms(kMaxLifetimeSeconds);
  if (lifetime.present() && read.claim.lifetime_ms == 0) lifetime.refuse("must be above 0; leave it out for no limit");
  read.wait_ms = root["waitSeconds"].seconds_as_ms(kMaxWaitSeconds);
  return read;
}

LeaseBody read_lease(std::string_view body) {
  const JsonDocument document(body);
  const BodyField root(*document);
  LeaseBody read;
  read.max = root["max"].count().value_or(1);
  read.max_probes = root["maxProbes"].count();
  if (read.max_probes > kMaxLeaseCount) root["maxProbes"].refuse(fmt::format("must be at most {}", kMaxLeaseCount));
  if ((read.max == 0 && !read.max_probes) || read.max > kMaxLeaseCount)
    root["max"].refuse(fmt::format("must be from 1 to {}", kMaxLeaseCount));
  read.max_deletes = root["maxDeletes"].count().value_or(read.max);
  read.scale_set = root["scaleSet"].text();
  read.pool = root["pool"].text();
  read.holder = holder_in(root);
  read.holder_name = root["holder"].text().value_or("").substr(0, kMaxHolderNameBytes);
  read.wait_ms = root["waitSeconds"].seconds_as_ms(kMaxWaitSeconds);
  return read;
}

uint64_t read_renewal(std::string_view body) {
  // A renewal needs no body, so one that is not a JSON object is ignored.
  try {
    return holder_in(BodyField(*JsonDocument(body)));
  } catch (const Refusal&) {
    return 0;
  }
}

OrderResult read_result(std::string_view body) {
  const JsonDocument document(body);
  const BodyField root(*document);
  if (root["interrupted"].flag()) return {.ok = false, .interrupted = true};
  OrderResult result{.ok = root["ok"].required().flag()};
  result.reason = root["reason"].text().value_or("").substr(0, kMaxReasonBytes);
  result.details = root["details"].json(kMaxDetailsBytes);
  return result;
}

std::string merged(std::string_view document, std::string_view patch) {
  return patched_document(document, patch)->dump();
}

std::string merged_without_secrets(std::string_view document, std::string_view patch) {
  const JsonDocument result = patched_document(document, patch);
  remove_secrets(*result);
  return result->dump();
}

}  // namespace sluice::pools
