#include "io/protocol/native/rls_call.h"

#include "io/protocol/native/reply.h"
#include "io/protocol/native/rls_frames.h"
#include "io/protocol/no_leader.h"
#include "io/protocol/rls/protobuf.h"
#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

// A slot has one text and this reply needs two, so the slot's text holds the bytes of this.
struct KeptCall {
  std::string_view plan;     // the text that add_rls_checks() set
  std::string_view message;  // the request, to be read again
};

void write_explained(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const auto kept = wire::Reader(reply.text).get<KeptCall>();
  ReplySlot call = reply;
  call.text = kept.plan;
  const RlsResponse response(call, batch);
  // Even in shadow, there are no counts to explain.
  if (lacks_leader(call, batch)) return wire::append_error(out, reply.tag, {wire::Error::no_leader, kNoLeader});
  RlsRequest request;
  const RlsFault fault = read_rls_request(kept.message, request);
  assert(fault == RlsFault::none);

  const RlsRuleTree& tree = *batch.rules->rls;
  const size_t count = response.statuses().size();
  const size_t frame_start = out.size();
  wire::put<uint8_t>(out.extend(wire::kHeaderBytes + sizeof(uint8_t)) + wire::kHeaderBytes,
                     (response.is_over() ? wire::kRlsIsOver : 0) | (batch.rules->shadow ? wire::kRlsInShadow : 0) |
                         (tree.settings().refusals_are_free ? wire::kRlsRefusalsAreFree : 0));
  for (size_t index = 0; index < count; ++index) {
    wire::append_explanation(out, explain_rls_descriptor(tree, request, response, index), count);
  }
  // Only now is the length known.
  const size_t frame_bytes = out.size() - frame_start;
  wire::put_header(out.extend(0) - frame_bytes, wire::Type::rls_explained, reply.tag, count,
                   frame_bytes - wire::kHeaderBytes);
}

}  // namespace

void read_rls_call(const wire::Header& header, std::string_view body, Batch& batch) {
  if (batch.rules->rls == nullptr) {
    return wire::refuse<wire::Error::no_rls>(batch, header.id, "this server was started without --rls-config");
  }
  RlsRequest request;
  ReplySlot reply{.write = write_explained, .tag = header.id};
  RlsFault fault = header.count == 1 ? read_rls_request(body, request) : RlsFault::malformed;
  if (fault == RlsFault::none) fault = add_rls_checks(request, batch, reply);
  if (fault != RlsFault::none) {
    count_rls_error(batch);
    return batch.add(wire::error_reply<wire::Error::malformed>(header.id, describe(fault)));
  }
  const KeptCall kept{reply.text, batch.keep(body)};
  reply.text = batch.keep({reinterpret_cast<const char*>(&kept), sizeof kept});
  batch.add(reply);
}

}  // namespace sluice
