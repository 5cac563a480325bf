#pragma once

#include <cassert>
#include <cstddef>
#include <vector>

namespace sluice {

// A first-in, first-out queue in which a socket stands at most once. Only make_room_for() allocates.
class SocketQueue {
 public:
  void make_room_for(int socket) {
    if (next_.size() <= static_cast<size_t>(socket)) next_.resize(socket + 1);
  }

  [[nodiscard]] bool empty() const { return first_ == kNone; }

  void push(int socket) {
    next_[socket] = kNone;
    (empty() ? first_ : next_[last_]) = socket;
    last_ = socket;
  }

  int pop() {
    assert(!empty());
    const int socket = first_;
    first_ = next_[socket];
    return socket;
  }

 private:
  static constexpr int kNone = -1;

  std::vector<int> next_;  // by socket
  int first_ = kNone;
  int last_ = kNone;
};

}  // namespace sluice
