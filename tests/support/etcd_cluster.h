// Real members of etcd, on free loopback ports, with their data in a temporary folder.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "io/etcd/client.h"

// Put it first in a test, or in SetUp().
#define SKIP_WITHOUT_ETCD() \
  if (!::sluice::EtcdCluster::is_installed()) GTEST_SKIP() << "etcd is not installed (Debian's etcd-server)"

namespace sluice {

// The constructor returns once every member answers. Members die with the thread that started them.
class EtcdCluster {
 public:
  struct Settings {
    size_t members = 1;
    bool has_tls = false;  // with a certificate for 127.0.0.1 alone, and demanding one of clients
    int election_ms = 250;
    std::vector<std::string> flags = {};
  };

  static bool is_installed() { return std::system("command -v etcd >/dev/null") == 0; }

  EtcdCluster() : EtcdCluster(Settings{}) {}
  explicit EtcdCluster(Settings settings) : settings_(std::move(settings)), members_(settings_.members) {
    if (settings_.has_tls) make_certificate("etcd");
    for (size_t member = 0; member < size(); ++member) launch(member);
    for (size_t member = 0; member < size(); ++member) await_answer(member);
  }

  [[nodiscard]] size_t size() const { return members_.size(); }
  [[nodiscard]] std::string file(const std::string& name) const { return folder_.path + "/" + name; }
  [[nodiscard]] std::string url(size_t member = 0) const {
    return (settings_.has_tls ? "https://" : "http://") + members_[member].client.address;
  }

  // For all members, beginning with `first`.
  [[nodiscard]] etcd::Options options(size_t first = 0) const {
    etcd::Options all = options_of(first);
    for (size_t next = 1; next < size(); ++next) all.urls.push_back(url((first + next) % size()));
    return all;
  }
  [[nodiscard]] etcd::Options options_of(size_t member) const {
    if (!settings_.has_tls) return {{url(member)}};
    return {{url(member)}, file("etcd.crt"), file("etcd.crt"), file("etcd.key")};
  }

  void kill(size_t member = 0) { members_[member].kill(); }
  void pause(size_t member = 0) {
    ::kill(members_[member].pid, SIGSTOP);
    waitpid(members_[member].pid, nullptr, WUNTRACED);
  }
  void resume(size_t member = 0) { ::kill(members_[member].pid, SIGCONT); }
  // With its data. It waits for an answer, so the others must make a majority with it.
  void restart(size_t member = 0) {
    kill(member);
    launch(member);
    await_answer(member);
  }

  // The member that leads etcd itself. All must be running, without TLS.
  [[nodiscard]] size_t leader() const {
    for (size_t member = 0;; member = (member + 1) % size()) {
      const std::string ask = "curl -s --noproxy '*' " + url(member) + "/metrics | grep -qx 'etcd_server_is_leader 1'";
      if (std::system(ask.c_str()) == 0) return member;
    }
  }

  // Makes NAME.crt, which signs itself, and NAME.key.
  void make_certificate(const std::string& name) const {
    const std::string command =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /O=" + name +
        " -addext subjectAltName=IP:127.0.0.1 -keyout " + file(name + ".key") + " -out " + file(name + ".crt") +
        " 2>/dev/null";
    if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
  }

 private:
  struct Folder {
    Folder() {
      if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
    }
    ~Folder() { std::filesystem::remove_all(path); }

    std::string path = testing::TempDir() + "sluice-etcd-XXXXXX";
  };

  // Bound, and not listening: etcd can share the port, and the kernel gives it to nobody else meanwhile.
  struct Port {
    Port() {
      const int on = 1;
      setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      sockaddr_in bound{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
      socklen_t size = sizeof bound;
      auto* const generic = reinterpret_cast<sockaddr*>(&bound);
      if (bind(holder, generic, size) != 0 || getsockname(holder, generic, &size) != 0) {
        throw std::runtime_error("no free port");
      }
      address = "127.0.0.1:" + std::to_string(ntohs(bound.sin_port));
    }
    Port(const Port&) = delete;
    ~Port() { close(holder); }

    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    std::string address;
  };

  struct Process {
    ~Process() { kill(); }
    void kill() {
      if (pid > 0 && ::kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
      pid = 0;
    }

    Port client;
    Port peer;
    pid_t pid = 0;
  };

  static std::string name_of(size_t member) { return "member" + std::to_string(member); }
  [[nodiscard]] std::string peer_url(size_t member) const { return "http://" + members_[member].peer.address; }

  [[nodiscard]] std::vector<std::string> command_of(size_t member) const {
    std::string all;
    for (size_t each = 0; each < size(); ++each) all += (each == 0 ? "" : ",") + name_of(each) + "=" + peer_url(each);
    std::vector<std::string> words = {"etcd",
                                      "--name=" + name_of(member),
                                      "--data-dir=" + file(name_of(member)),
                                      "--listen-client-urls=" + url(member),
                                      "--advertise-client-urls=" + url(member),
                                      "--listen-peer-urls=" + peer_url(member),
                                      "--initial-advertise-peer-urls=" + peer_url(member),
                                      "--initial-cluster=" + all,
                                      "--election-timeout=" + std::to_string(settings_.election_ms),
                                      "--heartbeat-interval=" + std::to_string(settings_.election_ms / 10)};
    if (settings_.has_tls) {
      words.insert(words.end(), {"--cert-file=" + file("etcd.crt"), "--key-file=" + file("etcd.key"),
                                 "--trusted-ca-file=" + file("etcd.crt"), "--client-cert-auth"});
    }
    words.insert(words.end(), settings_.flags.begin(), settings_.flags.end());
    return words;
  }

  void launch(size_t member) {
    std::vector<std::string> words = command_of(member);
    std::vector<char*> arguments(words.size() + 1);
    for (size_t at = 0; at < words.size(); ++at) arguments[at] = words[at].data();
    const std::string log = file(name_of(member) + ".log");
    members_[member].pid = fork();
    if (members_[member].pid < 0) throw std::runtime_error("cannot fork");
    if (members_[member].pid > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }

  void await_answer(size_t member) const {
    using namespace std::chrono_literals;
    etcd::Client client(options_of(member));
    for (const auto deadline = std::chrono::steady_clock::now() + 60s;; std::this_thread::sleep_for(10ms)) {
      try {
        client.get({"any"}, 1s);
        return;
      } catch (const etcd::Error& error) {
        if (std::chrono::steady_clock::now() < deadline) continue;
        std::ostringstream log;
        log << error.what() << "\n" << std::ifstream(file(name_of(member) + ".log")).rdbuf();
        throw std::runtime_error(log.str());
      }
    }
  }

  Settings settings_;
  Folder folder_;
  std::vector<Process> members_;
};

}  // namespace sluice
