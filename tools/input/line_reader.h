#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxLineBytes = 1 << 20;

// Reads a text file line by line, in bounded memory. Lines end in LF, CRLF or CR, and byte-order marks are dropped.
// Every failure is a std::runtime_error that names the file.
class LineReader {
 public:
  explicit LineReader(const std::string& path);  // "-" is standard input
  LineReader(std::string name, std::string text);

  // Returns the next line without its ending. The view is valid until the next call.
  [[nodiscard]] std::optional<std::string_view> next();
  // Makes next() return its last line again.
  void unread();

  // Throws "FILE:LINE: cause". Line 0 stands for the whole file.
  [[noreturn]] void fail(size_t line, std::string_view cause) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t line_number() const { return line_number_; }
  [[nodiscard]] uint64_t bytes_read() const { return dropped_bytes_ + next_; }
  [[nodiscard]] uint64_t total_bytes() const { return total_bytes_; }  // 0 for a pipe

 private:
  bool read_more();

  std::string name_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, nullptr};
  std::string buffer_;
  size_t last_ = 0;  // where the last line starts in the buffer
  size_t next_ = 0;
  size_t line_number_ = 0;
  uint64_t dropped_bytes_ = 0;
  uint64_t total_bytes_ = 0;
};

}  // namespace sluice
