// Asks a running Sluice server, or several. Link sluice::client.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/check.h"

namespace sluice {

enum class Transport : uint8_t { udp, tcp };

// The verdict of a check that no server answered: `error` or `admitted`. Its fault is `no_answer` either way.
enum class OnSilence : uint8_t { deny, admit };

// What to do with a group whose subscriptions live on different servers, so that no server can decide it exactly.
enum class OnSplitGroup : uint8_t {
  refuse,      // `error` with no fault, and nothing is charged
  first_home,  // the home of its first check decides all of it, with its own buckets for the other subscriptions
};

struct ClientOptions {
  // "HOST:PORT", "[::1]:PORT" or "unix:PATH". Each subscription lives on one of them, chosen by a hash of these texts,
  // so all clients must spell them alike. Their order does not matter.
  std::vector<std::string> servers = {"127.0.0.1:7429"};
  Transport transport = Transport::udp;  // a Unix socket is always a stream
  OnSilence on_silence = OnSilence::deny;
  std::chrono::milliseconds deadline{1000};        // for one call, whatever its size
  std::chrono::milliseconds resend_after{20};      // UDP; doubles twice. A resent datagram is not charged again
  std::chrono::milliseconds fail_over_after{400};  // of silence, or half the deadline, before the next server is asked
  std::chrono::milliseconds avoid_for{5000};       // until a server that failed gets its subscriptions back
  OnSplitGroup on_split_group = OnSplitGroup::refuse;
};

struct HttpHeader {
  std::string_view name;
  std::string_view value;
};

// An HTTP request, for the server's routes to turn into checks. The caller keeps the views alive during the call.
struct RouteRequest {
  std::string_view method = "GET";
  std::string_view url = {};
  std::span<const HttpHeader> headers = {};  // only those that the routes read
  std::string_view region = {};
  std::optional<uint64_t> cost = {};  // for every limit of the route; without it, each limit's own
  bool refund = false;
  std::string_view client = {};  // the IP address that the request came from; without it, this process's
  std::string_view host = {};    // without it, the URL's or the Host header's
  uint8_t reserve_percent = 0;   // for every limit of the route; see Check::reserve_percent
};

// One limit of a route. A name that holds a credential is given as its digest.
struct RoutedCheck {
  Answer answer = {};
  bool overridden = false;
  bool shadow = false;
  std::string policy = {};
  std::string subscription = {};
  std::string resource = {};
};

// Under a route with several limits, `answer` and the names are those of the limit that decided a refusal, or else of
// the one with the least left. So the verdict and the wait in `answer` are the whole request's.
struct RoutedAnswer {
  Answer answer = {};  // `error` with no fault: the request could not be routed, and last_error() says why
  bool matched = false;
  bool overridden = false;
  bool shadow = false;
  std::string route = {};
  std::string policy = {};
  std::string subscription = {};
  std::string resource = {};
  std::vector<RoutedCheck> checks = {};  // every limit that applied, in the route's order
};

// Owns its sockets, and starts no thread. Calls block until they are answered or the deadline passes, and a server that
// is down is never an exception. One thread at a time may call it: give each thread, and each forked child, its own.
//
// A check that got no answer may still have been charged. An answer of `error` with no fault means that the check could
// not be sent, or that the server is too old for it. Nothing was charged then, and last_error() says why.
class Client {
 public:
  // Resolves the servers' names, once. Throws std::invalid_argument, naming the cause.
  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Any number of checks, and of groups marked by Check::group_size. Those of one subscription are decided in order.
  // Throws std::invalid_argument, and sends nothing, if `answers` is not as long as `checks` or a check is a throttle.
  void decide(std::span<const Check> checks, std::span<Answer> answers);
  [[nodiscard]] Answer decide(const Check& check);

  // Admits 1 to 15 checks together or not at all. To decide many groups in one call, set Check::group_size instead.
  [[nodiscard]] GroupAnswer decide_all(std::span<const Check> checks, std::span<Answer> answers);

  // These are decide() with the operation filled in. Renewing or releasing a hold that has ended gives Fault::not_held.
  // A hold is looked for on the server that gave it to this client; one from another client, on each server in turn.
  Answer settle(Check check);
  [[nodiscard]] Answer acquire(Check check);
  [[nodiscard]] Answer renew(uint64_t hold_id);
  Answer release(uint64_t hold_id);

  // With several servers this takes two round trips: the first only learns the subscriptions.
  [[nodiscard]] RoutedAnswer route(const RouteRequest& request);

  // The index in `servers` of a subscription's home, where it lives while that server answers.
  [[nodiscard]] size_t home_of(std::string_view subscription) const;

  // What last went wrong in the latest call, even if another server then answered; else empty.
  [[nodiscard]] const std::string& last_error() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice
