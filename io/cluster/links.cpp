#include "io/cluster/links.h"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>

namespace sluice::cluster {
namespace {

constexpr uint64_t kMagic = 0x5045'4349'554C'53;  // "SLUICEP"

}  // namespace

// The magic number and the version come first in every version, so that any two nodes can tell that they differ.
LinkId Links::open(const std::string& address, Purpose purpose, LinkUser& user) {
  const LinkId link = network_.dial(address);
  links_[link] = std::make_shared<Link>(Link{&user});
  Buffer hello;
  FrameWriter(hello, FrameType::hello)
      .put(kMagic)
      .put(kProtocolVersion)
      .put(purpose)
      .put(self_.id)
      .put(self_.time_scale)
      .put_text(self_.address)
      .put_text(self_.cluster)
      .put_text(self_.token);
  send(link, hello);
  return link;
}

void Links::send(LinkId link, Buffer& frames) {
  if (!frames.empty()) network_.send(link, frames.view());
  frames.clear();
}

void Links::close(LinkId link) {
  if (links_.erase(link) != 0) network_.close(link);
}

void Links::close_late_strangers() {
  for (auto next = links_.begin(); next != links_.end();) {
    const auto& [id, link] = *next++;
    if (link->user == nullptr && now_ms_ - link->accepted_ms >= kHelloLimitMs) close(id);
  }
}

// A crowd of strangers must not keep a node out, so the oldest of them makes room.
void Links::on_accepted(LinkId link) {
  const auto is_stranger = [](const auto& each) { return each.second->user == nullptr; };
  if (static_cast<size_t>(std::count_if(links_.begin(), links_.end(), is_stranger)) == kMaxStrangers) {
    close(std::find_if(links_.begin(), links_.end(), is_stranger)->first);
  }
  if (links_.size() >= kMaxLinks) return network_.close(link);
  links_[link] = std::make_shared<Link>(Link{nullptr, now_ms_});
}

void Links::on_bytes(LinkId id, std::string_view bytes) {
  const auto found = links_.find(id);
  if (found == links_.end()) return;
  const std::shared_ptr<Link> link = found->second;
  if (link->unread.empty()) {
    link->unread.append(bytes.substr(read_frames(id, *link, bytes)));
  } else {
    link->unread.append(bytes);
    link->unread.consume(read_frames(id, *link, link->unread.view()));
  }
  if (link->unread.empty() && link->unread.capacity() > kMaxIdleBufferBytes) link->unread = {};
}

size_t Links::read_frames(LinkId id, Link& link, std::string_view input) {
  for (size_t used = 0;;) {
    if (!links_.contains(id)) return input.size();
    const std::string_view rest = input.substr(used);
    if (rest.size() < kFrameHeadBytes) return used;
    const size_t body_bytes = wire::Reader(rest).get<uint32_t>();
    const bool is_too_long = body_bytes > (link.user == nullptr ? kMaxHelloBytes : kMaxBodyBytes);
    if (!is_too_long && rest.size() < kFrameHeadBytes + body_bytes) return used;
    const Frame frame = first_frame_of(rest);
    if (is_too_long || !(link.user == nullptr ? read_hello(id, link, frame) : link.user->on_frame(id, frame))) {
      network_.close(id);
      on_closed(id);
    }
    used += kFrameHeadBytes + body_bytes;
  }
}

bool Links::read_hello(LinkId id, Link& link, Frame frame) {
  wire::Reader reader(frame.body);
  if (frame.type != FrameType::hello || reader.get<uint64_t>() != kMagic) return false;
  const auto version = reader.get<uint32_t>();
  const auto purpose = reader.get<uint8_t>();
  Identity caller;
  caller.id = reader.get<uint64_t>();
  caller.time_scale = reader.get<uint64_t>();
  caller.address = reader.text();
  caller.cluster = reader.text();
  caller.token = reader.text();
  const std::string objection =
      version != kProtocolVersion
          ? fmt::format("it speaks version {} of the peer protocol, and this node {}", kProtocolVersion, version)
          : objection_to(caller);
  if (!objection.empty()) {
    Buffer refusal;
    FrameWriter(refusal, FrameType::refusal).put_text(objection);
    send(id, refusal);
    return false;
  }
  if (reader.failed() || purpose >= listeners_.size() || !listeners_[purpose]->on_called(id, caller)) return false;
  link.user = listeners_[purpose];
  return true;
}

// The caller logs these words, so "it" is this node.
std::string Links::objection_to(const Identity& caller) const {
  if (caller.token.size() != self_.token.size() ||
      CRYPTO_memcmp(caller.token.data(), self_.token.data(), self_.token.size()) != 0) {
    return "its --peer-token-file holds another token";
  }
  if (caller.cluster != self_.cluster) return "it belongs to another --cluster";
  if (caller.time_scale != self_.time_scale) return fmt::format("its --time-scale is {}", self_.time_scale);
  if (caller.id == self_.id) return "that is this node itself; give each node its own --advertise";
  return {};
}

void Links::on_closed(LinkId link) {
  const auto closed = links_.extract(link);
  if (!closed.empty() && closed.mapped()->user != nullptr) closed.mapped()->user->on_closed(link);
}

}  // namespace sluice::cluster
