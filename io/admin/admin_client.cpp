#include "io/admin/admin_client.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "io/admin/http_message.h"
#include "io/client/address.h"
#include "io/formats/text.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

// A blocking connection whose calls share one deadline. They throw std::system_error.
class TimedSocket {
 public:
  TimedSocket(int family, Clock::duration timeout)
      : fd_(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)), deadline_(Clock::now() + timeout) {
    if (fd_ < 0) throw std::system_error(errno, std::generic_category());
  }
  TimedSocket(const TimedSocket&) = delete;
  TimedSocket& operator=(const TimedSocket&) = delete;
  ~TimedSocket() { close(fd_); }

  void connect(const Address& address) {
    in_time(SO_SNDTIMEO, [&] { return ::connect(fd_, address.data(), address.size); });
  }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(in_time(SO_SNDTIMEO, [&] { return ::send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }));
    }
  }

  std::string_view receive() {
    return {chunk_.data(), in_time(SO_RCVTIMEO, [&] { return recv(fd_, chunk_.data(), chunk_.size(), 0); })};
  }

 private:
  size_t in_time(int timeout_option, const std::function<ssize_t()>& call) {
    while (true) {
      const auto left_us = std::chrono::ceil<std::chrono::microseconds>(deadline_ - Clock::now()).count();
      if (left_us <= 0) throw std::system_error(ETIMEDOUT, std::generic_category());
      const timeval left{left_us / 1'000'000, left_us % 1'000'000};
      setsockopt(fd_, SOL_SOCKET, timeout_option, &left, sizeof left);
      if (const ssize_t result = call(); result >= 0) return result;
      if (errno != EINTR && errno != EAGAIN && errno != EINPROGRESS && errno != EALREADY) {
        throw std::system_error(errno, std::generic_category());
      }
    }
  }

  int fd_;
  Clock::time_point deadline_;
  std::array<char, 16 << 10> chunk_;
};

}  // namespace

std::string AdminClient::call(const AdminRequest& request, std::chrono::seconds timeout) const {
  const Address address = resolve_address(address_);
  // As numbers, the host needs no --allowed-host on the server.
  const Caller caller{.host = address.family() == AF_UNIX ? "localhost" : to_string(address),
                      .authorization = token_.empty() ? "" : "Bearer " + token_};
  std::optional<AdminResponse> response;
  try {
    TimedSocket link(address.family(), timeout);
    link.connect(address);
    link.send(format_request(request, caller));
    response = read_response([&] { return link.receive(); });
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
