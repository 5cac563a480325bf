#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/input/formats/activity_log.h"
#include "tools/input/logged_headers.h"
#include "tools/input/logged_request.h"
#include "tools/input/record_file.h"

namespace sluice {

// Reads the requests of one or more logs, each in any of the formats of formats/, in file order. Every failure is a
// std::runtime_error that names the file and the line.
//
//   RequestLog log(paths, options);
//   while (const auto request = log.next()) use(*request);
class RequestLog {
 public:
  RequestLog(std::vector<std::string> paths, ReadOptions options);  // "-" is standard input
  explicit RequestLog(LineReader lines, ReadOptions options = {});
  RequestLog(const RequestLog&) = delete;
  RequestLog& operator=(const RequestLog&) = delete;

  [[nodiscard]] std::optional<LoggedRequest> next();

  [[nodiscard]] const UnusedRows& unused_rows() const { return unused_; }
  // Of all the files as they are stored. Both are 0 for a pipe.
  [[nodiscard]] uint64_t bytes_read() const { return earlier_bytes_ + (lines_ ? lines_->file_bytes_read() : 0); }
  [[nodiscard]] uint64_t total_bytes() const { return total_bytes_; }

 private:
  bool read_from_this_file();
  bool take_record();
  void read_target();
  void read_time();
  void read_identity();

  std::vector<std::string> paths_;
  size_t opened_count_ = 0;
  ReadOptions options_;
  UnusedRows unused_;
  uint64_t earlier_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  std::optional<LineReader> lines_;
  std::optional<RecordFile> file_;
  ActivityCalls activity_;
  std::string first_name_;
  bool has_given_any_ = false;

  LoggedRequest request_;
  LoggedHeaders headers_;
  // For the texts of the request that are made of several fields.
  std::string url_;
  std::string authorization_;
};

}  // namespace sluice
