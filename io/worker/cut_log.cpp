#include "io/worker/cut_log.h"

#include <cstring>
#include <string_view>
#include <utility>

#include "io/net/address.h"

namespace sluice {
namespace {

// In the order of CutCause.
constexpr std::array<std::string_view, kCutCauseCount> kCauses = {
    "the address is in no network of --allow",
    "the server has its limit of connections (--max-connections)",
    "a request did not arrive within 10 seconds",
    "the client took none of its replies for 30 seconds",
    "buffers were short, and the client had stalled for 5 seconds with unread replies or an unfinished request",
    "buffers were exhausted, and it held the most",
    "the client flooded the gRPC port with frames that serve no call, or needed too much memory there"};

std::string name_of(const Peer& peer) {
  if (peer.any.sa_family == AF_UNIX) return "a Unix socket";
  Address address{.size = sizeof peer.v6};
  std::memcpy(&address.storage, &peer.v6, sizeof peer.v6);
  return to_string(address);
}

}  // namespace

void CutLog::note(CutCause cause, const Peer& peer) {
  Cuts& cuts = by_cause_[static_cast<size_t>(cause)];
  if (peer.any.sa_family != AF_UNSPEC) {
    const std::unique_lock lock(cuts.mutex, std::try_to_lock);
    if (lock) cuts.example = peer;
  }
  ++cuts.count;
}

std::vector<std::string> CutLog::take_lines(uint64_t now_ms) {
  std::vector<std::string> lines;
  for (size_t cause = 0; cause < kCutCauseCount; ++cause) {
    Cuts& cuts = by_cause_[cause];
    if (now_ms < cuts.next_line_ms || cuts.count == 0) continue;
    cuts.next_line_ms = now_ms + kLineEveryMs;
    const uint64_t count = cuts.count.exchange(0);
    std::string line = count == 1 ? "closed a connection" : "closed " + std::to_string(count) + " connections";
    const std::lock_guard lock(cuts.mutex);
    if (const std::optional<Peer> example = std::exchange(cuts.example, std::nullopt)) {
      line += (count == 1 ? " from " : ", one of them from ") + name_of(*example);
    }
    lines.push_back(line.append(": ").append(kCauses[cause]));
  }
  return lines;
}

}  // namespace sluice
