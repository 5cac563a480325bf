#include "io/server/datagram_port.h"

#include "io/client/wire.h"
#include "io/protocol/native_codec.h"
#include "tables/hash.h"

namespace sluice {

static_assert(wire::kHeaderBytes + wire::kMaxChecks * wire::kAnswerBytes <= Loop::kMaxSendDatagramBytes);
static_assert(wire::kMaxDatagramBytes + 256 < Loop::kReceiveBytes, "a datagram that is cut short is over the limit");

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
  // A seed makes XXH3 derive a secret for every long input, so the secret comes in with the second, short hash.
  const struct {
    uint64_t content;
    sockaddr_in6 sender;
    uint32_t padding;
  } identity{XXH3_64bits(datagram.data(), datagram.size()), peer.v6, 0};
  const uint64_t fingerprint = XXH3_64bits_withSeed(&identity, sizeof identity, batch->rules->policies.book().seed());

  const uint64_t now_ms = dispatcher_.now().real_ms;
  const std::optional<RetryCache::Ticket> earlier = cache_.find(fingerprint, now_ms);
  if (earlier) {
    ++resent_count_;
    batch->add(Reply{});  // it waits in line, since the first answer may still be on its way
  } else {
    read_datagram(datagram, *batch);
  }
  if (answered_count_ == received_count_) answered_count_ = received_count_ = 0;
  waiting_[received_count_++ % kMaxWaiting] = {peer, earlier.has_value()};
  dispatcher_.address(*this, earlier ? *earlier : cache_.add(fingerprint, now_ms));
  return true;
}

void DatagramPort::deliver(std::span<const Reply> replies, const Batch& batch, uint64_t ticket) {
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
