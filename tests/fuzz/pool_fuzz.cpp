// The pool routes: their paths, ids, durations and bodies. Each line of the input is "METHOD PATH BODY".
#include <cstdlib>
#include <sstream>

#include "io/pools/routes.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sluice::pools::Fleet fleet({}, {});
  const sluice::pools::Throttle unpaced;
  const sluice::pools::RouteContext context{fleet, unpaced};
  std::istringstream lines({reinterpret_cast<const char*>(data), size});
  uint64_t now_ms = 1'800'000'000'000;
  for (sluice::AdminRequest request; std::getline(lines >> request.method >> request.path, request.body);) {
    fleet.advance(now_ms += 1'000);
    const sluice::pools::Reply reply = sluice::pools::route(context, request);
    const auto response = reply.response ? reply.response : reply.poll(context, true);
    if (!response || (response->status >= 400 && !sluice::read_admin_error(response->body))) std::abort();
  }
  return 0;
}
