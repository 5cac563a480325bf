#pragma once

#include <string_view>

#include "io/net/url.h"

namespace sluice::etcd {

// Where one member of etcd takes clients. Throws std::invalid_argument, naming --etcd.
inline Url parse_url(std::string_view text, bool is_tls_by_default = false) {
  return sluice::parse_url(text, {.name = "--etcd",
                                  .example = "http://10.0.0.1:2379",
                                  .instead_of_password = "give a certificate with --etcd-cert-file",
                                  .is_tls_by_default = is_tls_by_default,
                                  .plain_port = 2379,
                                  .tls_port = 2379,
                                  .takes_list = true});
}

}  // namespace sluice::etcd
