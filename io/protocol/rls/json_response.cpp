#include <array>

#include "io/protocol/rls/json.h"

namespace sluice {
namespace {

constexpr auto code_for(bool is_over) { return json_plain(is_over ? "OVER_LIMIT" : "OK"); }

// A member whose value is a string of digits, and then the suffix.
void write_digits_member(JsonWriter& json, std::string_view name, uint32_t number, std::string_view suffix = {}) {
  std::array<char, detail::kMaxDigits> digits;
  json.member(name, json_plain(std::string_view(digits.data(), detail::put(digits.data(), number)), suffix));
}

// A field that is 0 or empty is left out.
void write_status(const RlsStatus& status, JsonWriter& json) {
  json.begin_object();
  json.member("code", code_for(status.is_over));
  if (status.has_limit()) {
    json.begin_object("currentLimit");
    if (!status.limit_name().empty()) json.member("name", status.limit_name());
    if (status.requests_per_unit != 0) json.member("requestsPerUnit", status.requests_per_unit);
    json.member("unit", json_plain(name_of(status.unit)));
    json.end_object();
  }
  if (status.remaining != 0) json.member("limitRemaining", status.remaining);
  if (status.has_limit()) write_digits_member(json, "durationUntilReset", status.reset_s, "s");
  json.end_object();
}

}  // namespace

void write_rls_json(const RlsResponse& response, JsonWriter& json) {
  json.begin_object();
  json.member("overallCode", code_for(response.is_over()));
  json.begin_array("statuses");
  for (const RlsStatus& status : response.statuses()) write_status(status, json);
  json.end_array();
  bool has_headers = false;
  response.for_each_header([&](std::string_view name, uint32_t number) {
    if (!std::exchange(has_headers, true)) json.begin_array("responseHeadersToAdd");
    json.begin_object();
    json.member("key", name);
    write_digits_member(json, "value", number);
    json.end_object();
  });
  if (has_headers) json.end_array();
  json.end_object();
}

}  // namespace sluice
