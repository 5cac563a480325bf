#pragma once

#include "tests/protocol/codec_fixture.h"

namespace sluice::http_test {

inline constexpr const char* kAzureHeader = "x-ms-ratelimit-remaining-resource";

struct Response {
  // Insists on exactly one response, of the length that it declares.
  explicit Response(std::string bytes) : text(std::move(bytes)) {
    body = text.substr(text.find("\r\n\r\n") + 4);
    status = std::stoi(text.substr(9, 3));
    EXPECT_EQ(header("Content-Length"), std::to_string(body.size())) << text;
  }

  [[nodiscard]] std::string header(const std::string& name) const {
    const size_t line = text.find("\r\n" + name + ": ");
    if (line == std::string::npos) return "absent";
    const size_t value = line + name.size() + 4;
    return text.substr(value, text.find('\r', value) - value);
  }

  std::string text;
  std::string body;
  int status;
};

inline std::string request(const std::string& line, const std::string& headers = "") {
  return line + " HTTP/1.1\r\n" + headers + "\r\n";
}

inline std::string with_body(const std::string& line, const std::string& body, const std::string& headers = "") {
  return request(line, headers + "Content-Length: " + std::to_string(body.size()) + "\r\n") + body;
}

inline std::string forwarded(const std::string& method, const std::string& uri) {
  return "X-Forwarded-Method: " + method + "\r\nX-Forwarded-Uri: " + uri + "\r\n";
}

inline std::string statuses_in(const std::string& replies) {
  std::string statuses;
  for (size_t at = 0; (at = replies.find("HTTP/1.1 ", at)) != std::string::npos; at += 9) {
    if (replies[at + 9] != '(') statuses += replies.substr(at + 9, 4);
  }
  return statuses;
}

class Http : public CodecFixture<make_sample_http_codec> {
 protected:
  Response ask(const std::string& line, const std::string& headers = "") {
    return Response(send(request(line, headers)));
  }
  Response admit(const std::string& body, const std::string& headers = "") {
    return Response(send(with_body("POST /v1/admit", body, headers)));
  }

  static void expect_error(const Response& response, int status, const char* cause) {
    EXPECT_EQ(response.status, status) << response.text;
    EXPECT_THAT(response.body, testing::AllOf(testing::StartsWith(R"({"error":{"code":")"), testing::HasSubstr(cause)));
  }

  void expect_refused_and_closed(const std::string& bytes, int status, const char* cause) {
    reconnect();
    const Response response(send(bytes));
    expect_error(response, status, cause);
    EXPECT_EQ(response.header("Connection"), "close");
    EXPECT_FALSE(connection->is_open());
  }
};

}  // namespace sluice::http_test
