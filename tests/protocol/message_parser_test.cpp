#include "io/protocol/http/message_parser.h"

#include <gtest/gtest.h>

namespace sluice {
namespace {

struct Body final : HttpListener {
  void on_body(std::string_view bytes) override { text += bytes; }

  std::string text;
};

TEST(HttpMessageParser, PassesOnAWholeChunkWhileTheStreamStaysOpen) {
  const std::string_view stream = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n7\r\nmessage\r\n1\r\n\n\r\n";
  for (size_t step_bytes = 1; step_bytes <= stream.size(); ++step_bytes) {
    Body body;
    HttpMessageParser<HttpKind::response> parser(body);
    std::string input;
    for (size_t at = 0; at < stream.size(); at += step_bytes) {
      input += stream.substr(at, step_bytes);
      for (HttpStep step{.outcome = HttpOutcome::advanced}; step.outcome == HttpOutcome::advanced;) {
        step = parser.parse(input);
        input.erase(0, step.used_bytes);
      }
    }
    EXPECT_EQ(body.text, "message\n") << step_bytes;
  }
}

}  // namespace
}  // namespace sluice
