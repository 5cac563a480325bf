// Another node, which has the token, says anything at all: to a leader, or as a leader to its follower.
#include <string_view>

#include "io/base/contain.h"
#include "io/server/rule_files.h"
#include "tests/cluster/sim_node.h"

namespace sluice::test {
namespace {

using namespace cluster;

// Accepts every link, and remembers the last of each purpose.
struct Impostor final : LinkUser {
  struct Listener final : LinkUser {
    bool on_called(LinkId called, const Identity&) override { return (link = called) != 0; }
    bool on_frame(LinkId, Frame) override { return true; }
    void on_closed(LinkId) override {}

    LinkId link = 0;
  };

  Impostor(SimWires& wires, const uint64_t& now_ms) : sockets(wires, self.address), links(sockets, self, now_ms) {
    for (size_t purpose = 0; purpose < listeners.size(); ++purpose) {
      links.listen(static_cast<Purpose>(purpose), listeners[purpose]);
    }
  }
  bool on_frame(LinkId, Frame) override { return true; }
  void on_closed(LinkId) override {}

  LinkId link_for(Purpose purpose) { return listeners[static_cast<size_t>(purpose)].link; }
  void send(LinkId link, FrameType type, std::string_view body) {
    Buffer frame;
    FrameWriter(frame, type).put_bytes(body);
    links.send(link, frame);
  }

  const Identity self{2, "impostor", "test", "token"};
  SimWires::Sockets sockets;
  Links links;
  std::array<Listener, 4> listeners;
};

void fuzz(uint8_t choice, std::string_view input) {
  uint64_t now_ms = 0;
  SimWires wires(1);
  SimNode node("node", wires, std::make_shared<SimDisk>(2, 100, 1), now_ms, 0, 1);
  std::optional<Impostor> impostor(std::in_place, wires, now_ms);
  const auto run = [&](int ms) {
    for (; ms > 0; --ms, ++now_ms) {
      node.step();
      if (impostor) impostor->sockets.deliver(impostor->links);
    }
  };
  const auto ask = [&] {
    node.ask({{.policy = "tenant", .subscription = "a", .resource = "b"},
              {.policy = "jobs", .subscription = "a", .operation = Operation::acquire}},
             [](std::span<const Answer>) {});
  };
  const auto purpose = static_cast<Purpose>(choice % 4);
  const bool follows = (choice & 4) != 0;
  node.facts.roster = {.is_known = true, .members = {{node.id, "node", 2}}};
  if (follows) node.facts.roster.members.push_back({2, "impostor", 1});
  node.node->set_facts(node.facts);
  run(6);

  LinkId link = 0;
  if (follows) {
    const Status leading{.id = 2, .now_ns = kSimStartNs, .role = Role::leading};
    impostor->send(impostor->link_for(Purpose::status), FrameType::status,
                   {reinterpret_cast<const char*>(&leading), sizeof leading});
    run(6);
    impostor->send(impostor->link_for(Purpose::copy), FrameType::start_over,
                   '\0' + history_as_bytes(node.disk->history));
    node.node->relay({.method = "GET"}, [](const AdminResponse&) {});
    ask();
    run(30);
    link = impostor->link_for(purpose);
  } else if ((choice & 8) != 0) {
    link = impostor->sockets.dial("node");  // with no hello
  } else {
    link = impostor->links.open("node", purpose, *impostor);
    if (purpose == Purpose::copy) {
      Buffer frame;
      FrameWriter(frame, FrameType::offer_start).put_long_text(history_as_bytes(node.disk->history));
      impostor->links.send(link, frame);
    }
  }

  // Whole frames get further than bytes whose lengths must be guessed.
  if ((choice & 16) != 0) impostor->links.send(link, std::exchange(input, {}));
  for (wire::Reader reader(input); !reader.finished() && !reader.failed();) {
    const auto type = static_cast<FrameType>(reader.get<uint8_t>() % 17);
    const size_t size = reader.get<uint8_t>();
    impostor->send(link, type, size == UINT8_MAX ? reader.rest() : reader.bytes(size));
  }
  run(15);

  // The node takes over with whatever it has been given.
  impostor.reset();
  run(8);
  ask();
  node.start_pass();
  run(8);
}

}  // namespace
}  // namespace sluice::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);
  sluice::thrown_by([&] { sluice::files_in(input); });
  sluice::test::fuzz(data[0], input);
  return 0;
}
