#include "tools/azure/call_log.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

#include "io/base/log.h"
#include "io/base/text.h"
#include "tools/input/masked_url.h"
#include "tools/report/csv_cell.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

constexpr std::string_view kHeader = "time,method,url,region,caller,principal,status,waited_ms,attempts\n";

}  // namespace

CallLog::CallLog(const std::string& path) : path_(path) {
  const std::string cannot_write = "cannot write --log " + printable(path);
  if (path == "-") throw std::invalid_argument("--log takes a file");
  file_ = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666), cannot_write.c_str());
  std::string start(kHeader.size(), '\0');
  if (pread(file_.get(), start.data(), start.size(), 0) <= 0) {
    if (!append(std::string(kHeader))) throw std::system_error(errno, std::generic_category(), cannot_write);
  } else if (start != kHeader) {
    throw std::invalid_argument("--log " + printable(path) +
                                " holds something other than the proxy's log; name a new file");
  }
}

void CallLog::write(const pacer::CallRecord& call) {
  std::string row = format_time(call.arrived_unix_ms * 1'000'000);
  row.insert(row.size() - 1, fmt::format(".{:03}", call.arrived_unix_ms % 1000));
  const std::string url = masked_url(call.target);
  for (const std::string_view cell : {call.method, std::string_view(url), call.region, call.caller, call.principal}) {
    append_csv_cell(row += ',', printable_message(cell));
  }
  row += fmt::format(",{},{},{}\n", call.status, call.waited_ms, call.attempts);
  const bool is_written = append(row);
  if (!is_written && !is_failing_) {
    log_warning(fmt::format("calls are missing from --log {}: {}", path_, std::strerror(errno)));
  }
  is_failing_ = !is_written;
}

// A full disk can take a part of a row, which would spoil the next one too.
bool CallLog::append(const std::string& text) {
  const ssize_t written = ::write(file_.get(), text.data(), text.size());
  if (written == static_cast<ssize_t>(text.size())) return true;
  if (written > 0 && ftruncate(file_.get(), lseek(file_.get(), 0, SEEK_END) - written) == 0) errno = ENOSPC;
  return false;
}

}  // namespace sluice
