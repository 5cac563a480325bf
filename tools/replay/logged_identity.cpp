#include "tools/replay/logged_identity.h"

#include <span>
#include <string>

namespace sluice {
namespace {

constexpr std::string_view kCallerNames[] = {"caller",    "xsluicecaller", "eventinitiatedby",
                                             "appid",     "applicationid", "clientid",
                                             "useragent", "user",          "username"};
constexpr std::string_view kPrincipalNames[] = {"principal", "principalid", "principaloid", "objectid", "oid"};

// "User-Agent", "user agent" and "http_user_agent" are all "useragent".
std::string bare_name(std::string_view column) {
  std::string name(column.substr(column.starts_with("http_") ? 5 : 0));
  std::erase_if(name, [](char byte) { return byte == ' ' || byte == '-' || byte == '_'; });
  return name;
}

std::vector<size_t> columns_named(std::span<const std::string_view> names, const TableReader* table) {
  std::vector<size_t> columns;
  for (const std::string_view name : names) {
    for (size_t at = 0; table != nullptr && at < table->column_names().size(); ++at) {
      if (bare_name(table->column_names()[at]) == name) columns.push_back(at);
    }
  }
  return columns;
}

}  // namespace

LoggedIdentity::LoggedIdentity(const TableReader* table)
    : table_(table),
      caller_columns_(columns_named(kCallerNames, table)),
      principal_columns_(columns_named(kPrincipalNames, table)) {}

std::string_view LoggedIdentity::caller_of(const LoggedRequest& request) const {
  for (const std::string_view name : {first_filled(caller_columns_), request.user_agent, principal()}) {
    if (!name.empty()) return name;
  }
  return request.client;
}

std::string_view LoggedIdentity::first_filled(const std::vector<size_t>& columns) const {
  for (const size_t column : columns) {
    if (const std::string_view cell = (*table_)[column]; !cell.empty() && cell != "-") return cell;
  }
  return {};
}

}  // namespace sluice
