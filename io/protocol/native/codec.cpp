// The server's end of docs/protocol.md.
#include "io/protocol/native_codec.h"

#include <array>

#include "io/client/wire.h"
#include "io/protocol/codec.h"

namespace sluice {
namespace {

static_assert(wire::kMaxChecks <= kMaxChecksPerRequest);
static_assert(wire::kMaxFrameBytes + 2 * kMaxNameBytes <= kMaxRequestBytes);

char* start_frame(Buffer& out, wire::Type type, uint64_t id, size_t count, size_t body_bytes) {
  const auto length = static_cast<uint32_t>(wire::kHeaderBytes + body_bytes);
  return wire::put(out.extend(length),
                   wire::Header{.type = type, .length = length, .id = id, .count = static_cast<uint16_t>(count)});
}

void write_answers(const Reply& reply, const Batch& batch, Buffer& out) {
  char* at =
      start_frame(out, wire::Type::answers, reply.tag, reply.check_count, reply.check_count * wire::kAnswerBytes);
  for (const Answer& answer : batch.answers().subspan(reply.first_check, reply.check_count)) {
    at = wire::put_answer(at, answer);
  }
}

// The reply's text is the route's path; it has no check if no route matched.
void write_routed(const Reply& reply, const Batch& batch, Buffer& out) {
  Check check;
  Answer answer{.verdict = batch.rules->unmatched == Unmatched::deny ? Verdict::too_costly : Verdict::admitted};
  uint8_t flags = 0;
  if (reply.check_count > 0) {
    check = batch.checks()[reply.first_check];
    answer = batch.answers()[reply.first_check];
    flags = wire::kMatched;
    if (const PolicyEntry* policy = batch.rules->policies.find(check.policy)) {
      if (batch.rules->policies.plan_for(*policy, check.subscription).overridden) flags |= wire::kOverridden;
      if (policy->shadow) flags |= wire::kShadowed;
    }
  }
  const std::array texts{reply.text.substr(0, kMaxUrlBytes), check.policy, check.subscription, check.resource};
  size_t body_bytes = wire::kAnswerBytes + sizeof flags;
  for (const std::string_view text : texts) body_bytes += wire::text_bytes(text);
  char* at = wire::put(wire::put_answer(start_frame(out, wire::Type::routed, reply.tag, 1, body_bytes), answer), flags);
  for (const std::string_view text : texts) at = wire::put_text(at, text);
}

void put_error(Buffer& out, uint64_t id, wire::Error code, std::string_view cause) {
  char* at = start_frame(out, wire::Type::error, id, 0, sizeof code + wire::text_bytes(cause));
  wire::put_text(wire::put(at, code), cause);
}

template <wire::Error kCode>
void write_error(const Reply& reply, const Batch&, Buffer& out) {
  put_error(out, reply.tag, kCode, reply.text);
}

template <wire::Error kCode>
void refuse(Batch& batch, uint64_t id, std::string_view cause) {
  ++batch.malformed_count;
  batch.add(Reply{.write = write_error<kCode>, .text = cause, .tag = id, .close = kCode <= wire::Error::length});
}

Operation operation_of(uint8_t flags) { return (flags & wire::kIsRefund) != 0 ? Operation::refund : Operation::charge; }

void read_checks(const wire::Header& header, std::string_view body, Batch& batch) {
  const auto first = static_cast<uint32_t>(batch.checks().size());
  const auto malformed = [&](std::string_view cause) {
    batch.drop_checks_from(first);
    refuse<wire::Error::malformed>(batch, header.id, cause);
  };
  if (header.count > wire::kMaxChecks) return malformed("a frame holds at most 1,024 checks");
  wire::Reader reader(batch.keep(body));
  std::string_view policy;
  uint8_t all_flags = 0;
  for (size_t index = 0; index < header.count; ++index) {
    const auto flags = reader.get<uint8_t>();
    all_flags |= flags;
    if ((flags & wire::kHasPolicy) != 0) {
      policy = reader.text();
    } else if (index == 0 && !reader.failed()) {
      return malformed("the first check has no policy");
    }
    const std::string_view region = (flags & wire::kHasRegion) != 0 ? reader.text() : std::string_view{};
    const std::string_view subscription = reader.text();
    const std::string_view resource = reader.text();
    const uint64_t cost = (flags & wire::kHasCost) != 0 ? reader.get<uint64_t>() : 1;
    batch.add(Check{policy, subscription, resource, region, cost, operation_of(flags)});
  }
  if (!reader.finished()) return malformed("the checks do not match the frame's count and length");
  if (all_flags >= 2 * wire::kIsRefund) return malformed("a check has unknown flags");
  batch.add(Reply{.write = write_answers, .tag = header.id, .first_check = first, .check_count = header.count});
}

[[gnu::noinline]] void read_route_request(const wire::Header& header, std::string_view body, Batch& batch) {
  wire::Reader reader(body);
  const auto flags = reader.get<uint8_t>();
  const std::string_view region = (flags & wire::kHasRegion) != 0 ? reader.text() : std::string_view{};
  const std::string_view method = reader.text();
  const std::string_view url = reader.text();
  std::array<Header, UINT8_MAX> room;
  const std::span<Header> headers = std::span(room).first(reader.get<uint8_t>());
  for (Header& field : headers) field = {reader.text(), reader.text()};
  const uint64_t cost = (flags & wire::kHasCost) != 0 ? reader.get<uint64_t>() : 0;
  if (!reader.finished() || header.count != 1) {
    return refuse<wire::Error::malformed>(batch, header.id, "the request does not match the frame's count and length");
  }
  if ((flags & ~(wire::kHasRegion | wire::kHasCost | wire::kIsRefund)) != 0) {
    return refuse<wire::Error::malformed>(batch, header.id, "the request has unknown flags");
  }

  RouteScratch scratch;
  RouteMatch match = batch.rules->routes.match(method, url, headers, scratch);
  const auto unroutable = [&](std::string_view cause) { refuse<wire::Error::unroutable>(batch, header.id, cause); };
  switch (match.status) {
    case RouteMatch::Status::url_too_long:
      return unroutable("the URL is longer than 8,192 bytes");
    case RouteMatch::Status::name_too_long:
      return unroutable(describe(Fault::name_too_long));
    case RouteMatch::Status::bad_header: {
      const std::string_view name = batch.keep(match.bad_header.substr(0, kMaxNameBytes));
      const std::string_view rest = batch.keep(": the route needs this header once, and not empty");
      return unroutable({name.data(), name.size() + rest.size()});  // kept bytes lie end to end
    }
    case RouteMatch::Status::unmatched:
      ++batch.unmatched_count;
      return batch.add(Reply{.write = write_routed, .tag = header.id});
    case RouteMatch::Status::matched:
      break;
  }
  const uint32_t index = batch.add(Check{match.check.policy, batch.keep(match.check.subscription),
                                         batch.keep(match.check.resource), batch.keep(region),
                                         (flags & wire::kHasCost) != 0 ? cost : match.check.cost, operation_of(flags)});
  batch.add(Reply{write_routed, match.route->path, header.id, index, 1});
}

// If the frame cannot be delimited, says why and returns false.
bool accept_header(const wire::Header& header, Batch& batch) {
  if (header.magic != wire::kMagic) {
    refuse<wire::Error::not_a_frame>(batch, 0, "this port speaks Sluice's native protocol, and that is no frame of it");
  } else if (header.version != wire::kVersion) {
    refuse<wire::Error::version>(batch, header.id, "this server speaks version 1 of the protocol");
  } else if (header.length < wire::kHeaderBytes || header.length > wire::kMaxFrameBytes) {
    refuse<wire::Error::length>(batch, header.id, "a frame's length is from 20 to 65,536 bytes");
  } else {
    return true;
  }
  return false;
}

void read_body(const wire::Header& header, std::string_view body, Batch& batch) {
  if (header.zero != 0) return refuse<wire::Error::malformed>(batch, header.id, "the header's last field is not 0");
  if (header.type == wire::Type::checks) return read_checks(header, body, batch);
  if (header.type == wire::Type::route) return read_route_request(header, body, batch);
  refuse<wire::Error::malformed>(batch, header.id, "unknown frame type");
}

wire::Header header_of(std::string_view frame) { return wire::Reader(frame).get<wire::Header>(); }

class NativeCodec final : public Codec {
 public:
  size_t read(std::string_view input, Batch& batch) override {
    std::string_view rest = input;
    // A stranger may never send a whole header, so its first two bytes are enough to refuse it.
    while (rest.size() >= wire::kHeaderBytes || (rest.size() >= 2 && !rest.starts_with("SL"))) {
      if (batch.full()) break;
      const wire::Header header = rest.starts_with("SL") ? header_of(rest) : wire::Header{.magic = 0};
      if (!accept_header(header, batch)) return input.size();
      if (rest.size() < header.length) break;
      read_body(header, rest.substr(wire::kHeaderBytes, header.length - wire::kHeaderBytes), batch);
      rest.remove_prefix(header.length);
    }
    return input.size() - rest.size();
  }

  [[nodiscard]] std::string refusal(std::string_view cause) const override {
    Buffer out;
    put_error(out, 0, wire::Error::turned_away, cause);
    return std::string(out.view());
  }
};

}  // namespace

bool deserves_answer(std::string_view datagram) {
  if (datagram.size() < wire::kHeaderBytes) return false;
  const wire::Header header = header_of(datagram);
  return header.magic != wire::kMagic || !wire::is_reply(header.type);
}

void read_datagram(std::string_view datagram, Batch& batch) {
  const wire::Header header = header_of(datagram);
  if (!accept_header(header, batch)) return;
  if (datagram.size() > wire::kMaxDatagramBytes) {
    return refuse<wire::Error::length>(batch, header.id, "a datagram holds at most 16,000 bytes");
  }
  if (datagram.size() != header.length) {
    return refuse<wire::Error::length>(batch, header.id, "the frame's length is not the datagram's");
  }
  read_body(header, datagram.substr(wire::kHeaderBytes), batch);
}

std::unique_ptr<Codec> make_native_codec() { return std::make_unique<NativeCodec>(); }

}  // namespace sluice
