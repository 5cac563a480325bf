#include "tools/check/rls_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "engine/admission/shard.h"
#include "io/base/text.h"
#include "io/client/channel.h"
#include "io/protocol/native/codec.h"
#include "tables/buckets/table_memory.h"
#include "tables/random_seed.h"

namespace sluice {
namespace {

// The numbers are those of the fields of Envoy's RateLimitRequest.
void append_message(const RlsCall& call, std::string& out) {
  protozero::pbf_writer request(out);
  request.add_string(1, call.domain.data(), call.domain.size());
  for (const std::vector<RlsEntry>& entries : call.descriptors) {
    protozero::pbf_writer descriptor(request, 2);
    for (const auto& [key, value] : entries) {
      protozero::pbf_writer entry(descriptor, 1);
      entry.add_string(1, key.data(), key.size());
      entry.add_string(2, value.data(), value.size());
    }
    protozero::pbf_writer(descriptor, 3).add_uint64(1, call.hits);
    if (call.is_refund) descriptor.add_bool(4, true);
  }
}

std::string frame_of(const RlsCall& call) {
  std::string frame(wire::kHeaderBytes, '\0');
  append_message(call, frame);
  if (frame.size() > wire::kMaxFrameBytes) throw std::invalid_argument("the descriptors are longer than 64 KiB in all");
  wire::put_header(frame.data(), wire::Type::rls_call, 1, 1, frame.size() - wire::kHeaderBytes);
  return frame;
}

std::string cause_and_cure(const wire::ErrorBody& error) {
  const std::string cure = ", or give --rls-config DIR here to ask the files instead";
  if (error.code == wire::Error::no_rls)
    return "the server was started without --rls-config; restart it with that" + cure;
  if (error.cause == wire::kUnknownType) return "the server is too old for --rls; upgrade it" + cure;
  return printable(error.cause);
}

GroupAnswer verdict_of(const RlsExplanation& explanation, uint64_t hits) {
  if (!explanation.has_outcome(RlsExplanation::kIsOver)) return {};
  if (hits > explanation.numbers.requests_per_unit) return {Verdict::too_costly};
  if (explanation.has_outcome(RlsExplanation::kLackedRoom)) return {Verdict::overloaded};
  return {Verdict::throttled, uint64_t{explanation.numbers.reset_s} * 1000};
}

bool passes_sooner(const GroupAnswer& left, const GroupAnswer& right) {
  const auto wait_of = [](const GroupAnswer& answer) {
    return std::tuple(!answer.admitted(), answer.verdict == Verdict::too_costly, answer.retry_after_ms);
  };
  return wait_of(left) < wait_of(right);
}

// A call passes once every ordinary rule does, and any one of its quota rules.
GroupAnswer verdict_of(std::span<const RlsExplanation> explanations, uint64_t hits) {
  GroupAnswer latest;
  std::optional<GroupAnswer> soonest_quota;
  for (const RlsExplanation& explanation : explanations) {
    const GroupAnswer own = verdict_of(explanation, hits);
    if (explanation.numbers.reason == RlsReason::rule && explanation.has_mode(RlsExplanation::kQuotaMode)) {
      soonest_quota = std::min(soonest_quota.value_or(own), own, passes_sooner);
    } else {
      latest = std::max(latest, own, passes_sooner);
    }
  }
  return std::max(latest, soonest_quota.value_or(latest), passes_sooner);
}

}  // namespace

RlsAnswer::RlsAnswer(const wire::Frame& reply, const RlsCall& call)
    : bytes_(std::make_unique<const std::string>(reply.body)) {
  if (reply.header.type == wire::Type::error) throw std::runtime_error(cause_and_cure(wire::read_error(reply.body)));
  std::optional<wire::RlsExplainedBody> body = wire::read_rls_explained(*bytes_, call.descriptors.size());
  if (reply.header.type != wire::Type::rls_explained || !body) throw std::runtime_error("the reply is malformed");
  body_ = std::move(*body);
  by_rules_ = verdict_of(body_.explanations, call.hits);
}

std::optional<RlsAnswer> ask_server(const RlsCall& call, const AskingOptions& options) {
  const std::vector<std::string> servers = options.servers.addresses();
  if (servers.size() != 1) throw std::invalid_argument("--rls takes one --server, since each counts by itself");
  const std::string frame = frame_of(call);
  Channel channel(servers.front(), {.transport = Transport::tcp});
  const Deadline deadline = Deadline::clock::now() + options.timeout();
  wire::Frame reply;
  try {
    reply = channel.exchange(frame, deadline);
    if (reply.header.type == wire::Type::error) {
      const wire::ErrorBody error = wire::read_error(reply.body);
      if (error.code == wire::Error::no_leader) throw std::runtime_error(std::string(error.cause));
    }
  } catch (const std::runtime_error& error) {
    const std::string trouble = printable(servers.front() + ": " + error.what());
    if (options.on_silence != "admit") throw_no_answer(trouble);
    fmt::print(stderr, "sluice: no answer from {}\n", trouble);
    return std::nullopt;
  }
  return RlsAnswer(reply, call);
}

// The frame takes the same way as in a server, so that the two cannot disagree.
RlsAnswer ask_rules(const RlsCall& call, RlsConfiguration configuration) {
  constexpr uint64_t kBucketCount = 64 * kMaxRlsDescriptors;
  const uint64_t now_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const Rules rules({.rls = std::make_shared<const RlsConfiguration>(std::move(configuration))},
                    LimitHistory(random_seed()), now_ns / kNsPerMs);
  TableMemory memory(BucketTable::bytes_for(kBucketCount));
  Shard shard(BucketTable::create(memory.bytes(), kBucketCount), rules.policies);
  Batch batch;
  batch.reset(rules);
  make_native_codec()->read(frame_of(call), batch);
  shard.decide(batch.checks(), batch.answers(), now_ns);
  Buffer reply;
  write_reply(batch.replies().front(), batch, reply);
  return {wire::read_frame(reply.view()), call};
}

}  // namespace sluice
