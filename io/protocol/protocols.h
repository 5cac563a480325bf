#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "io/protocol/codec.h"

namespace sluice {

// A protocol that the workers serve, and its port. The flags of `sluice serve`, the [server] table, the listeners and
// the start-up banner are all made from these.
struct Protocol {
  std::string_view name;          // in the banner
  std::string_view flag;          // of `sluice serve`
  std::string_view setting;       // its key in the [server] table
  std::string_view default_port;  // "off" keeps the port closed until it is asked for
  std::string_view help;          // for the flag
  std::unique_ptr<Codec> (*make_codec)(const CodecSettings&);
  bool has_datagrams = false;     // the same port takes native frames over UDP
  bool needs_rls_config = false;  // without --rls-config the port stays closed
  bool is_patient = false;        // its clients allow milliseconds, so a worker does not stay awake for them
};

std::span<const Protocol> protocols();

// The name must be in the table.
const Protocol& protocol_named(std::string_view name);

}  // namespace sluice
