#include "tools/cluster/trial.h"

#include <fmt/core.h>

#include <cstdlib>

#include "io/admin/admin_client.h"
#include "io/base/text.h"
#include "io/etcd/client.h"
#include "io/net/address.h"
#include "tools/pool/child_process.h"

namespace sluice::cluster_tool {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kLongestStart = 60s;

std::string find_etcd() {
  try {
    return pools::find_program("etcd");
  } catch (const std::runtime_error&) {
    throw std::runtime_error(
        "there is no etcd on the PATH; install version 3.4 or later, on Debian with `apt-get install etcd-server`");
  }
}

// etcd reads its settings from these too, and those of a real member would have it join a real cluster.
void clear_etcd_environment() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::string_view(*entry).find('='));
    if (name.starts_with("ETCD_") && name != "ETCD_UNSUPPORTED_ARCH") names.emplace_back(name);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

std::string last_words_of(const BackgroundProcess& process) {
  const std::string output(trimmed(process.output()));
  std::string line = output.substr(output.rfind('\n') + 1);
  if (constexpr std::string_view kOwnPrefix = "sluice: "; line.starts_with(kOwnPrefix))
    line.erase(0, kOwnPrefix.size());
  // The server's own advice names a flag that a trial does not take.
  if (const size_t advice = line.find(", or choose another --"); advice != line.npos) {
    line.replace(advice, line.npos, ", or give --free-ports");
  }
  return printable_message(line);
}

}  // namespace

std::string Trial::Program::announced(const std::string& word, const char* end) const {
  const std::string output = process->output();
  const size_t line = output.find('\n' + word + ' ');
  if (line == output.npos) return {};
  const std::string_view rest = trimmed(std::string_view(output).substr(line + 1 + word.size()));
  return std::string(rest.substr(0, rest.find_first_of(end)));
}

Trial::Folder::Folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "sluice-cluster-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make a temporary folder (see TMPDIR)");
  }
  path = pattern;
}

Trial::Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

Trial::HeldPort::HeldPort() : holder(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket") {
  const int on = 1;
  setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const Address any_port = resolve_address("127.0.0.1:0");
  if (bind(holder.get(), any_port.data(), any_port.size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot find a port for etcd");
  }
  url = "http://" + to_string(local_address(holder.get()));
}

Trial::Trial(TrialFlags flags, const CaughtSignals& signals)
    : flags_(std::move(flags)), signals_(signals), etcd_path_(find_etcd()) {
  clear_etcd_environment();
}

bool Trial::start() {
  // A lone member has no election to wait for.
  const std::vector<std::string> etcd_words{etcd_path_,
                                            "--name=trial",
                                            "--data-dir=" + (folder() / "etcd").string(),
                                            "--listen-client-urls=" + etcd_url(),
                                            "--advertise-client-urls=" + etcd_url(),
                                            "--listen-peer-urls=" + peer_port_.url,
                                            "--initial-advertise-peer-urls=" + peer_port_.url,
                                            "--initial-cluster=trial=" + peer_port_.url,
                                            "--heartbeat-interval=20",
                                            "--election-timeout=200"};
  if (!launch(etcd_, etcd_words, [&] { etcd::Client({{etcd_url()}}).get({"any"}, 500ms); })) return false;
  // One after another, so that the first one leads.
  for (size_t at = 0; at < nodes_.size(); ++at) {
    std::vector<std::string> words = flags_.of_node(at, etcd_url());
    words.insert(words.begin(), {std::filesystem::read_symlink("/proc/self/exe"), "serve"});
    const auto ask_if_ready = [&] {
      if (nodes_[at].announced("Try:").empty()) throw std::runtime_error("it has not opened its ports");
      AdminClient(nodes_[at].announced("  admin"), "").call({"GET", "/readyz"}, 1s);
    };
    if (!launch(nodes_[at], words, ask_if_ready)) return false;
  }
  return true;
}

// `ask_if_ready` throws the reason why not.
bool Trial::launch(Program& program, const std::vector<std::string>& words, const std::function<void()>& ask_if_ready) {
  if (program.process && program.process->ending().empty()) return true;
  program.is_known_to_run = false;
  BackgroundProcess& process = program.process.emplace(words, folder() / (program.name + ".log"));
  const auto deadline = std::chrono::steady_clock::now() + kLongestStart;
  while (!signals_.sleep_for(20ms)) {
    if (!process.ending().empty()) throw std::runtime_error(program.name + " did not start: " + last_words_of(process));
    try {
      ask_if_ready();
      program.is_known_to_run = true;
      return true;
    } catch (const std::runtime_error& error) {
      if (std::chrono::steady_clock::now() < deadline) continue;
      throw std::runtime_error(
          fmt::format("{} is not ready after {} s: {}", program.name, kLongestStart.count(), error.what()));
    }
  }
  return false;
}

std::vector<std::string> Trial::take_endings() {
  std::vector<std::string> endings;
  const auto look_at = [&](Program& program) {
    if (!program.is_known_to_run || program.process->ending().empty()) return;
    program.is_known_to_run = false;
    endings.push_back(fmt::format("{} {}.", program.name, program.process->ending()));
  };
  look_at(etcd_);
  for (Program& node : nodes_) look_at(node);
  return endings;
}

}  // namespace sluice::cluster_tool
