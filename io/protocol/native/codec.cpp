// The server's end of docs/protocol.md.
#include "io/protocol/native/codec.h"

#include "io/protocol/codec.h"
#include "io/protocol/native/long_frames.h"
#include "io/protocol/native/reply.h"
#include "io/protocol/native/rls_call.h"
#include "io/protocol/native/routing.h"

namespace sluice {
namespace {

static_assert(wire::kMaxChecks <= kMaxChecksPerRequest);
static_assert(wire::kMaxFrameBytes + (2 * kMaxGroupSize + 1) * kMaxNameBytes <= kMaxRequestBytes);

using wire::refuse;

void write_answers(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const size_t count = reply.check_count;
  wire::put_answers(wire::start_frame(out, wire::Type::answers, reply.tag, count, wire::answers_bytes(count)),
                    batch.answers().subspan(reply.first_check, count));
}

void write_long_answers(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const size_t count = reply.check_count;
  char* at = wire::start_frame(out, wire::Type::long_answers, reply.tag, count, count * wire::kLongAnswerBytes);
  for (const Answer& answer : batch.answers().subspan(reply.first_check, count)) at = wire::put_long_answer(at, answer);
}

template <bool kIsLong>
void read_checks(const wire::Header& header, std::string_view body, Batch& batch) {
  const auto first = static_cast<uint32_t>(batch.checks().size());
  const auto add = [&]() -> Check& { return batch.add_check(); };
  const std::string_view flaw = kIsLong ? wire::read_long_checks(batch.keep(body), header.count, add)
                                        : wire::read_checks(batch.keep(body), header.count, add);
  if (!flaw.empty()) {
    batch.drop_checks_from(first);
    return refuse<wire::Error::malformed>(batch, header.id, flaw);
  }
  batch.add(ReplySlot{.write = kIsLong ? write_long_answers : write_answers,
                      .tag = header.id,
                      .first_check = first,
                      .check_count = header.count});
}

// Returns whether the header can be trusted to say where its frame ends. If not, adds an error that closes the
// connection.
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

void read_body(const wire::Header& header, std::string_view body, const Peer& sender, Batch& batch) {
  if (header.zero != 0) return refuse<wire::Error::malformed>(batch, header.id, "the header's last field is not 0");
  if (header.type == wire::Type::checks) return read_checks<false>(header, body, batch);
  if (header.type == wire::Type::long_checks) return read_checks<true>(header, body, batch);
  if (header.type == wire::Type::route || header.type == wire::Type::long_route) {
    return read_route_request(header, body, sender, batch);
  }
  if (header.type == wire::Type::rls_call) return read_rls_call(header, body, batch);
  refuse<wire::Error::malformed>(batch, header.id, wire::kUnknownType);
}

class NativeCodec final : public Codec {
 public:
  size_t read(std::string_view input, Batch& batch) override {
    std::string_view rest = input;
    // A client of another protocol may never send as much as a whole header, so it is refused as soon as its first two
    // bytes are wrong.
    while (rest.size() >= wire::kHeaderBytes || (rest.size() >= 2 && !rest.starts_with("SL"))) {
      if (batch.full()) break;
      const wire::Header header = rest.starts_with("SL") ? wire::read_header(rest) : wire::Header{.magic = 0};
      if (!accept_header(header, batch)) return input.size();
      if (rest.size() < header.length) break;
      read_body(header, rest.substr(wire::kHeaderBytes, header.length - wire::kHeaderBytes), caller_, batch);
      rest.remove_prefix(header.length);
    }
    return input.size() - rest.size();
  }

  [[nodiscard]] std::string refusal(std::string_view cause) const override {
    Buffer out;
    wire::append_error(out, 0, {wire::Error::turned_away, cause});
    return std::string(out.view());
  }

  void on_open(ConnectionHandle& connection) override { caller_ = connection.caller(); }

 private:
  Peer caller_;
};

}  // namespace

bool deserves_answer(std::string_view datagram) {
  if (datagram.size() < wire::kHeaderBytes) return false;
  const wire::Header header = wire::read_header(datagram);
  return header.magic != wire::kMagic || !wire::is_reply(header.type);
}

void read_datagram(std::string_view datagram, Batch& batch, const Peer& sender) {
  const wire::Header header = wire::read_header(datagram);
  if (!accept_header(header, batch)) return;
  if (datagram.size() > wire::kMaxDatagramBytes) {
    return refuse<wire::Error::length>(batch, header.id, "a datagram holds at most 16,000 bytes");
  }
  if (datagram.size() != header.length) {
    return refuse<wire::Error::length>(batch, header.id, "the frame's length is not the datagram's");
  }
  // Its reply can be far longer than the request, and a datagram's sender can be forged.
  if (header.type == wire::Type::rls_call) {
    return refuse<wire::Error::malformed>(batch, header.id, "this type needs TCP");
  }
  read_body(header, datagram.substr(wire::kHeaderBytes), sender, batch);
}

std::unique_ptr<Codec> make_native_codec() { return std::make_unique<NativeCodec>(); }

}  // namespace sluice
