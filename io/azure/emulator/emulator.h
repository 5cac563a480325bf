// Azure Resource Manager and the providers behind it, as `sluice emulate` serves them. It has no sockets and no clock.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/azure/https/message.h"
#include "io/config/config_file.h"

namespace sluice::emulator {

struct EmulatorOptions {
  ConfigFile config = default_config();
  std::string state_dir = {};  // empty: nothing is saved
  bool has_arm_limits = false;
  bool requires_token = true;
  uint64_t time_scale = 1;  // how many times as fast as real time `now_ms` runs; Retry-After is in real time
  uint64_t start_ms = 0;    // Unix time
};

// One thread calls it. A `now_ms` earlier than one seen before counts as that one.
class Emulator {
 public:
  // Throws, naming the cause, if the state folder is in use or cannot be read.
  explicit Emulator(const EmulatorOptions& options);
  ~Emulator();

  // Whatever an answer tells of has been saved, unless saving fails. Changes then get a 503.
  [[nodiscard]] https::Response handle(const https::Request& request, uint64_t now_ms);
  // Lets time pass. Call it every 50 ms or so. Throws once a scaled clock has run as far as it can.
  void tick(uint64_t now_ms);

  // At first the later of `start_ms` and the time of the saved state.
  [[nodiscard]] uint64_t now_ms() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice::emulator
