// The few fields of Azure's JSON that the proxy reads. All else in a body passes through untouched.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::pacer {

struct BodyFields {
  struct Resource {
    std::string id = {};
    std::string location = {};
  };
  struct Link {
    std::string url;
    size_t offset;  // of the JSON string that holds it, with its quotes
    size_t bytes;
  };

  Resource resource = {};
  std::vector<Resource> listed = {};  // the items of `value`
  std::vector<Link> next_links = {};
  std::string error_code = {};
  std::string error_target = {};  // of the error's first detail
};

// A body that is not JSON has no fields.
BodyFields read_body_fields(std::string_view body);

}  // namespace sluice::pacer
