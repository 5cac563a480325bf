#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "tools/caught_signals.h"
#include "tools/cluster/background_process.h"
#include "tools/cluster/trial_flags.h"

namespace sluice::cluster_tool {

// One member of etcd and three nodes, on loopback. Their files are in a temporary folder, which goes with them.
class Trial {
 public:
  struct Program {
    std::string name;
    std::optional<BackgroundProcess> process = {};
    bool is_known_to_run = false;

    // What follows that word at the start of a line of a node's banner, up to the next `end`; empty if there is none.
    [[nodiscard]] std::string announced(const std::string& word, const char* end = " \n") const;
  };

  // Starts nothing yet. Throws if etcd is not installed.
  Trial(TrialFlags flags, const CaughtSignals& signals);

  // Starts whatever does not run, and waits until it is ready. Returns false if a signal came first, and throws if a
  // program fails to start.
  bool start();
  // A sentence for each program that has ended since the last call.
  std::vector<std::string> take_endings();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path; }
  [[nodiscard]] const std::string& etcd_url() const { return client_port_.url; }
  [[nodiscard]] const Program& etcd() const { return etcd_; }
  [[nodiscard]] const std::array<Program, 3>& nodes() const { return nodes_; }

 private:
  struct Folder {
    Folder();
    ~Folder();

    std::filesystem::path path;
  };

  // etcd cannot choose its own ports. It can share one that is bound and not listening, which nobody else is given.
  struct HeldPort {
    HeldPort();

    Descriptor holder;
    std::string url;
  };

  bool launch(Program& program, const std::vector<std::string>& words, const std::function<void()>& ask_if_ready);

  TrialFlags flags_;
  const CaughtSignals& signals_;
  std::string etcd_path_;
  Folder folder_;
  HeldPort client_port_;
  HeldPort peer_port_;
  Program etcd_{"etcd"};
  std::array<Program, 3> nodes_{{{"node1"}, {"node2"}, {"node3"}}};
};

}  // namespace sluice::cluster_tool
