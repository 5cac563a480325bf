#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "io/client/channel.h"
#include "io/client/placement.h"
#include "sluice/client.h"

namespace sluice {

// A client's servers: which of them to ask, which have failed, and the call in progress. They are known by their index
// in ClientOptions::servers.
class Servers {
 public:
  // Throws std::invalid_argument, naming the cause.
  explicit Servers(ClientOptions options);

  [[nodiscard]] size_t count() const { return nodes_.size(); }
  [[nodiscard]] size_t home_of(std::string_view subscription) const { return placement_.home_of(subscription); }
  [[nodiscard]] bool uses_datagrams(size_t server) const { return nodes_[server].channel.uses_datagrams(); }
  [[nodiscard]] bool has_failed_in_call(size_t server) const { return nodes_[server].failed_in_call; }
  // Whether it refused a long frame lately. It is tried with one again later, as it may have been upgraded.
  [[nodiscard]] bool lacks_long_frames(size_t server) const { return nodes_[server].short_only_until > call_began_; }

  void begin_call();

  // Chooses the server for a subscription. One that failed recently is avoided, but is still chosen if no other is
  // left.
  [[nodiscard]] std::optional<size_t> choose(std::string_view subscription) const;

  // Whether a group must be refused because it has both of these subscriptions. If so, last_error() says why.
  bool refuses_to_join(std::string_view first, std::string_view other);

  // Where the caller writes a frame's body. There is room for the largest.
  char* body() { return frame_.data() + wire::kHeaderBytes; }

  enum class Outcome : uint8_t { answered, failed, lacks_long_frames };

  // Sends the body that ends at `end`, and passes the reply to `read`, which throws std::runtime_error if it is
  // unsound.
  template <class Read>
  Outcome ask(size_t server, wire::Type type, size_t count, const char* end, const Read& read) {
    const Deadline asked_at = Deadline::clock::now();
    try {
      const std::optional<wire::Frame> reply = exchange(server, type, count, end, asked_at);
      if (!reply) return Outcome::lacks_long_frames;
      read(*reply);
      nodes_[server].avoided_until = {};
      return Outcome::answered;
    } catch (const std::runtime_error& error) {
      note_failure(server, error.what(), asked_at);
      return Outcome::failed;
    }
  }

  // The answer to a check that no server answered.
  [[nodiscard]] Answer silence() const;
  // The answer to a check that cannot be sent. Both leave the cause in last_error().
  Answer refusal(std::string cause);
  Answer refusal_by(size_t server, std::string_view cause);

  [[nodiscard]] const std::string& last_error() const { return last_error_; }

 private:
  struct Node {
    Channel channel;
    Deadline avoided_until = {};
    Deadline short_only_until = {};
    bool failed_in_call = false;
  };

  // Returns nothing if the frame is a long one, and the server does not know it.
  std::optional<wire::Frame> exchange(size_t server, wire::Type type, size_t count, const char* end, Deadline asked_at);
  void note_failure(size_t server, std::string_view cause, Deadline asked_at);

  ClientOptions options_;
  std::chrono::microseconds fail_over_after_;
  Placement placement_;
  std::vector<Node> nodes_;
  uint64_t next_id_ = 0;
  std::string frame_ = std::string(wire::kMaxFrameBytes, '\0');

  Deadline call_began_;
  Deadline call_deadline_;
  std::string last_error_;
};

// Throws std::runtime_error unless the reply is of this type and its body was sound.
void expect_reply(const wire::Frame& reply, wire::Type type, bool is_body_sound);

// A server from before reserves takes a frame that has one for malformed, and charges nothing for it.
inline constexpr std::string_view kTooOldForReserves = "this server is too old for reserves; upgrade it";
inline bool says_frame_is_malformed(const wire::Frame& reply) {
  return reply.header.type == wire::Type::error && wire::read_error(reply.body).code == wire::Error::malformed;
}

// Throws std::runtime_error if the answer is that of a node without a leader, which is as good as down.
inline void expect_leader(const Answer& answer) {
  if (answer.fault == Fault::no_answer) throw std::runtime_error("this node cannot reach a leader");
}

}  // namespace sluice
