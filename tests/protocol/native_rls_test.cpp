// The frame of `sluice check --rls`, and its explanations. The driver's clock stands 21.091 s into a minute.
#include <protozero/pbf_writer.hpp>

#include "io/protocol/native/rls_frames.h"
#include "tests/protocol/native_fixture.h"
#include "tests/support/door_rules.h"

namespace sluice::native_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Entries = std::vector<std::pair<std::string, std::string>>;

std::string call_frame(const std::string& domain, const std::vector<Entries>& descriptors) {
  std::string message;
  protozero::pbf_writer request(message);
  request.add_string(1, domain);
  for (const Entries& entries : descriptors) {
    std::string bytes;
    for (const auto& [key, value] : entries) {
      protozero::pbf_writer descriptor(bytes);
      protozero::pbf_writer entry(descriptor, 1);
      entry.add_string(1, key);
      entry.add_string(2, value);
    }
    request.add_message(2, bytes);
  }
  return frame(5, 1, message);
}

class NativeRls : public Native {
 protected:
  NativeRls() { use(shop_domain()); }

  void use(RlsDomain domain) { restart(with_rls(sample_configuration(), {{std::move(domain), {"other"}}})); }

  // They last until the next call.
  std::vector<RlsExplanation> explain_all(const std::vector<Entries>& descriptors, const std::string& domain = "shop") {
    reply = send(call_frame(domain, descriptors));
    const wire::Frame read = wire::read_frame(reply);
    EXPECT_EQ(read.header.length, reply.size());
    EXPECT_EQ(read.header.count, descriptors.size());
    return wire::read_rls_explained(read.body, read.header.count).value().explanations;
  }
  RlsExplanation explain(const Entries& entries, const std::string& domain = "shop") {
    return explain_all({entries}, domain).front();
  }

  std::string reply;
};

TEST_F(NativeRls, TheReplyIsLaidOutAsTheManualSays) {
  const auto numbers = [](std::initializer_list<int> first, int limit, int left, int reset_s,
                          std::initializer_list<int> last) {
    return std::string(first.begin(), first.end()) + integer(limit, 4) + integer(left, 4) + integer(reset_s, 4) +
           std::string(last.begin(), last.end());
  };
  const std::string matched = numbers({0, 0, 1, 2}, 1000, 999, 39, {0, 0, 1, 0}) + text("wide") + text("shop:2") +
                              text("") + text("account") + text("");
  const std::string missed =
      numbers({5, 0, 0, 0}, 0, 0, 0, {0, 0, 0, 1}) + text("") + text("") + text("west") + text("west");
  EXPECT_EQ(send(call_frame("shop", {{{"account", "a"}}, {{"region", "West"}}})),
            frame(133, 2, integer(0, 1) + matched + missed));
}

TEST_F(NativeRls, SaysWhyNoRuleMatched) {
  const auto expect = [&](const Entries& entries, RlsReason reason, std::string_view place, auto choices) {
    const RlsExplanation explanation = explain(entries);
    EXPECT_EQ(explanation.numbers.reason, reason);
    EXPECT_EQ(explanation.place, place);
    EXPECT_THAT(std::vector(explanation.choices().begin(), explanation.choices().end()), choices);
  };
  expect({{"user", "a"}}, RlsReason::unknown_key, "", ElementsAre("account", "region", "closed"));
  expect({}, RlsReason::too_short, "", ElementsAre("account", "region", "closed"));
  expect({{"account", "a"}, {"path", "/"}}, RlsReason::unknown_value, "shop:2", ElementsAre("/search*", "/export"));
  expect({{"account", "internal"}, {"path", "/export"}}, RlsReason::too_long, "shop:5", IsEmpty());
  expect({{"region", "west"}}, RlsReason::too_short, "shop:7", ElementsAre("plan"));
  expect({{"account", "friend"}}, RlsReason::exempt, "shop:6", IsEmpty());
  EXPECT_EQ(explain({{"a", "b"}}, "Shop").numbers.reason, RlsReason::unknown_domain);
}

TEST_F(NativeRls, NotesWhatWasMissedOnlyByCase) {
  EXPECT_EQ(explain({{"account", "a"}}, "SHOP").near_miss, "shop");
  EXPECT_EQ(explain({{"Region", "east"}}).near_miss, "region");
  EXPECT_EQ(explain({{"account", "Internal"}}).near_miss, "internal");  // though the node for every value matched
  const RlsExplanation pattern = explain({{"account", "a"}, {"path", "/Search/x"}});
  EXPECT_EQ(pattern.near_miss, "/search*");
  EXPECT_EQ(pattern.numbers.near_miss_entry, 1);
  EXPECT_EQ(explain({{"account", "a"}, {"path", "/search/x"}}).near_miss, "");
}

TEST_F(NativeRls, NamesTheDescriptorWhoseRuleReplacesAnother) {
  const auto explanations = explain_all({{{"account", "a"}}, {{"x", ""}}, {{"account", "a"}, {"path", "/export"}}});
  EXPECT_EQ(explanations[0].numbers.reason, RlsReason::replaced);
  EXPECT_EQ(explanations[0].numbers.replaced_by, 2);
  EXPECT_EQ(explanations[2].numbers.modes, RlsExplanation::kHasLimit | RlsExplanation::kQuotaMode);
}

TEST_F(NativeRls, ExplainsADescriptorThatBringsItsOwnLimit) {
  reply = send(frame(5, 1, "\x0a\x04shop\x12\x06\x12\x04\x08\x07\x10\x03"));
  const auto numbers = wire::read_rls_explained(reply.substr(20), 1).value().explanations[0].numbers;
  EXPECT_EQ(numbers.reason, RlsReason::own_limit);
  EXPECT_EQ(numbers.unit, RlsUnit::hour);
  EXPECT_EQ(numbers.remaining, 6);
}

TEST_F(NativeRls, KeepsCredentialsOutOfChoicesAndNearMisses) {
  use({"shop", {{"api_key", "s3cret"}, {"header", "Bearer s3cret"}, {"header", "plain"}}});
  for (const Entries& entries : {Entries{{"api_key", "S3CRET"}}, Entries{{"header", "bearer s3cret"}}}) {
    EXPECT_TRUE(explain(entries).has_outcome(RlsExplanation::kHasMoreChoices));
    EXPECT_THAT(reply, testing::Not(testing::HasSubstr("s3cret")));
  }
}

TEST_F(NativeRls, TheLongestExplanationsFitOneFrameAndShowTheirCuts) {
  const std::string long_text(5000, 'x');
  std::vector<RlsNode> nodes;
  nodes.reserve(40);
  for (int index = 0; index < 40; ++index) nodes.push_back({.key = std::to_string(index) + long_text});
  for (size_t depth = 1; depth < kMaxRlsDepth; ++depth) {
    nodes = {{.key = "k", .value = std::string(5000, '*'), .children = nodes, .place = long_text}};
  }
  use({"shop", nodes});
  const Entries deepest(kMaxRlsDepth - 1, {"k", ""});
  const RlsExplanation alone = explain(deepest);
  EXPECT_EQ(alone.choices().size(), RlsExplanation::kMaxChoices);
  EXPECT_TRUE(alone.has_outcome(RlsExplanation::kHasMoreChoices));
  EXPECT_EQ(alone.place, long_text.substr(0, 765) + "...");

  std::vector<Entries> descriptors(kMaxRlsDescriptors, Entries{{"k", ""}});
  std::fill_n(descriptors.begin(), 29, deepest);
  EXPECT_EQ(explain_all(descriptors).front().path().size(), deepest.size());
  EXPECT_LE(reply.size(), wire::kMaxFrameBytes);
}

TEST_F(NativeRls, AnswersThousandsOfPipelinedCallsInOrder) {
  const std::string replies = send(repeated(call_frame("shop", {{{"account", "a"}}}), 3000));
  const size_t reply_bytes = replies.size() / 3000;
  for (size_t index = 0; index < 3000; ++index) {
    ASSERT_EQ(replies[index * reply_bytes + 20], index < 1000 ? 0 : 1) << index;
  }
}

TEST_F(NativeRls, ARefusedCallChargesNothingAndTheStreamGoesOn) {
  const std::string call = call_frame("shop", {{{"account", "a"}}});
  expect_error(send_datagram(call), 4, "needs TCP");
  expect_error(send(with_byte(call, 16, 2)), 4, "not a RateLimitRequest");
  expect_error(send(frame(5, 1, "\x0a\x7f")), 4, "not a RateLimitRequest");
  expect_error(send(call_frame("shop", {})), 4, "no descriptors");
  expect_error(send(call_frame("shop", std::vector(129, Entries{{"account", "a"}}))), 4, "128 descriptors");
  EXPECT_EQ(driver->malformed_count, 5);
  EXPECT_EQ(explain({{"account", "a"}}).numbers.remaining, 999);
}

TEST_F(Native, WithoutRlsACallNamesTheFlag) {
  expect_error(send(call_frame("shop", {{{"account", "a"}}})), 7, "--rls-config");
  EXPECT_TRUE(connection->is_open());
}

TEST_F(NativeRls, AClientRefusesADamagedReply) {
  explain({{"account", "a"}});
  const std::string body = reply.substr(20);
  for (size_t size = 0; size < body.size(); ++size) EXPECT_FALSE(wire::read_rls_explained(body.substr(0, size), 1));
  for (const size_t offset : {1, 4, 17, 19, 20}) {
    EXPECT_FALSE(wire::read_rls_explained(with_byte(body, offset, 99), 1)) << offset;
  }
}

}  // namespace
}  // namespace sluice::native_test
