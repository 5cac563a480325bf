// What the proxy reads of a request and of the upstream's answer. The input's lines are a target, a count header, a
// Retry-After and a link; the rest is the body.
#include <cassert>

#include "io/azure/arm/throttling.h"
#include "io/azure/arm/token.h"
#include "io/azure/pacer/links.h"
#include "io/azure/pacer/readings.h"
#include "io/config/config_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sluice;
  static const pacer::Biller kBiller(default_config().configuration, true);
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  const auto take_line = [&] {
    std::string line(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    return line;
  };
  https::Request request{.method = "PUT", .target = "/" + take_line()};
  https::Response response{.status = size % 2 == 0 ? 429U : 200U};
  response.headers = {{std::string(arm::kRemainingHeader), take_line()},
                      {"Retry-After", take_line()},
                      {"Azure-AsyncOperation", take_line()}};
  request.body = response.body = rest;
  request.headers = {{"Authorization", "Bearer " + request.body}};

  pacer::KnownResources resources;
  resources.learn_from(request);
  const pacer::Bill bill = kBiller.bill_for(request, arm::identity_of(request).principal, resources);
  const pacer::BodyFields fields = pacer::read_body_fields(response.body);
  resources.learn_from(request, response, fields);
  assert(pacer::readings_of(bill, response, fields).size() == bill.items.size());
  assert(pacer::retry_after_of(response, 1).value_or(std::chrono::hours(0)) <= std::chrono::hours(24));
  pacer::point_links_at("http://proxy", {true, "azure", 443}, fields, response);
  assert(pacer::read_body_fields(response.body).next_links.size() == fields.next_links.size());
  return 0;
}
