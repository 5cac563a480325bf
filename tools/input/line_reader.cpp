#include "tools/input/line_reader.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "io/base/text.h"

namespace sluice {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Searches 512 bytes at a time. Otherwise, in a file that uses only CR, the search for LF would run to the end of the
// buffer for every line.
size_t find_line_end(std::string_view text) {
  constexpr size_t kStepBytes = 512;
  for (size_t at = 0; at < text.size(); at += kStepBytes) {
    const std::string_view step = text.substr(at, kStepBytes);
    const size_t feed = step.find('\n');
    const size_t end = std::min(feed, step.substr(0, feed).find('\r'));
    if (end != step.npos) return at + end;
  }
  return text.size();
}

}  // namespace

LineReader::LineReader(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  if (path == "-") {
    file_ = {stdin, [](FILE*) { return 0; }};
  } else {
    file_ = {std::fopen(path.c_str(), "rbe"), std::fclose};
  }
  if (!file_) fail(0, std::strerror(errno));
  if (struct stat status; fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    total_bytes_ = status.st_size;
  read_more();
  require_plain_text(name_, buffer_);
}

LineReader::LineReader(std::string name, std::string text)
    : name_(std::move(name)), buffer_(std::move(text)), total_bytes_(buffer_.size()) {
  require_plain_text(name_, buffer_);
}

bool LineReader::read_more() {
  if (!file_ || std::feof(file_.get()) != 0) return false;
  buffer_.erase(0, next_);
  dropped_bytes_ += next_;
  next_ = 0;
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kBlockBytes);
  buffer_.resize(kept + std::fread(&buffer_[kept], 1, kBlockBytes, file_.get()));
  if (std::ferror(file_.get()) != 0) fail(0, std::strerror(errno));
  return true;
}

std::optional<std::string_view> LineReader::next() {
  std::string_view rest;
  size_t length = 0;
  do {
    rest = std::string_view(buffer_).substr(next_);
    length = find_line_end(rest);
    if (length > kMaxLineBytes) fail(line_number_ + 1, "the line is longer than 1 MiB");
  } while (length + 2 > rest.size() && read_more());  // a CR at the end of the buffer may be half of a CRLF
  if (rest.empty()) return std::nullopt;

  last_ = next_;
  next_ += std::min(length + (rest.substr(length).starts_with("\r\n") ? 2 : 1), rest.size());
  ++line_number_;
  std::string_view line = rest.substr(0, length);
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

void LineReader::unread() {
  next_ = last_;
  --line_number_;
}

void LineReader::fail(size_t line, std::string_view cause) const {
  throw std::runtime_error(fmt::format("{}{}: {}", printable(name_), line == 0 ? "" : fmt::format(":{}", line), cause));
}

}  // namespace sluice
