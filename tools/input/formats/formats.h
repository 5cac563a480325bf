// The formats, each of which has a file in this folder. `lines` must outlive the reader that is returned.
#pragma once

#include <memory>
#include <string_view>

#include "tools/input/formats/any_format.h"

namespace sluice {

// Null if no header is found.
std::unique_ptr<RecordReader> open_csv(LineReader& lines, const IsHeader& is_header);

// Each of these is null unless `sample`, which is one of the file's first lines, is of its format.
std::unique_ptr<RecordReader> open_combined_log(std::string_view sample, LineReader& lines);
std::unique_ptr<RecordReader> open_envoy_log(std::string_view sample, LineReader& lines);
std::unique_ptr<RecordReader> open_json_lines(std::string_view sample, LineReader& lines);
std::unique_ptr<RecordReader> open_load_balancer_log(std::string_view sample, LineReader& lines);
std::unique_ptr<RecordReader> open_w3c_log(std::string_view sample, LineReader& lines);

// Null unless the file starts with an array, or with an object that goes on past its first line.
std::unique_ptr<RecordReader> open_json_document(LineReader& lines);

// If the JSON record is an entry of a HAR file, gives it the fields that other logs have.
void adapt_har_entry(Record& record);
// Empties the JSON record if it is one of Caddy's errors or debugging notes, which repeat the request that they are
// about.
void adapt_caddy_entry(Record& record);

}  // namespace sluice
