#include "io/worker/datagram_port.h"

#include <cassert>

#include "io/protocol/native/codec.h"
#include "io/protocol/native/routing.h"
#include "tables/hash.h"

namespace sluice {

static_assert(wire::kHeaderBytes + wire::kMaxChecks * wire::kAnswerBytes <= Loop::kMaxSendDatagramBytes);
static_assert(wire::kHeaderBytes + wire::kMaxLongChecks * wire::kLongAnswerBytes <= Loop::kMaxSendDatagramBytes);
static_assert(kMaxRoutedFrameBytes <= Loop::kMaxSendDatagramBytes);

DatagramPort::DatagramPort(Loop& loop, Dispatcher& dispatcher, const AllowedNetworks& allowed)
    : loop_(loop), dispatcher_(dispatcher), allowed_(allowed), waiting_(kMaxWaiting) {
  reply_.extend(Loop::kMaxSendDatagramBytes);
}

bool DatagramPort::receive(const Peer& peer, std::string_view datagram) {
  if (!allowed_.allows(peer) || !deserves_answer(datagram)) {
    ++shed_count_;
    return true;
  }
  Batch* const batch = dispatcher_.batch();
  if (batch == nullptr) return false;
  // The fingerprint depends on the server's secret seed, so that clients cannot predict it. XXH3 is slow to set up a
  // seed for a long input, so the datagram is hashed without one, and that hash is hashed again with the sender and the
  // seed.
  const struct {
    uint64_t content;
    sockaddr_in6 sender;
    uint32_t padding;
  } identity{XXH3_64bits(datagram.data(), datagram.size()), peer.v6, 0};
  const uint64_t fingerprint =
      XXH3_64bits_withSeed(&identity, sizeof identity, batch->rules->policies.history().seed());

  const uint64_t now_ms = heard_ms_ = dispatcher_.now().real_ms;
  const std::optional<RetryCache::Ticket> earlier = cache_.find(fingerprint, now_ms);
  if (earlier) {
    ++resent_count_;
    batch->add(ReplySlot{});  // an empty slot keeps its place in line, as the first copy may not be answered yet
  } else {
    read_datagram(datagram, *batch, peer);
  }
  if (answered_count_ == received_count_) answered_count_ = received_count_ = 0;
  assert(received_count_ - answered_count_ < kMaxWaiting);
  waiting_[received_count_++ % kMaxWaiting] = {peer, earlier.has_value()};
  dispatcher_.address(*this, earlier ? *earlier : cache_.add(fingerprint, now_ms));
  return true;
}

void DatagramPort::deliver(std::span<const ReplySlot> replies, const Batch& batch, uint64_t ticket) {
  assert(answered_count_ < received_count_ && replies.size() == 1);
  const Waiting& waiting = waiting_[answered_count_++ % kMaxWaiting];
  if (!waiting.is_resent) {
    reply_.clear();
    write_reply(replies.front(), batch, reply_);
    cache_.save_reply(ticket, reply_.view());
  }
  const std::string_view reply = cache_.reply(ticket);
  if (!reply.empty()) loop_.send_datagram(waiting.peer, reply);
}

}  // namespace sluice
