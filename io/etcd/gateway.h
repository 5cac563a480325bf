#pragma once

#include <memory>
#include <vector>

#include "io/etcd/connection.h"
#include "io/etcd/messages.h"

namespace sluice::etcd {

// Sends each request to the member that last answered, and goes on to the others if that one fails. It returns etcd's
// answer, which may be a refusal, and throws Error if it gets none.
class Gateway {
 public:
  explicit Gateway(const Options& options);

  // For a request that does no harm if it applies twice.
  Reply ask(const Request& request, Wait wait);
  // For one that does. It goes to another member only if it is certain not to have applied.
  Reply change(const Request& request, Wait wait);
  // Returns the first message of the answer, and gives `stream` a connection of its own on which the others follow.
  Reply open_stream(const Request& request, Wait wait, std::unique_ptr<Connection>& stream);

  // Finds a member that is in touch with the majority, unless the present one has answered lately.
  void confirm_member(Wait wait);
  // When that last answer stops counting.
  [[nodiscard]] Clock::time_point confirmed_until() const { return confirmed_until_; }
  // It grows whenever a member is given up.
  [[nodiscard]] uint64_t failures() const { return failures_; }

 private:
  enum class Kind : uint8_t { repeatable, probe, change, stream };

  Reply call(const Request& request, Kind kind, Wait wait, std::unique_ptr<Connection>& connection);
  [[nodiscard]] const Url& member() const { return urls_[failures_ % urls_.size()]; }
  void give_up_member();

  std::vector<Url> urls_;
  std::shared_ptr<TlsContext> tls_;
  std::unique_ptr<Connection> connection_;
  uint64_t failures_ = 0;
  Clock::time_point confirmed_until_;
};

// Takes the next message of a stream out of what has come, if it is whole. Throws ConnectionError.
std::optional<Reply> take_message(Connection& stream);

}  // namespace sluice::etcd
