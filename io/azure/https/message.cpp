#include "io/azure/https/message.h"

#include <algorithm>

#include "io/base/json_writer.h"
#include "io/protocol/http/json.h"
#include "tables/ascii_case.h"

namespace sluice::https {

std::string_view Message::header(std::string_view name) const {
  const auto found = std::find_if(headers.begin(), headers.end(),
                                  [&](const Header& header) { return equal_folded(header.name, name); });
  return found == headers.end() ? std::string_view() : found->value;
}

void Message::remove_header(std::string_view name) {
  std::erase_if(headers, [&](const Header& header) { return equal_folded(header.name, name); });
}

Response json_response(unsigned status, std::string json) {
  Response response;
  response.status = status;
  if (!json.empty()) response.headers.push_back({"Content-Type", "application/json; charset=utf-8"});
  response.body = std::move(json);
  return response;
}

Response error_response(unsigned status, std::string_view code, std::string_view message) {
  return json_response(status, json_object([&](JsonWriter& json) { write_error_member(json, code, message); }));
}

}  // namespace sluice::https
