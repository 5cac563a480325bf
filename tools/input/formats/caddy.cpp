// Caddy's JSON needs nothing of its own but this: by default, its access log shares a stream with its other logs.
#include "tools/input/formats/formats.h"

namespace sluice {

void adapt_caddy_entry(Record& record) {
  const std::string_view logger = record.value_of("logger");
  const bool is_other_log = logger.starts_with("http.") && !logger.starts_with("http.log.access");
  if (is_other_log && !record.value_of("request.uri").empty()) record.start(record.line());
}

}  // namespace sluice
