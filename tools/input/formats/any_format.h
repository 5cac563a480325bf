#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "tools/input/line_reader.h"
#include "tools/input/record.h"

namespace sluice {

enum class FormatKind : uint8_t {
  table,       // CSV, in which every row is of one kind
  json,        // its objects may be of any kind
  server_log,  // an entry to a line, also for a connection that sent no request
};

struct OpenFile {
  FormatKind kind = FormatKind::table;
  std::unique_ptr<RecordReader> reader = {};
};

// Is asked about the first rows of a table, each as a record whose names are the row's cells.
using IsHeader = std::function<bool(const Record& row)>;

// Tells a file's format from its first lines. The reader is null if it is no log, and no table with a header. If it is
// a table, its header is the last row that `is_header` was asked about. `lines` must outlive the reader.
OpenFile open_any_format(LineReader& lines, const IsHeader& is_header);

}  // namespace sluice
