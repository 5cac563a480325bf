#include "io/admin/admin_client.h"

#include <fmt/format.h>

#include <array>
#include <system_error>
#include <thread>

#include "io/admin/http_message.h"
#include "io/base/text.h"
#include "io/net/socket.h"

namespace sluice {
namespace {

void require_time_left(Deadline deadline) {
  if (Deadline::clock::now() >= deadline) throw std::system_error(ETIMEDOUT, std::generic_category());
}

// A Unix socket whose backlog is full refuses with EAGAIN, and offers no event to wait for, so this tries again.
Socket connect_to(const Address& address, Deadline deadline) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    require_time_left(deadline);
    try {
      return {address, false, deadline};
    } catch (const std::system_error& error) {
      if (error.code().value() != EAGAIN) throw;
    }
  }
}

}  // namespace

std::string AdminClient::call(const AdminRequest& request, std::chrono::seconds timeout) const {
  const Address address = resolve_address(address_);
  // The Host header carries the numeric address, which the server trusts without an --allowed-host.
  const Caller caller{.host = address.family() == AF_UNIX ? "localhost" : to_string(address),
                      .authorization = token_.empty() ? "" : "Bearer " + token_};
  std::optional<AdminResponse> response;
  try {
    const Deadline deadline = Deadline::clock::now() + timeout;
    const Socket socket = connect_to(address, deadline);
    socket.send_all(format_request(request, caller), deadline);
    std::array<char, 16 << 10> chunk;
    response = read_response([&] {
      require_time_left(deadline);  // a peer that never stops sending would otherwise never time out
      return std::string_view(chunk.data(), socket.receive_or_end(chunk.data(), chunk.size(), deadline));
    });
  } catch (const std::system_error& error) {
    throw std::runtime_error(fmt::format("no answer from the admin port at {}: {}; is `sluice serve` running there?",
                                         printable(address_), error.code().message()));
  }
  if (!response) {
    throw std::runtime_error(fmt::format("{} gave no whole HTTP answer; is that the admin port?", printable(address_)));
  }
  if (response->status / 100 == 2) return std::move(response->body);
  const auto error = read_admin_error(response->body);
  if (error) throw AdminRefusal(response->status, error->code, printable_message(error->message));
  throw AdminRefusal(
      response->status, "",
      fmt::format("{} answered HTTP {}; is that the admin port?", printable(address_), response->status));
}

}  // namespace sluice
