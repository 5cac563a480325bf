#include "io/pools/page.h"

#include <fmt/format.h>

#include "io/base/json_writer.h"
#include "io/pools/names.h"
#include "tables/read_integer.h"

namespace sluice::pools {
namespace {

[[noreturn]] void refuse_token() {
  throw Refusal("InvalidParameter", "$skiptoken must come from this list's nextLink");
}

template <class Number>
Number number_in(std::string_view digits, int base) {
  Number number = 0;
  if (!read_integer(digits, number, base)) refuse_token();
  return number;
}

// A token is its key in hexadecimal, which no client's decoding and encoding of a link can change.
std::string key_in(std::string_view token) {
  if (token.size() % 2 != 0) refuse_token();
  std::string key;
  for (size_t at = 0; at < token.size(); at += 2) key += static_cast<char>(number_in<uint8_t>(token.substr(at, 2), 16));
  return key;
}

std::string link_after(const AdminRequest& request, const std::string& key) {
  std::string link = request.host.empty() ? "" : "http://" + request.host;
  link += request.path + '?';
  if (const auto version = query_value(request.query, "api-version")) link += fmt::format("api-version={}&", *version);
  link += "$skiptoken=";
  for (const unsigned char byte : key) link += fmt::format("{:02x}", byte);
  return link;
}

}  // namespace

Page::Page(const AdminRequest& request)
    : request_(request), after_(key_in(query_value(request.query, "$skiptoken").value_or(""))) {}

uint64_t Page::after_number() const { return after_.empty() ? 0 : number_in<uint64_t>(after_, 10); }

bool Page::add(const std::string& key, const std::string& view) {
  has_more_ = item_count_ == kMaxPageItems;
  if (has_more_) return false;
  if (item_count_++ != 0) body_ += ',';
  body_ += view;
  last_key_ = key;
  return true;
}

std::string Page::finish() {
  body_ += has_more_ ? R"(],"nextLink":)" + json_string(link_after(request_, last_key_)) + '}' : "]}";
  return std::move(body_);
}

}  // namespace sluice::pools
