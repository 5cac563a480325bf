#include "io/pools/bodies.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/pools/json_document.h"
#include "io/pools/names.h"
#include "io/pools/secrets.h"
#include "io/pools/target_json.h"
#include "io/pools/template_values.h"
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

// A member of a body, which may be absent. Null counts as absent.
class Field {
 public:
  // Deployment templates write numbers and booleans as strings too, and Azure takes them.
  enum class Typing : uint8_t { strict, as_template };

  explicit Field(const Json& body, Typing typing = Typing::strict) : value_(&body), typing_(typing) {}

  Field operator[](const char* key) const {
    if (present() && !value_->is_object()) refuse("must be an object");
    const Json* member = present() && value_->contains(key) ? &value_->at(key) : nullptr;
    return {member, path_.empty() ? key : path_ + '.' + key, typing_};
  }

  [[nodiscard]] bool present() const { return value_ != nullptr && !value_->is_null(); }
  [[noreturn]] void refuse(const std::string& fault) const { throw Refusal("InvalidParameter", path_ + ' ' + fault); }

  [[nodiscard]] Field required() const {
    if (!present()) refuse("is required");
    return *this;
  }

  [[nodiscard]] std::vector<Field> items() const {
    std::vector<Field> fields;
    if (!present()) return fields;
    if (!value_->is_array()) refuse("must be an array");
    for (const Json& item : *value_) fields.push_back({&item, fmt::format("{}[{}]", path_, fields.size()), typing_});
    return fields;
  }

  [[nodiscard]] bool flag(bool otherwise = false) const {
    if (!present()) return otherwise;
    if (const std::optional<bool> written = boolean_in(template_text())) return *written;
    if (!value_->is_boolean()) refuse("must be true or false");
    return value_->get<bool>();
  }

  [[nodiscard]] std::optional<std::string> text() const {
    if (!present()) return std::nullopt;
    if (!value_->is_string()) refuse("must be a string");
    return value_->get<std::string>();
  }

  // Azure's deployment templates write a zone either as "1" or as 1.
  [[nodiscard]] std::optional<std::string> zone() const {
    return present() && value_->is_number_unsigned() ? value_->dump() : text();
  }

  [[nodiscard]] std::optional<uint64_t> count() const {
    if (!present()) return std::nullopt;
    const double number = value_->is_number() ? value_->get<double>() : number_in(template_text()).value_or(-1);
    if (number < 0 || number != std::floor(number)) refuse("must be a whole number, 0 or more");
    // The cap is above every limit, so a huge count is still refused.
    return static_cast<uint64_t>(std::min<double>(number, UINT32_MAX));
  }

  // The number in a string such as "25%".
  [[nodiscard]] std::optional<double> percentage() const {
    const std::string_view text = present() ? template_text() : "";
    return text.ends_with('%') ? number_in(text.substr(0, text.size() - 1)) : std::nullopt;
  }

  [[nodiscard]] bool is_number() const { return present() && (value_->is_number() || number_in(template_text())); }

  [[nodiscard]] double number(double otherwise) const {
    if (!present()) return otherwise;
    if (const std::optional<double> written = number_in(template_text())) return *written;
    if (!value_->is_number()) refuse("must be a number");
    return value_->get<double>();
  }

  [[nodiscard]] uint64_t seconds_as_ms(uint64_t most_seconds) const {
    if (!present()) return 0;
    const double seconds = value_->is_number() ? value_->get<double>() : -1;
    if (seconds < 0 || seconds > static_cast<double>(most_seconds)) {
      refuse(fmt::format("must be a number from 0 to {}", most_seconds));
    }
    return static_cast<uint64_t>(std::ceil(seconds * 1000));
  }

  // The index of this field's value in `names`, ignoring case. An absent field means the first name.
  [[nodiscard]] size_t choice(std::span<const std::string_view> names) const {
    if (!present()) return 0;
    for (size_t place = 0; place < names.size(); ++place) {
      if (equal_folded(*text(), names[place])) return place;
    }
    refuse(fmt::format("must be one of {}", fmt::join(names, ", ")));
  }

  [[nodiscard]] std::string json(size_t most_bytes) const {
    std::string dumped = present() ? value_->dump() : "";
    if (dumped.size() > most_bytes) refuse(fmt::format("is longer than {} bytes", most_bytes));
    return dumped;
  }

 private:
  Field(const Json* value, std::string path, Typing typing) : value_(value), path_(std::move(path)), typing_(typing) {}

  // Empty unless the field is a string that may stand for another type.
  [[nodiscard]] std::string_view template_text() const {
    if (typing_ == Typing::strict || !value_->is_string()) return {};
    return value_->get_ref<const std::string&>();
  }

  const Json* value_;
  std::string path_;
  Typing typing_;
};

std::string location_in(const Field& body) {
  std::string location = plain_location(*body["location"].required().text());
  if (location.empty() || location.size() > kMaxLocationBytes) {
    body["location"].refuse(fmt::format("must be 1 to {} bytes", kMaxLocationBytes));
  }
  return location;
}

// The ledger keeps 63 bits of a hash of the name, which is 0 only if there is no name.
uint64_t holder_in(const Field& body) {
  const std::optional<std::string> name = body["holder"].text();
  return name ? (hash_bytes(*name, 0) >> 1) | 1 : 0;
}

// A distribution counts only in the state Mix, so that a PATCH of the state alone can end the mix.
void read_states(const Field& properties, PoolSpec& spec) {
  constexpr std::string_view kStates[] = {kPowerNames[0], kPowerNames[1], kPowerNames[2], kMixedStateName};
  const size_t state = properties["virtualMachineState"].choice(kStates);
  if (state < kPowerNames.size()) {
    spec.power = static_cast<Power>(state);
    return;
  }
  const Field distribution = properties["vmStateDistribution"].required();
  for (size_t power = 0; power < kPercentNames.size(); ++power) {
    spec.state_percents[power] = distribution[kPercentNames[power]].count().value_or(0);
  }
  if (!spec.is_mixed()) {
    throw Refusal("InvalidStateDistribution",
                  fmt::format("vmStateDistribution needs {}, adding up to 100", fmt::join(kPercentNames, " or ")));
  }
}

void read_max_unavailable(const Field& field, PoolSpec& spec) {
  if (!field.present()) return;
  const double percent = field.percentage().value_or(0);
  spec.max_unavailable_is_percent = percent >= 1 && percent <= 100 && percent == std::floor(percent);
  if (spec.max_unavailable_is_percent) spec.max_unavailable = static_cast<uint64_t>(percent);
  if (field.is_number()) spec.max_unavailable = *field.count();
  if (spec.max_unavailable == 0) field.refuse("must be a count of 1 or more, or a whole percentage from 1% to 100%");
}

HealthSpec health_in(const Field& profile) {
  const auto duration_ms = [&](const char* name, uint64_t otherwise_ms) {
    const Field field = profile[name];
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
  const Field root(*document, Field::Typing::as_template);
  const Field properties = root["properties"];
  const Field model = properties["virtualMachineProfile"];
  ScaleSetBody read{.spec = {.id = id, .location = location_in(root)}, .capacity = root["sku"]["capacity"].count()};
  ScaleSetSpec& spec = read.spec;
  for (const Field& zone : root["zones"].items()) spec.zones.push_back(*zone.required().zone());
  const Field rules = properties["scaleInPolicy"]["rules"];
  if (rules.items().size() > 1) rules.refuse("must hold one rule");
  for (const Field& rule : rules.items()) spec.scale_in = static_cast<ScaleInRule>(rule.choice(kScaleInRuleNames));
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
  const Field root(*document, Field::Typing::as_template);
  const Field properties = root["properties"];
  const Field elasticity = properties["elasticityProfile"];
  PoolSpec spec{.id = id, .location = location_in(root), .document = kept(*document)};
  spec.max_ready = *elasticity["maxReadyCapacity"].required().count();
  spec.min_ready = elasticity["minReadyCapacity"].count().value_or(0);
  read_states(properties, spec);
  read_max_unavailable(properties["rolloutPolicy"]["maxUnavailable"], spec);
  spec.reuse_on_scale_in = properties["instanceReusePolicy"]["reuseOnScaleIn"].flag();

  const Field delay = elasticity["postProvisioningDelay"];
  const std::optional<uint64_t> delay_ms = duration_ms_in(delay.text().value_or("PT0S"));
  if (!delay_ms) delay.refuse("must be an ISO 8601 duration such as PT30S, of at most 366 days");
  spec.delay_ms = *delay_ms;
  spec.health = health_in(properties["healthProfile"]);

  std::vector<std::string> schedules;
  for (const Field& schedule : elasticity["schedules"].items()) schedules.push_back(*schedule.required().text());
  spec.schedules = read_schedules(schedules, stored_schedules);
  spec.dynamic = elasticity["dynamicSizing"]["enabled"].flag();
  spec.warm_percent = elasticity["dynamicSizing"]["warmPercent"].number(kDefaultWarmPercent);

  const Field attached = properties["attachedVirtualMachineScaleSetId"].required();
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
  if (Field(*JsonDocument(patch))["tags"].present()) erase_member(*stored, "tags");
  return stored->dump();
}

ClaimBody read_claim(std::string_view body, const std::string& idempotency_key) {
  if (idempotency_key.size() > kMaxKeyBytes) {
    throw Refusal("InvalidParameter", fmt::format("Idempotency-Key is longer than {} bytes", kMaxKeyBytes));
  }
  const JsonDocument document(body);
  const Field root(*document);
  const Field lifetime = root["lifetimeSeconds"];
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
  const Field root(*document);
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
    return holder_in(Field(*JsonDocument(body)));
  } catch (const Refusal&) {
    return 0;
  }
}

OrderResult read_result(std::string_view body) {
  const JsonDocument document(body);
  const Field root(*document);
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
