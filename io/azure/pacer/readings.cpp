#include "io/azure/pacer/readings.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "io/azure/arm/throttling.h"
#include "io/base/text.h"
#include "io/protocol/http/json.h"
#include "tables/read_integer.h"

namespace sluice::pacer {
namespace {

using pacing::Reading;

std::optional<uint64_t> number_in(std::string_view text) {
  uint64_t number = 0;
  return read_integer(trimmed(text), number) ? std::optional(number) : std::nullopt;
}

std::string bucket_name(const BillItem& item) { return std::string(item.policy).append(bucket_suffix(item.level)); }

// The header lists "PROVIDER/BUCKET;COUNT", and may come several times.
std::optional<uint64_t> tokens_left_in(const https::Response& response, const BillItem& item) {
  if (item.arm != nullptr) {
    return number_in(
        response.header(item.level == kResourceLevel ? item.arm->principal_header : item.arm->subscription_header));
  }
  const std::string name = bucket_name(item);
  for (const https::Header& header : response.headers) {
    if (!equal_folded(header.name, arm::kRemainingHeader)) continue;
    for (std::string_view rest = header.value; !rest.empty();) {
      std::string_view entry = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
      entry.remove_prefix(entry.find('/') + 1);
      const size_t mark = entry.find(';');
      if (mark != entry.npos && equal_folded(trimmed(entry.substr(0, mark)), name))
        return number_in(entry.substr(mark + 1));
    }
  }
  return std::nullopt;
}

// Among the items of the one that refused: the bucket that the body names, or one that is empty, or the narrowest
// that has no count. One that still has tokens did not refuse.
size_t refusing_item(const Bill& bill, const std::vector<Reading>& readings, const BodyFields& fields, bool is_by_arm) {
  size_t likeliest = bill.items.size();
  int best_evidence = 0;
  for (size_t at = 0; at < bill.items.size(); ++at) {
    const BillItem& item = bill.items[at];
    if ((item.arm != nullptr) != is_by_arm) continue;
    const bool is_empty = readings[at].tokens_left.value_or(UINT64_MAX) < item.charge.cost;
    const int evidence = equal_folded(fields.error_target, bucket_name(item)) ? 3
                         : is_empty                                           ? 2
                         : readings[at].tokens_left                           ? 0
                                                                              : 1;
    if (evidence > std::exchange(best_evidence, std::max(best_evidence, evidence))) likeliest = at;
  }
  return likeliest;
}

}  // namespace

std::vector<Reading> readings_of(const Bill& bill, const https::Response& response, const BodyFields& fields) {
  const bool is_throttled = response.status == 429;
  const bool is_unauthorised = response.status == 401 || response.status == 403;
  std::vector<Reading> readings;
  readings.reserve(bill.items.size());
  bool has_empty_arm_bucket = false;
  for (const BillItem& item : bill.items) {
    readings.push_back({Reading::Kind::charged, tokens_left_in(response, item)});
    has_empty_arm_bucket |= item.arm != nullptr && readings.back().tokens_left == 0U;
  }
  // Resource Manager has a code such as this for each of its scopes.
  const bool is_by_arm = is_throttled && (fields.error_code.ends_with("RequestsThrottled") ||
                                          (has_empty_arm_bucket && response.header(arm::kRemainingHeader).empty()));
  for (size_t at = 0; at < bill.items.size(); ++at) {
    const bool was_refused = is_by_arm || (is_throttled && bill.items[at].arm == nullptr);
    if (was_refused || (is_unauthorised && !readings[at].tokens_left)) readings[at].kind = Reading::Kind::not_charged;
  }
  if (!is_throttled) return readings;
  const size_t refusing = refusing_item(bill, readings, fields, is_by_arm);
  if (refusing < readings.size()) readings[refusing].kind = Reading::Kind::refused;
  return readings;
}

std::optional<std::chrono::milliseconds> retry_after_of(const https::Response& response, uint64_t unix_ms) {
  constexpr uint64_t kDayMs = 86'400'000;
  const auto at_most_a_day = [&](uint64_t wait_ms) { return std::chrono::milliseconds(std::min(wait_ms, kDayMs)); };
  for (const char* const name : {"retry-after-ms", "x-ms-retry-after-ms"}) {
    if (const std::optional<uint64_t> wait_ms = number_in(response.header(name))) return at_most_a_day(*wait_ms);
  }
  const std::string text(response.header("Retry-After"));
  if (const std::optional<uint64_t> seconds = number_in(text)) return at_most_a_day(std::min(*seconds, kDayMs) * 1000);
  std::tm date{};
  if (strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) == nullptr) return std::nullopt;
  return at_most_a_day(std::max<int64_t>(0, timegm(&date) * 1000 - static_cast<int64_t>(unix_ms)));
}

}  // namespace sluice::pacer
