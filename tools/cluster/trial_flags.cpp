#include "tools/cluster/trial_flags.h"

#include <optional>
#include <stdexcept>

#include "io/config/config_file.h"
#include "io/protocol/protocols.h"

namespace sluice::cluster_tool {
namespace {

// Not 1, because the peer port follows the native one.
constexpr size_t kPortStep = 10;

using Setting = std::pair<std::string, std::string>;

std::optional<std::string> value_of(const std::vector<std::string>& words, const std::string& flag) {
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] == flag) return at + 1 < words.size() ? words[at + 1] : "";
    if (words[at].starts_with(flag + '=')) return words[at].substr(flag.size() + 1);
  }
  return std::nullopt;
}

std::vector<Setting> first_ports(bool has_rls) {
  std::vector<Setting> ports{{"--admin-port", "9429"}, {"--peer-port", "7430"}};
  for (const Protocol& protocol : protocols()) {
    if (protocol.default_port == "off") continue;
    if (has_rls || !protocol.needs_rls_config) ports.emplace_back(protocol.flag, protocol.default_port);
  }
  return ports;
}

// The empty ones overrule a file that was written for a real node, whose state and etcd a trial must not touch.
std::vector<Setting> confinement(const std::string& etcd_url) {
  return {{"--etcd", etcd_url},   {"--bind", "127.0.0.1"},  {"--admin-bind", "127.0.0.1"},
          {"--advertise", ""},    {"--state", ""},          {"--live-state", ""},
          {"--etcd-ca-file", ""}, {"--etcd-cert-file", ""}, {"--etcd-key-file", ""}};
}

}  // namespace

TrialFlags::TrialFlags(std::vector<std::string> users_flags, bool on_free_ports)
    : shared_(std::move(users_flags)), on_free_ports_(on_free_ports) {
  for (const std::vector<Setting>& settings : {first_ports(true), confinement("")}) {
    for (const auto& [flag, value] : settings) {
      if (!value_of(shared_, flag)) continue;
      throw std::invalid_argument("`cluster try` sets " + flag +
                                  " itself; leave it out, or start each node with `sluice serve --etcd URL`");
    }
  }
  const ServerSettings file = load_config(value_of(shared_, "--config").value_or("")).server;
  has_rls_ = file.rls_config || value_of(shared_, "--rls-config");
  // Three nodes share this machine.
  if (!file.shards && !value_of(shared_, "--shards")) shared_.insert(shared_.begin(), {"--shards", "2"});
  if (!file.buckets && !value_of(shared_, "--buckets")) shared_.insert(shared_.begin(), {"--buckets", "1000000"});
}

std::vector<std::string> TrialFlags::of_node(size_t node, const std::string& etcd_url) const {
  std::vector<std::string> words;
  for (const auto& [flag, value] : confinement(etcd_url)) words.insert(words.end(), {flag, value});
  for (const auto& [flag, first] : first_ports(has_rls_)) {
    const std::string port = on_free_ports_ ? "0" : std::to_string(std::stoul(first) + node * kPortStep);
    words.insert(words.end(), {flag, port});
  }
  words.insert(words.end(), shared_.begin(), shared_.end());
  return words;
}

}  // namespace sluice::cluster_tool
