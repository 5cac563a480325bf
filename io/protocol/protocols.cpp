#include "io/protocol/protocols.h"

#include <algorithm>
#include <cassert>

#include "io/protocol/grpc/codec.h"
#include "io/protocol/http/codec.h"
#include "io/protocol/native/codec.h"
#include "io/protocol/redis/codec.h"

namespace sluice {
namespace {

constexpr Protocol kProtocols[] = {
    {"native", "--port", "port", "7429", "Native protocol (default 7429); any port may be 0, off or unix:PATH",
     [](const CodecSettings&) { return make_native_codec(); }, true},
    {"http", "--http-port", "http_port", "8429", "HTTP (default 8429)",
     [](const CodecSettings& settings) { return make_http_codec(settings.allowed_hosts); }},
    {"redis", "--resp-port", "resp_port", "6429", "Redis protocol (default 6429)",
     [](const CodecSettings&) { return make_redis_codec(); }},
    {.name = "rls",
     .flag = "--rls-port",
     .setting = "rls_port",
     .default_port = "8081",
     .help = "Envoy's rate-limit service over gRPC (default 8081); it opens only with --rls-config",
     .make_codec = [](const CodecSettings&) { return make_grpc_codec(); },
     .needs_rls_config = true,
     .is_patient = true},
};

}  // namespace

std::span<const Protocol> protocols() { return kProtocols; }

const Protocol& protocol_named(std::string_view name) {
  const Protocol* const found = std::find_if(std::begin(kProtocols), std::end(kProtocols),
                                             [&](const Protocol& protocol) { return protocol.name == name; });
  assert(found != std::end(kProtocols));
  return *found;
}

}  // namespace sluice
