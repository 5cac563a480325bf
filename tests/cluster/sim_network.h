#pragma once

#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <utility>

#include "io/cluster/network.h"

namespace sluice::test {

// The wires between simulated nodes. They delay bytes, cut them into pieces, fill up, break and go silent.
class SimWires {
 public:
  explicit SimWires(uint64_t seed) : random_(seed) {}

  // One process's sockets. Destroying it is like a kill: what has left it arrives, and then its links close.
  class Sockets final : public cluster::Network {
   public:
    Sockets(SimWires& wires, std::string address) : wires_(wires), address_(std::move(address)) {
      wires_.listening_[address_] = this;
    }
    ~Sockets() {
      wires_.listening_.erase(address_);
      while (!ends_.empty()) close(ends_.begin()->first);
    }

    cluster::LinkId dial(const std::string& address) override {
      const End end{std::make_shared<Pipe>(), std::make_shared<Pipe>(), address};
      const auto callee = wires_.listening_.find(address);
      if (callee == wires_.listening_.end()) {
        end.in->has_ended = true;
      } else {
        callee->second->arriving_.push_back({end.out, end.in, address_});
      }
      ends_[++last_link_] = end;
      return last_link_;
    }
    void send(cluster::LinkId link, std::string_view bytes) override {
      if (const auto found = ends_.find(link); found != ends_.end()) found->second.out->bytes += bytes;
    }
    [[nodiscard]] size_t unsent_bytes(cluster::LinkId link) const override {
      const auto found = ends_.find(link);
      return found == ends_.end() ? 0 : std::max(found->second.out->bytes.size(), kInFlightBytes) - kInFlightBytes;
    }
    void set_reading(cluster::LinkId link, bool reads) override {
      if (const auto found = ends_.find(link); found != ends_.end()) found->second.reads = reads;
    }
    void close(cluster::LinkId link) override {
      const auto closed = ends_.extract(link);
      if (closed.empty()) return;
      Pipe& out = *closed.mapped().out;
      // A reset can destroy what was on its way.
      if (!out.is_held_up)
        out.bytes.resize(
            std::min(out.bytes.size(), wires_.random_() % 2 == 0 ? kInFlightBytes : wires_.random_() % 64));
      out.has_ended = true;
    }

    void deliver(cluster::NetworkEvents& events) {
      for (size_t count = arriving_.size(); count > 0; --count) {
        const End end = arriving_.front();
        arriving_.pop_front();
        if (wires_.is_cut(address_, end.far_address)) {
          if (!end.in->has_ended) arriving_.push_back(end);
          continue;
        }
        ends_[++last_link_] = end;
        events.on_accepted(last_link_);
      }
      for (auto next = ends_.begin(); next != ends_.end();) {
        const cluster::LinkId link = next->first;
        deliver(link, next->second, events);
        next = ends_.upper_bound(link);
      }
    }

    // As when a firewall forgets one connection.
    void break_some_link() {
      if (!ends_.empty()) std::next(ends_.begin(), wires_.random_() % ends_.size())->second.reset();
    }
    void break_all_links() {
      for (const auto& [link, end] : ends_) end.reset();
    }

    // As when TCP has backed off: new links work, while the bytes of these come late, and whole.
    void hold_up_present_links(bool holds) {
      for (auto& [link, end] : ends_) end.in->is_held_up = holds;
    }

    bool is_deaf = false;

   private:
    static constexpr size_t kInFlightBytes = 16 << 10;

    struct Pipe {
      std::string bytes = {};
      bool has_ended = false;
      bool is_broken = false;
      bool is_held_up = false;
    };
    struct End {
      std::shared_ptr<Pipe> in;
      std::shared_ptr<Pipe> out;
      std::string far_address;
      bool reads = true;

      void reset() const { *in = *out = {.has_ended = true, .is_broken = true}; }
    };

    void deliver(cluster::LinkId link, const End& end, cluster::NetworkEvents& events) {
      if (is_deaf || end.in->is_held_up || !end.reads || wires_.is_cut(address_, end.far_address) ||
          wires_.random_() % 4 == 0)
        return;
      Pipe& in = *end.in;
      if (!in.bytes.empty() && !in.is_broken) {
        const size_t most = std::min(in.bytes.size(), kInFlightBytes);
        const std::string piece = in.bytes.substr(0, wires_.random_() % 4 != 0 ? most : 1 + wires_.random_() % most);
        in.bytes.erase(0, piece.size());
        events.on_bytes(link, piece);
      } else if (in.has_ended) {
        close(link);
        events.on_closed(link);
      }
    }

    SimWires& wires_;
    const std::string address_;
    std::map<cluster::LinkId, End> ends_;
    std::deque<End> arriving_;
    cluster::LinkId last_link_ = 0;
  };

  // Nothing passes between the two, and neither is told.
  void cut(const std::string& one, const std::string& other) { cuts_.insert(std::minmax(one, other)); }
  void mend() { cuts_.clear(); }

 private:
  [[nodiscard]] bool is_cut(const std::string& one, const std::string& other) const {
    return !cuts_.empty() && cuts_.contains(std::minmax(one, other));
  }

  std::mt19937_64 random_;
  std::map<std::string, Sockets*> listening_;
  std::set<std::pair<std::string, std::string>> cuts_;
};

}  // namespace sluice::test
