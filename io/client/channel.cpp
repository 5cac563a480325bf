#include "io/client/channel.h"

#include <poll.h>

#include <system_error>

namespace sluice {
namespace {

constexpr int kLongestResendFactor = 4;

// An error that the server could not tie to a request, such as being turned away, has id 0.
bool replies_to(const wire::Header& header, uint64_t id) {
  return header.magic == wire::kMagic && wire::is_reply(header.type) &&
         (header.id == id || (header.id == 0 && header.type == wire::Type::error));
}

}  // namespace

Channel::Channel(std::string_view server, const ClientOptions& options)
    : address_(resolve_address(server)),
      datagrams_(options.transport == Transport::udp && address_.family() != AF_UNIX),
      resend_after_(options.resend_after),
      received_(wire::kMaxFrameBytes, '\0') {}

wire::Frame Channel::exchange(std::string_view request, Deadline deadline) {
  const uint64_t id = wire::read_header(request).id;
  try {
    // A server sends nothing unasked, so an idle stream that is readable has been closed. Connect again.
    if (socket_ && !datagrams_ && socket_->wait_for(POLLIN, Deadline{})) socket_.reset();
    if (!socket_) socket_.emplace(address_, datagrams_, deadline);
    return datagrams_ ? exchange_datagrams(request, id, deadline) : exchange_on_stream(request, id, deadline);
  } catch (...) {
    socket_.reset();
    throw;
  }
}

wire::Frame Channel::exchange_datagrams(std::string_view request, uint64_t id, Deadline deadline) {
  for (int factor = 1; Deadline::clock::now() < deadline; factor = std::min(2 * factor, kLongestResendFactor)) {
    socket_->send_all(request, deadline);
    const Deadline resend_at = std::min(Deadline::clock::now() + factor * resend_after_, deadline);
    do {
      if (!socket_->wait_for(POLLIN, resend_at)) break;
      const size_t size = socket_->receive_some(received_.data(), received_.size());
      if (size < wire::kHeaderBytes) continue;
      const wire::Frame frame = wire::read_frame({received_.data(), size});
      if (replies_to(frame.header, id) && frame.header.length == size) return frame;
    } while (Deadline::clock::now() < resend_at);
  }
  throw std::system_error(ETIMEDOUT, std::generic_category());
}

wire::Frame Channel::exchange_on_stream(std::string_view request, uint64_t id, Deadline deadline) {
  socket_->send_all(request, deadline);
  for (size_t size = 0;;) {
    size += socket_->receive(&received_[size], received_.size() - size, deadline);
    if (size < wire::kHeaderBytes) continue;
    const wire::Frame frame = wire::read_frame({received_.data(), size});
    if (!replies_to(frame.header, id) || frame.header.length < size || frame.header.length > received_.size()) {
      throw std::runtime_error("the reply is not Sluice's; is this the native port?");
    }
    if (frame.header.length == size) return frame;
  }
}

}  // namespace sluice
