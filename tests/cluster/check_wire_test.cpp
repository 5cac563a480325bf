#include "io/cluster/check_wire.h"

#include <gtest/gtest.h>

#include <tuple>

namespace sluice::cluster {
namespace {

auto fields_of(const Check& check) {
  return std::tuple(check.policy, check.subscription, check.resource, check.region, check.cost, check.operation,
                    check.reserve_percent, check.rate.burst, check.rate.interval_ns, check.hold_id, check.group_size,
                    check.counting.tag, check.counting.traits);
}

auto fields_of(const Answer& answer) {
  return std::tuple(answer.verdict, answer.fault, answer.refused_by, answer.longest_wait, answer.retry_after_ms,
                    answer.resource.remaining, answer.resource.refill_in_ms, answer.subscription.remaining,
                    answer.subscription.refill_in_ms, answer.hold.id, answer.hold.ends_in_ms);
}

TEST(CheckWire, CarriesEveryFieldOfACheck) {
  const PolicyTable policies({{{.name = "p", .subscription = Limit{1, 1}}}}, LimitHistory(1), 0);
  const std::string_view name = "acme";
  const std::vector<Check> sent{
      {.policy = "p", .subscription = name, .resource = "r", .region = "west", .group_size = 2},
      {.policy = "p", .subscription = name, .cost = UINT64_MAX, .reserve_percent = 20},
      {.policy = "P", .subscription = name.substr(0, 2), .cost = 0, .operation = Operation::refund},
      {.subscription = "key", .operation = Operation::throttle, .rate = {5, 7}},
      {.operation = Operation::count, .rate = {1, 2}, .hold_id = UINT64_MAX, .counting = {511, 9}},
      {}};
  Buffer bytes;
  put_checks(bytes, sent, policies);
  std::vector<Check> received;
  wire::Reader reader(bytes.view());
  get_checks(reader, received);
  ASSERT_TRUE(reader.finished());
  ASSERT_EQ(received.size(), sent.size());
  for (size_t at = 0; at < sent.size(); ++at) EXPECT_EQ(fields_of(received[at]), fields_of(sent[at])) << at;

  for (size_t size = 0; size < bytes.size(); ++size) {
    wire::Reader cut_short(bytes.view().substr(0, size));
    get_checks(cut_short, received);
    EXPECT_TRUE(cut_short.failed()) << size;
  }
}

TEST(CheckWire, CarriesEveryFieldOfAnAnswer) {
  constexpr int64_t kLarge = int64_t{1} << 31;
  const std::vector<Answer> sent{{},
                                 {Verdict::throttled, Fault::none, 3, 2, 1, {2, 3}, {4, 5}},
                                 {Verdict::error, Fault::not_held},
                                 {.retry_after_ms = 4 * kLarge},
                                 {.resource = {kLarge - 1}},
                                 {.subscription = {kLarge, 4 * kLarge}},
                                 {.hold = {7, 8}}};
  Buffer bytes;
  put_answers(bytes, sent);
  std::vector<Answer> received(sent.size(), Answer{.hold = {1, 1}});
  wire::Reader reader(bytes.view());
  get_answers(reader, received);
  ASSERT_TRUE(reader.finished());
  for (size_t at = 0; at < sent.size(); ++at) EXPECT_EQ(fields_of(received[at]), fields_of(sent[at])) << at;
}

}  // namespace
}  // namespace sluice::cluster
