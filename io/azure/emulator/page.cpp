#include "io/azure/emulator/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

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

// A token is its key in hex, which no client's way of encoding a query again can change.
std::string token_of(std::string_view key) {
  std::string token;
  for (const unsigned char byte : key) token += fmt::format("{:02x}", byte);
  return token;
}

[[noreturn]] void refuse_token() {
  throw ArmError(400, "InvalidSkipToken", "The $skiptoken is not one that a nextLink gave.");
}

std::string key_in(std::string_view token) {
  std::string key;
  for (size_t at = 0; at + 1 < token.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(&token[at], &token[at] + 2, byte, 16);
    key += static_cast<char>(byte);
  }
  if (token_of(key) == token) return key;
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
                                json.member("nextLink", fmt::format("{}{}={}", link, kSkipToken, token_of(last_key_)));
                              }));
}

}  // namespace sluice::emulator
