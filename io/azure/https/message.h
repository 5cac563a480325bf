// Whole HTTP messages, without their framing: Content-Length, Transfer-Encoding and Connection are the transport's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::https {

struct Header {
  std::string name;
  std::string value;
};

struct Message {
  std::vector<Header> headers = {};
  std::string body = {};

  // The value of the first header of that name, in any case; empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const;
  void remove_header(std::string_view name);
};

struct Request : Message {
  std::string method = {};
  std::string target = {};  // raw, with its query; it starts with "/"
  std::string origin = {};  // how the client named this server, as in "https://127.0.0.1:8443"; for links back to it

  [[nodiscard]] std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
};

struct Response : Message {
  unsigned status = 200;
};

// With a Content-Type, unless the body is empty.
Response json_response(unsigned status, std::string json);

// {"error":{"code":…,"message":…}}, which is Azure's shape and Sluice's. The message may hold any bytes.
Response error_response(unsigned status, std::string_view code, std::string_view message);

}  // namespace sluice::https
