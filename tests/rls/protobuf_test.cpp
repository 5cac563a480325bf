#include "io/protocol/rls/protobuf.h"

#include <gtest/gtest.h>

#include "tests/rls/rig.h"

namespace sluice::test {
namespace {

using namespace std::string_literals;

std::string field(char number, const std::string& bytes) {
  std::string text(1, static_cast<char>(number << 3 | 2));
  size_t size = bytes.size();
  for (; size > 127; size >>= 7) text += static_cast<char>(size | 128);
  return text + static_cast<char>(size) + bytes;
}

std::string times(size_t count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

RlsFault fault_in(const std::string& message) {
  RlsRequest request;
  return read_rls_request(message, request);
}

TEST(RlsProtobuf, ReadsFieldsInAnyOrderAndSkipsUnknownOnes) {
  const std::string unknown = "\x78\x01"s + field(14, "x") + "\x6d....";
  const std::string descriptor = "\x20\x01"s + field(2, "\x10\x07") +
                                 field(1, field(2, "v") + unknown + field(1, "k")) + field(3, "") + unknown +
                                 field(2, "\x08\x09") + field(1, "");
  const std::string message = field(2, descriptor) + "\x18\x05\x08\x01" + field(1, "old") + field(1, "shop") + unknown;
  RlsRequest request;
  ASSERT_EQ(read_rls_request(message, request), RlsFault::none);
  EXPECT_EQ(request.domain, "shop");
  EXPECT_EQ(request.hits_addend, 5U);
  ASSERT_EQ(request.descriptors().size(), 1U);
  const RlsDescriptor& read = request.descriptors()[0];
  ASSERT_EQ(read.entries.size(), 2U);
  EXPECT_EQ(read.entries[0].key, "k");
  EXPECT_EQ(read.entries[0].value, "v");
  EXPECT_EQ(read.limit->requests_per_unit, 9U);
  EXPECT_EQ(read.limit->unit, RlsUnit::week);
  EXPECT_EQ(read.hits_addend, 0U);  // an empty wrapper is a look
  EXPECT_TRUE(read.is_negative_hits);
}

TEST(RlsProtobuf, RefusesWhatIsCutShortOrTooLarge) {
  const std::string message = field(2, field(1, field(1, "key")));
  for (size_t size = 1; size < message.size(); ++size)
    EXPECT_EQ(fault_in(message.substr(0, size)), RlsFault::malformed);
  EXPECT_EQ(fault_in(times(kMaxRlsDescriptors, message)), RlsFault::none);
  EXPECT_EQ(fault_in(times(kMaxRlsDescriptors + 1, message)), RlsFault::too_many_descriptors);
  EXPECT_EQ(fault_in(field(2, times(kMaxRlsEntries, field(1, "")))), RlsFault::none);
  EXPECT_EQ(fault_in(field(2, times(kMaxRlsEntries, field(1, ""))) + message), RlsFault::too_many_entries);
}

TEST(RlsProtobuf, AnOwnLimitNeedsAKnownUnit) {
  RlsRig rig({});
  for (const std::string& limit : {"\x08\x01"s, "\x10\x08"s}) {
    const std::string message = field(1, "shop") + field(2, field(2, limit));
    RlsRequest request;
    ASSERT_EQ(read_rls_request(message, request), RlsFault::none);
    rig.call(request, {});
    EXPECT_EQ(rig.fault, RlsFault::bad_unit);
  }
}

TEST(RlsProtobuf, AppendsAResponseAndLeavesZeroesOut) {
  const std::string name(200, 'n');
  RlsRig rig({{"a", "", RlsLimit{RlsUnit::minute, 3, name}}, {"b", "", RlsLimit{RlsUnit::second, 0}}},
             {.headers = RlsHeaderNames{"L", "R", "S"}});
  const auto descriptor = [](const char* key) { return field(2, field(1, field(1, key))); };
  const std::string message = field(1, "shop") + descriptor("a") + descriptor("b") + descriptor("c");
  RlsRequest request;
  ASSERT_EQ(read_rls_request(message, request), RlsFault::none);
  Buffer out;
  out.append("gone kept");
  out.consume(5);
  rig.call(request, [&](const RlsResponse& response) { write_rls_response(response, out); });
  const auto header = [](const char* key, const char* value) { return field(3, field(1, key) + field(2, value)); };
  EXPECT_EQ(out.view(), "kept\x08\x02" +
                            field(2, "\x08\x01" + field(2, "\x08\x03\x10\x02" + field(3, name)) + "\x18\x02" +
                                         field(4, "\x08\x27")) +
                            field(2, "\x08\x02" + field(2, "\x10\x01") + field(4, "\x08\x01")) + field(2, "\x08\x01") +
                            header("L", "0") + header("R", "0") + header("S", "1"));
}

}  // namespace
}  // namespace sluice::test
