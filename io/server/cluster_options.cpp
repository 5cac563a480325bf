#include "io/server/cluster_options.h"

#include <algorithm>
#include <stdexcept>

#include "io/admin/admin_access.h"
#include "io/base/text.h"
#include "io/etcd/url.h"
#include "io/net/networks.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

using Settings = ServerSettings;

constexpr size_t kMaxClusterNameBytes = 63;

bool is_wildcard(const Address& address) {
  const std::string text = to_string(address);
  return text.starts_with("0.0.0.0:") || text.starts_with("[::]:") || text.starts_with("[::ffff:0.0.0.0]:");
}

void refuse_companions(const Settings& flags, const Settings& file) {
  for (const auto& [flag, setting] : {std::pair{"--etcd-ca-file", &Settings::etcd_ca_file},
                                      {"--etcd-cert-file", &Settings::etcd_cert_file},
                                      {"--etcd-key-file", &Settings::etcd_key_file},
                                      {"--cluster", &Settings::cluster},
                                      {"--peer-port", &Settings::peer_port},
                                      {"--advertise", &Settings::advertise},
                                      {"--peer-token-file", &Settings::peer_token_file}}) {
    if (flags.*setting || file.*setting) {
      throw std::invalid_argument(flag + std::string(file.*setting ? ", which [server] sets," : "") +
                                  " is for a node of a cluster; give --etcd too, or leave it out");
    }
  }
}

// A URL without a scheme is https if there are certificates for it.
void add_urls(const std::vector<std::string>& lists, etcd::Options& options) {
  const bool has_certificates = !options.ca_file.empty() || !options.cert_file.empty() || !options.key_file.empty();
  for (const std::string& list : lists) {
    for (const std::string& text : split_addresses(list)) {
      if (trimmed(text).empty()) continue;
      const Url url = etcd::parse_url(text, has_certificates);
      if (has_certificates && !url.is_tls) {
        throw std::invalid_argument("--etcd " + url.text() + " would not use the certificates given; write https://");
      }
      if (std::count(options.urls.begin(), options.urls.end(), url.text()) == 0) options.urls.push_back(url.text());
    }
  }
}

// It becomes part of etcd's keys, where a slash would put one cluster inside another.
void check_name(const std::string& name) {
  const bool is_plain = lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == name.npos;
  if (is_plain && !name.empty() && name.size() <= kMaxClusterNameBytes) return;
  throw std::invalid_argument("--cluster takes 1 to " + std::to_string(kMaxClusterNameBytes) +
                              " letters, digits, dots, hyphens and underscores, not " + in_quotes(name));
}

Address resolve_advertised(std::string_view given, uint16_t default_port) {
  const std::string_view text = trimmed(given);
  const auto refusal = [&](const std::string& cause) {
    return std::invalid_argument("--advertise " + in_quotes(given) + " " + cause);
  };
  if (text.find_first_not_of("0123456789") == text.npos || text.starts_with("unix:") || text.find('/') != text.npos) {
    throw refusal("is not HOST or HOST:PORT");
  }
  // An IPv6 address has a port only if it has brackets.
  const bool has_port = text.find("]:") != text.npos || std::count(text.begin(), text.end(), ':') == 1;
  Address address;
  try {
    address = has_port ? resolve_address(text) : resolve_address(text, default_port);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument("--advertise: " + printable_message(error.what()));
  }
  if (is_wildcard(address)) throw refusal("is no address that another node can reach; give one of this machine's");
  if (has_port && address.port() == 0) throw refusal("needs a port from 1 to 65535, or none");
  return address;
}

void check_peer_port(const ClusterOptions& options) {
  const Listeners::Options& peer = options.peer_port;
  if (uint16_t number = 0; !read_integer(peer.port, number)) {
    throw std::invalid_argument("--peer-port takes a number up to 65535, not " + in_quotes(peer.port) +
                                "; the nodes of a cluster talk over TCP");
  }
  const Address bound = Listeners::address_for(peer);
  if (is_wildcard(bound) && options.advertise.empty()) {
    throw std::invalid_argument("--bind " + printable(peer.host) +
                                " does not tell the other nodes where this one is; say so, as in --advertise 10.0.0.1");
  }
  const Address advertised = options.advertise.empty() ? bound : resolve_advertised(options.advertise, bound.port());
  if (!options.token.empty() || (is_loopback(*bound.data()) && is_loopback(*advertised.data()))) return;
  throw std::invalid_argument(
      (is_loopback(*bound.data()) ? "--advertise " + printable(options.advertise) : "--bind " + printable(peer.host)) +
      " takes the peer port beyond loopback; give all nodes the same token with --peer-token-file");
}

}  // namespace

std::string ClusterOptions::advertised_address(const Address& bound) const {
  return to_string(advertise.empty() ? bound : resolve_advertised(advertise, bound.port()));
}

std::optional<ClusterOptions> cluster_options_of(const ServerSettings& flags, const ServerSettings& file) {
  const auto pick = [&](auto setting, const char* otherwise = "") {
    return (flags.*setting).value_or((file.*setting).value_or(otherwise));
  };
  const std::vector<std::string>& url_lists = flags.etcd.empty() ? file.etcd : flags.etcd;
  if (url_lists.empty()) {
    refuse_companions(flags, file);
    return std::nullopt;
  }
  ClusterOptions options{
      .etcd = {.ca_file = pick(&Settings::etcd_ca_file),
               .cert_file = pick(&Settings::etcd_cert_file),
               .key_file = pick(&Settings::etcd_key_file)},
      .name = pick(&Settings::cluster, "sluice"),
      .peer_port = {"--peer-port", pick(&Settings::bind, "127.0.0.1"), pick(&Settings::peer_port, "7430")},
      .advertise = pick(&Settings::advertise)};
  add_urls(url_lists, options.etcd);
  const etcd::Client checks_urls_and_files(options.etcd);
  check_name(options.name);
  if (const std::string path = pick(&Settings::peer_token_file); !path.empty()) {
    try {
      options.token = read_token_file(path);
    } catch (const std::runtime_error& error) {
      throw std::invalid_argument(std::string("--peer-token-file: ") + error.what());
    }
  }
  check_peer_port(options);
  return options;
}

}  // namespace sluice
