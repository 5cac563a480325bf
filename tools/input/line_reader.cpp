#include "tools/input/line_reader.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <utility>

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

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace

LineReader::LineReader(const std::string& path) : name_(name_of_input(path)) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  file_ = {gzdopen(descriptor, "rb"), gzclose};  // zlib passes a file that is not compressed through as it is
  if (!file_) fail(0, std::strerror(errno));
  if (struct stat status; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
  read_more();
  require_plain_text(name_, buffer_);
}

LineReader::LineReader(std::string name, std::string text) : name_(std::move(name)), buffer_(std::move(text)) {
  require_plain_text(name_, buffer_);
}

bool LineReader::read_more() {
  if (!file_) return false;
  buffer_.erase(0, next_);
  dropped_bytes_ += std::exchange(next_, 0);
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kBlockBytes);
  const int count = gzread(file_.get(), &buffer_[kept], kBlockBytes);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) fail(0, std::strerror(errno));
  if (error != Z_OK) fail(0, error == Z_BUF_ERROR ? "its gzip data is cut short" : "its gzip data is damaged");
  buffer_.resize(kept + count);
  if (file_bytes_ > 0) file_bytes_read_ = gzoffset(file_.get());
  if (gzeof(file_.get()) != 0) file_.reset();
  return true;
}

std::string_view LineReader::head() const { return without_byte_order_mark(buffer_); }

bool LineReader::is_blank() const { return !file_ && trimmed(head()).empty(); }

// Stops before the line's ending.
void LineReader::skip_rest_of_line() {
  do {
    next_ += find_line_end(std::string_view(buffer_).substr(next_));
  } while (next_ == buffer_.size() && read_more());
}

std::optional<std::string_view> LineReader::next() {
  if (std::exchange(is_in_long_line_, false)) skip_rest_of_line();  // its ending is then read as an empty line
  std::string_view rest;
  size_t length = 0;
  do {
    rest = std::string_view(buffer_).substr(next_);
    length = find_line_end(rest);
    is_in_long_line_ = length > kMaxLineBytes;
    if (is_in_long_line_) fail_row(line_number_ + 1, "the line is longer than 1 MiB");
  } while (length + 2 > rest.size() && read_more());  // a CR at the end of the buffer may be half of a CRLF
  if (rest.empty()) return std::nullopt;

  next_ += std::min(length + (rest.substr(length).starts_with("\r\n") ? 2 : 1), rest.size());
  ++line_number_;
  return without_byte_order_mark(rest.substr(0, length));
}

std::string_view LineReader::next_block() {
  if (next_ == buffer_.size()) read_more();
  const std::string_view block = text_bytes_read() == 0 ? head() : std::string_view(buffer_).substr(next_);
  next_ = buffer_.size();
  return block;
}

std::string LineReader::message(size_t line, std::string_view cause) const {
  return fmt::format("{}{}: {}", printable(name_), line == 0 ? "" : fmt::format(":{}", line), cause);
}

void LineReader::fail(size_t line, std::string_view cause) const { throw std::runtime_error(message(line, cause)); }

void LineReader::fail_row(size_t line, std::string_view cause) const { throw BadRow(message(line, cause)); }

}  // namespace sluice
