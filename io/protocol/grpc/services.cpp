#include "io/protocol/grpc/services.h"

#include <cstring>

#include "io/protocol/grpc/health.h"
#include "io/protocol/no_leader.h"
#include "io/protocol/rls/protobuf.h"

namespace sluice::grpc {
namespace {

// A reply's tag is the id of its stream, which by the time of the answer may have been reset.
constexpr uint64_t kNoStream = 0;

Status add_checks(const Stream& stream, Batch& batch, ReplySlot& reply) {
  if (batch.rules->rls == nullptr) return {Code::unimplemented, "the server was started without --rls-config"};
  RlsRequest request;
  const RlsFault fault = read_rls_request(stream.request.message(), request);
  return status_of(fault != RlsFault::none ? fault : add_rls_checks(request, batch, reply));
}

void serve_rate_limit(Stream& stream, Session& session, Batch& batch) {
  ReplySlot reply{.tag = static_cast<uint64_t>(stream.id)};
  const Status status = stream.status.is_ok() ? add_checks(stream, batch, reply) : stream.status;
  if (status.is_ok()) return batch.add(reply);
  session.finish(stream, status);
  count_rls_error(batch);
  batch.add(ReplySlot{.tag = kNoStream});  // a batch without a reply is dropped, and its counts with it
}

void serve_health(Stream& stream, Session& session) {
  const std::optional<Health> health = health_asked_by(stream.request.message());
  if (!health) return session.finish(stream, {Code::internal, "the message is not a HealthCheckRequest"});
  if (stream.request.method() == Method::watch_health) {
    stream.is_watching_service = health == Health::serving;
    session.send(stream, health_response(*health));
  } else if (health == Health::serving) {
    session.respond(stream, health_response(*health));
  } else {
    session.finish(stream, {Code::not_found, "the only services are ratelimit and the one with an empty name"});
  }
}

}  // namespace

void serve(Stream& stream, Session& session, Batch& batch) {
  if (stream.request.method() == Method::should_rate_limit) {
    serve_rate_limit(stream, session, batch);
  } else if (stream.status.is_ok()) {
    serve_health(stream, session);
  } else {
    session.finish(stream, stream.status);
  }
  stream.request.drop_message();
}

void answer(const ReplySlot& reply, const Batch& batch, Session& session, Buffer& scratch) {
  if (reply.tag == kNoStream) return;
  const RlsResponse response(reply, batch);  // it counts the hits, which were charged even if nobody waits any more
  Stream* const stream = session.find(reply.tag);
  if (stream == nullptr) return;
  if (response.is_unavailable()) return session.finish(*stream, {Code::unavailable, kNoLeader});
  const size_t kept_bytes = scratch.size();
  scratch.extend(sizeof(MessagePrefix));
  write_rls_response(response, scratch);
  const size_t message_bytes = scratch.size() - kept_bytes;
  char* const message = scratch.extend(0) - message_bytes;
  MessagePrefix prefix{};
  prefix.message_bytes = message_bytes - sizeof prefix;
  std::memcpy(message, &prefix, sizeof prefix);
  session.respond(*stream, {message, message_bytes});
  scratch.end_at(message);
}

void end_watch(Stream& stream, Session& session) {
  if (stream.is_watching_service) session.send(stream, health_response(Health::not_serving));
  session.finish(stream, {Code::unavailable, "the server is stopping"});
}

}  // namespace sluice::grpc
