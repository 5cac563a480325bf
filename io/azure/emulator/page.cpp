#include "io/azure/emulator/page.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/admin/query.h"
#include "io/azure/emulator/arm_error.h"
#include "io/base/json_writer.h"
#include "io/base/percent_encoding.h"
#include "tables/ascii_case.h"
#include "tables/read_integer.h"

namespace sluice::emulator {
namespace {

constexpr size_t kFullPageBytes = 4 << 20;
constexpr std::string_view kSkipToken = "$skiptoken";

[[noreturn]] void refuse_token() {
  throw ArmError(400, "InvalidSkipToken", "The $skiptoken is not one that a nextLink gave.");
}

std::string key_in(std::string_view token) {
  std::optional<std::string> key = key_in_skip_token(token);
  if (key && skip_token_of(*key) == token) return std::move(*key);
  refuse_token();
}

}  // namespace

Page::Page(const Call& call, size_t most_items, bool applies_filter)
    : call_(call), room_(most_items), after_(key_in(call.query(kSkipToken))) {
  if (!applies_filter && !call.query("$filter").empty()) throw not_modelled("$filter on this list");
  if (const std::string top = call.query("$top"); !top.empty()) {
    size_t count = 0;
    if (!read_integer(top, count) || count == 0) throw ArmError(400, "InvalidParameter", "$top must be 1 or more.");
    room_ = std::min(room_, count);
  }
}

uint64_t Page::after_number() const {
  uint64_t number = 0;
  if (!after_.empty() && !read_integer(after_, number)) refuse_token();
  return number;
}

bool Page::add(std::string_view key, std::string_view item_json) {
  has_more_ = room_ == 0 || items_.size() >= kFullPageBytes;
  if (has_more_) return false;
  --room_;
  last_key_ = key;
  items_.append(items_.empty() ? "" : ",").append(item_json);
  return true;
}

https::Response Page::response() const {
  return https::json_response(200, json_object([&](JsonWriter& json) {
                                json.member("value", JsonRaw{'[' + items_ + ']'});
                                if (!has_more_) return;
                                std::string link = fmt::format("{}{}?", call_.request.origin, call_.request.path());
                                for (const auto& [name, value] : parameters_of(call_.raw_query())) {
                                  if (!equal_folded(percent_decoded(name), kSkipToken))
                                    link += fmt::format("{}={}&", name, value);
                                }
                                json.member("nextLink",
                                            fmt::format("{}{}={}", link, kSkipToken, skip_token_of(last_key_)));
                              }));
}

}  // namespace sluice::emulator
