#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "io/base/descriptor.h"

namespace sluice {

// Stands between a node and an etcd on loopback, and mistreats one transaction when it is told to.
class Relay {
 public:
  enum class Fault : uint8_t {
    none,
    lose_answer,           // etcd gets it, and the connection is cut in place of the answer
    lose_request,          // the connection is cut in its place
    lose_answer_and_hang,  // etcd gets it, and nothing more passes until resume()
    hold_and_hang,         // nothing passes until resume(), and etcd gets it only on deliver_held()
  };

  explicit Relay(const std::string& etcd_url) : etcd_port_(std::stoi(etcd_url.substr(etcd_url.rfind(':') + 1))) {
    socklen_t size = sizeof address_;
    auto* const generic = reinterpret_cast<sockaddr*>(&address_);
    if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 64) != 0 ||
        getsockname(listener_.get(), generic, &size) != 0) {
      throw std::runtime_error("the relay cannot listen");
    }
    acceptor_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
        carriers_.emplace_back([this, client] { carry({client, "accept"}); });
    });
  }

  // Its clients must have gone.
  ~Relay() {
    shutdown(listener_.get(), SHUT_RDWR);
    acceptor_.join();
    for (std::thread& carrier : carriers_) carrier.join();
  }

  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }

  // For the transaction that comes after this many others.
  void plan(Fault fault, int spared_count = 0) {
    spared_count_ = spared_count;
    planned_ = fault;
  }
  [[nodiscard]] bool has_struck() const { return planned_ == Fault::none; }
  void hang() { hangs_ = true; }
  void resume() { hangs_ = false; }

  // Returns etcd's answer.
  std::string deliver_held() {
    const Descriptor etcd = connected();
    const std::lock_guard lock(mutex_);
    send_all(etcd, held_);
    return received(etcd);
  }

 private:
  [[nodiscard]] Descriptor connected() const {
    Descriptor etcd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    const sockaddr_in address{AF_INET, htons(etcd_port_), {htonl(INADDR_LOOPBACK)}};
    std::ignore = connect(etcd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
    return etcd;
  }

  static void send_all(const Descriptor& to, const std::string& bytes) {
    send(to.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // Empty at the end.
  static std::string received(const Descriptor& from) {
    std::string bytes(1 << 16, '\0');
    bytes.resize(std::max<ssize_t>(recv(from.get(), bytes.data(), bytes.size(), 0), 0));
    return bytes;
  }

  void carry(const Descriptor& client) {
    const Descriptor etcd = connected();
    Fault fault = Fault::none;
    for (bool is_lost = false;;) {
      std::array<pollfd, 2> ends{{{client.get(), POLLIN, 0}, {etcd.get(), POLLIN, 0}}};
      poll(ends.data(), ends.size(), -1);
      const bool is_request = ends[0].revents != 0;
      const std::string bytes = received(is_request ? client : etcd);
      if (bytes.empty()) return;
      if (is_request && bytes.starts_with("POST /v3/kv/txn") && !has_struck() && spared_count_-- == 0) {
        fault = planned_.exchange(Fault::none);
        hangs_ = fault == Fault::lose_answer_and_hang || fault == Fault::hold_and_hang;
      }
      if (fault == Fault::lose_request || (fault == Fault::lose_answer && !is_request)) return;
      is_lost = is_lost || hangs_;
      if (fault == Fault::hold_and_hang) {
        const std::lock_guard lock(mutex_);
        held_ += bytes;
      } else if (!is_lost || (fault == Fault::lose_answer_and_hang && is_request)) {
        send_all(is_request ? etcd : client, bytes);
      }
    }
  }

  const uint16_t etcd_port_;
  const Descriptor listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"};
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  std::atomic<Fault> planned_ = Fault::none;
  std::atomic<int> spared_count_ = 0;
  std::atomic<bool> hangs_ = false;
  std::mutex mutex_;
  std::string held_;
  std::list<std::thread> carriers_;
  std::thread acceptor_;
};

}  // namespace sluice
