#pragma once

namespace sluice {

// What one machine costs per hour, in any one currency. The defaults are near a small cloud VM's, in dollars.
struct Prices {
  double compute = 0.10;  // paid only while it runs
  double storage = 0.01;
  double network = 0.005;

  bool operator==(const Prices&) const = default;
};

}  // namespace sluice
