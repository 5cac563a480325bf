#include "tools/load/connection.h"

#include <netinet/udp.h>

#include <iterator>
#include <random>
#include <sstream>
#include <system_error>

#include "io/protocol/native/wire.h"

namespace sluice::load {
namespace {

constexpr auto kConnectWithin = std::chrono::seconds(5);
constexpr uint64_t kRequestsPerRefund = 64;
constexpr size_t kReadBytes = 32 * 1024;
constexpr size_t kLongestReplyBytes = 1 << 20;
// A lost datagram keeps its slot in the ring until it times out, while later requests go on being sent and answered. So
// with UDP the ring is much larger than the number of requests in flight.
constexpr size_t kDatagramRingSlots = 1 << 16;
constexpr size_t kDatagramsPerCall = 44;  // this many of 1,400 bytes fit the 64 KiB of one segmented send
constexpr size_t kJoinedDatagramBytes = 64 * 1024 + 192;  // not a power of two, which would crowd a few cache sets
constexpr int kReceiveBufferBytes = 4 << 20;

constexpr std::string_view kReadVmTarget =
    "/v1/gate/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/virtualMachines/{name}"
    "?api-version=2024-07-01";

RequestTemplate template_for(const Workload& workload) {
  if (workload.protocol == Protocol::http) {
    return RequestTemplate::http(workload.keys, workload.request.value_or(std::string(kReadVmTarget)),
                                 http_host_of(workload.servers[0]));
  }
  if (workload.protocol != Protocol::redis)
    return RequestTemplate::native(workload.keys, workload.policy, Operation::charge, workload.batch);
  std::vector<std::string> words = {"ADMIT", workload.policy, "{subscription}", "{resource}"};
  if (workload.request) {
    std::istringstream command(*workload.request);
    words.assign(std::istream_iterator<std::string>(command), {});
  }
  return RequestTemplate::redis(workload.keys, words);
}

}  // namespace

Traffic::Traffic(Workload given) : workload(std::move(given)), charge(template_for(workload)) {}

Connection::Connection(Traffic& traffic, const Address& server, KeySource& keys)
    : traffic_(traffic),
      key_source_(keys),
      datagrams_(traffic.workload.protocol == Protocol::udp),
      socket_(server, datagrams_, Deadline::clock::now() + kConnectWithin),
      requests_(std::bit_ceil(
          std::max(traffic.workload.depth, datagrams_ ? kDatagramRingSlots / traffic.workload.connections : 1))),
      keys_(traffic.workload.batch * (traffic.refund ? requests_.size() : 1)),
      verdicts_(traffic.workload.batch),
      next_(uint64_t{std::random_device()()} << 32 | 1),
      oldest_(next_) {
  if (traffic.workload.protocol == Protocol::http) http_reader_ = std::make_unique<HttpVerdictReader>();
  if (datagrams_) set_up_datagrams();
}

// The requests are of one size, so the kernel can cut one send into many datagrams, at a fraction of the cost. It can
// likewise join the replies.
void Connection::set_up_datagrams() {
  setsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &kReceiveBufferBytes, sizeof kReceiveBufferBytes);
  const auto ask_for_offload = [&](int name, int value) {
    return !traffic_.workload.no_offload && setsockopt(descriptor(), SOL_UDP, name, &value, sizeof value) == 0;
  };
  const size_t request_bytes = traffic_.charge.size();
  const bool has_gro = ask_for_offload(UDP_GRO, 1);
  const bool has_gso =
      request_bytes <= wire::kUnfragmentedBytes && ask_for_offload(UDP_SEGMENT, static_cast<int>(request_bytes));
  bytes_per_send_ = has_gso ? request_bytes * kDatagramsPerCall : request_bytes;

  const UdpOffload so_far = traffic_.counts.offload.value_or(UdpOffload{});
  traffic_.counts.offload = UdpOffload{so_far.gso && has_gso, so_far.gro && has_gro};
}

std::span<uint32_t> Connection::keys_of(uint64_t id) {
  const size_t batch = verdicts_.size();
  return std::span(keys_).subspan(traffic_.refund ? (id & (requests_.size() - 1)) * batch : 0, batch);
}

bool Connection::queue(uint64_t due_ns, uint64_t now_ns) {
  const uint64_t id = next_++;
  const bool refund = traffic_.refund && id % kRequestsPerRefund == 0;
  const RequestTemplate& request_template = refund ? *traffic_.refund : traffic_.charge;
  const std::span<uint32_t> keys = keys_of(id);
  key_source_.draw(keys);
  request_template.print(output_.extend(request_template.size()), id, keys);
  request_of(id) = {.due_ns = due_ns, .sent_ns = now_ns, .open = true, .refund = refund};
  ++in_flight_;
  // A refund counts once it is sent, since it may take effect though its answer is lost.
  if (refund) {
    for (const uint32_t key : keys) --traffic_.net_admitted[key];
    traffic_.counts.refunds += keys.size();
  }
  return !refund;
}

void Connection::flush() {
  while (!output_.empty()) {
    const size_t sent = socket_.send_some(output_.view().substr(0, bytes_per_send_));
    if (sent == 0) return;
    output_.consume(sent);
  }
}

void Connection::receive() { datagrams_ ? receive_datagrams() : receive_stream(); }

void Connection::receive_datagrams() {
  const size_t wanted = std::clamp<size_t>(in_flight_, 1, kDatagramsPerCall);
  traffic_.datagram_room.clear();
  char* const bytes = traffic_.datagram_room.extend(kDatagramsPerCall * kJoinedDatagramBytes);
  std::array<iovec, kDatagramsPerCall> pieces;
  std::array<mmsghdr, kDatagramsPerCall> messages;
  for (size_t index = 0; index < wanted; ++index) {
    pieces[index] = {bytes + index * kJoinedDatagramBytes, kJoinedDatagramBytes};
    messages[index] = {.msg_hdr = {.msg_iov = &pieces[index], .msg_iovlen = 1}};
  }
  const int count = recvmmsg(descriptor(), messages.data(), wanted, 0, nullptr);
  if (count < 0 && errno != EAGAIN) throw std::system_error(errno, std::generic_category());
  const uint64_t now_ns = clock_ns();
  for (int index = 0; index < count; ++index) {
    std::string_view rest(bytes + index * kJoinedDatagramBytes, messages[index].msg_len);
    do {
      rest.remove_prefix(read_datagram_reply(rest, now_ns));
    } while (!rest.empty());
  }
}

// Returns the reply's size.
size_t Connection::read_datagram_reply(std::string_view input, uint64_t now_ns) {
  const auto reply = read_native(input, verdicts_);
  if (!reply) throw std::runtime_error("a datagram is cut short");
  if (reply->id >= next_) throw std::runtime_error("a reply has an id that was never sent");
  const bool is_awaited = reply->id >= oldest_ && request_of(reply->id).open;  // otherwise it is late, or a duplicate
  if (is_awaited) record_reply(reply->id, now_ns);
  return reply->size;
}

void Connection::receive_stream() {
  char* const room = input_.extend(kReadBytes);
  input_.end_at(room + socket_.receive_some(room, kReadBytes));
  const uint64_t now_ns = clock_ns();
  while (const size_t used = input_.empty() ? 0 : read_stream_reply(input_.view())) {
    if (idle()) throw std::runtime_error("there are more replies than requests");
    input_.consume(used);
    record_reply(oldest_, now_ns);
  }
  if (input_.size() > kLongestReplyBytes) throw std::runtime_error("a reply is longer than 1 MiB");
}

// Returns the reply's size, and leaves its verdicts in verdicts_.
size_t Connection::read_stream_reply(std::string_view input) {
  if (traffic_.workload.protocol == Protocol::tcp) {
    const auto reply = read_native(input, verdicts_);
    if (reply && reply->id != oldest_) throw std::runtime_error("the replies are out of order");
    return reply ? reply->size : 0;
  }
  const auto reply = traffic_.workload.protocol == Protocol::http ? http_reader_->read(input) : read_redis(input);
  if (!reply) return 0;
  verdicts_[0] = reply->verdict;
  return reply->size;
}

void Connection::record_reply(uint64_t id, uint64_t now_ns) {
  SentRequest& request = request_of(id);
  close_request(request);
  if (request.refund) return;
  RunCounts& counts = traffic_.counts;
  counts.latency_ns.add(now_ns - request.due_ns);
  for (const Verdict verdict : verdicts_) ++counts[verdict];
  if (!traffic_.refund) return;
  const std::span<const uint32_t> keys = keys_of(id);
  for (size_t index = 0; index < keys.size(); ++index) {
    traffic_.net_admitted[keys[index]] += verdicts_[index] == Verdict::admitted;
  }
}

void Connection::close_request(SentRequest& request) {
  request.open = false;
  --in_flight_;
  while (oldest_ != next_ && !request_of(oldest_).open) ++oldest_;
}

void Connection::give_up(uint64_t sent_before_ns) {
  while (!idle() && request_of(oldest_).sent_ns < sent_before_ns) {
    traffic_.counts.lost += verdicts_.size();
    close_request(request_of(oldest_));
  }
}

}  // namespace sluice::load
