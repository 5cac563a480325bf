#include "io/base/json_writer.h"

#include <gtest/gtest.h>

namespace sluice {
namespace {

std::string written(std::string_view text, JsonEscapes escapes) {
  Buffer out;
  JsonWriter(out, escapes).value(text);
  return std::string(out.view());
}

TEST(JsonWriter, PlacesCommasAndWritesEveryKindOfValue) {
  const std::string object = json_object([](JsonWriter& json) {
    json.begin_array("list");
    json.value(-1);
    json.value(true);
    json.value(nullptr);
    json.begin_object();
    json.end_object();
    json.value(JsonRaw{"[0]"});
    json.end_array();
    json.member("plain", json_plain("a", "b"));
    json.member("shortest", 0.25);
    json.member("fixed", JsonFixed{2, 3});
    json.member("significant", JsonSignificant{1.0 / 3, 2});
    json.member_holding_json("inner", [](auto& inner) {
      inner.begin_object();
      inner.member("a", json_plain("b"));
      inner.member("c", UINT64_MAX);
      inner.end_object();
    });
  });
  EXPECT_EQ(object, R"({"list":[-1,true,null,{},[0]],"plain":"ab","shortest":0.25,"fixed":2.000,"significant":0.33,)"
                    R"("inner":"{\"a\":\"b\",\"c\":18446744073709551615}"})");
}

TEST(JsonWriter, EscapesInThreeWays) {
  constexpr std::string_view kText = "\"\\\n\x01é😀";
  EXPECT_EQ(written(kText, JsonEscapes::utf8), R"("\"\\\n\u0001é😀")");
  EXPECT_EQ(written(kText, JsonEscapes::ascii), R"("\"\\\n\u0001\u00e9\ud83d\ude00")");
  EXPECT_EQ(written(kText, JsonEscapes::bytewise), R"("\"\\\u000a\u0001\u00c3\u00a9\u00f0\u009f\u0098\u0080")");
}

TEST(JsonWriter, ReplacesInvalidUtf8) {
  EXPECT_EQ(written("\xE2\x82z\xFF", JsonEscapes::utf8), "\"\uFFFDz\uFFFD\"");
  EXPECT_EQ(written("\xED\xA0\x80", JsonEscapes::ascii), R"("\ufffd\ufffd\ufffd")");  // a surrogate
  EXPECT_EQ(written("\xF0\x9F\x98", JsonEscapes::ascii), R"("\ufffd")");              // cut short
}

}  // namespace
}  // namespace sluice
