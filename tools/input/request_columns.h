// What the columns of a request log can mean, and what the logs that people have call them.
#pragma once

#include <cstddef>

#include "tools/input/record_file.h"

namespace sluice::request_column {

enum : size_t {
  kTime,
  kDate,  // beside a time that is only a time of day
  kMethod,
  kUrl,
  kQuery,
  kRequestLine,
  kRegion,
  kBearer,
  kClient,
  kConnection,  // Envoy's peer, which its X-Forwarded-For has already if it is to be believed
  kHost,
  kCaller,
  kPrincipal,
  // The rest are the Activity Log's.
  kOperation,
  kResource,
  kCorrelation,
  kStatus,
  kCategory,
};

const FileContents& contents();

}  // namespace sluice::request_column
