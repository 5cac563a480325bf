#include "io/admin/page.h"

#include <fmt/format.h>

#include "io/admin/query.h"
#include "io/base/json_writer.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

// The parameters that a link passes on to the next page: Azure's, and the filters of the list of tenants.
constexpr std::string_view kKeptParameters[] = {"api-version", "plan", "blocked", "exempt"};

std::string key_in(std::string_view token) {
  if (std::optional<std::string> key = key_in_skip_token(token)) return std::move(*key);
  throw BadSkipToken();
}

std::string link_after(const AdminRequest& request, const std::string& key) {
  std::string link = request.host.empty() ? "" : "http://" + request.host;
  link += request.path + '?';
  for (const std::string_view kept : kKeptParameters) {
    if (const auto value = query_value(request.query, kept)) link += fmt::format("{}={}&", kept, *value);
  }
  return link + "$skiptoken=" + skip_token_of(key);
}

}  // namespace

Page::Page(const AdminRequest& request)
    : request_(request), after_(key_in(query_value(request.query, "$skiptoken").value_or(""))) {}

uint64_t Page::after_number() const {
  uint64_t number = 0;
  if (!after_.empty() && !read_integer(after_, number)) throw BadSkipToken();
  return number;
}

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

}  // namespace sluice
