#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

struct gzFile_s;

namespace sluice {

inline constexpr size_t kMaxLineBytes = 1 << 20;

// A fault of one row, after which the rest of the file can still be read.
struct BadRow : std::runtime_error {
  using runtime_error::runtime_error;
};

// What messages call the file.
inline std::string name_of_input(const std::string& path) { return path == "-" ? "standard input" : path; }

// Reads a text file, which may be compressed with gzip, in bounded memory. Lines end in LF, CRLF or CR, and byte-order
// marks are dropped. Every failure is a std::runtime_error that names the file.
class LineReader {
 public:
  explicit LineReader(const std::string& path);  // "-" is standard input
  LineReader(std::string name, std::string text);

  // Before the first read: the file's first 64 KiB or so, by which its format can be told.
  [[nodiscard]] std::string_view head() const;
  [[nodiscard]] bool is_blank() const;  // also before the first read

  // Returns the next line without its ending. The view is valid until the next call. A line that is too long is a
  // BadRow.
  [[nodiscard]] std::optional<std::string_view> next();
  // For a format that is not made of lines: the next bytes, which are empty only at the end of the file.
  [[nodiscard]] std::string_view next_block();

  // Throws "FILE:LINE: cause". Line 0 stands for the whole file.
  [[noreturn]] void fail(size_t line, std::string_view cause) const;
  // The same, as a BadRow.
  [[noreturn]] void fail_row(size_t line, std::string_view cause) const;
  [[nodiscard]] std::string message(size_t line, std::string_view cause) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t line_number() const { return line_number_; }
  [[nodiscard]] uint64_t text_bytes_read() const { return dropped_bytes_ + next_; }
  // These two count the bytes as they are stored. Both are 0 for a pipe.
  [[nodiscard]] uint64_t file_bytes_read() const { return file_bytes_read_; }
  [[nodiscard]] uint64_t file_bytes() const { return file_bytes_; }

 private:
  bool read_more();
  void skip_rest_of_line();

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_{nullptr, nullptr};
  std::string buffer_;
  size_t next_ = 0;  // where the next line starts in the buffer
  size_t line_number_ = 0;
  bool is_in_long_line_ = false;
  uint64_t dropped_bytes_ = 0;
  uint64_t file_bytes_read_ = 0;
  uint64_t file_bytes_ = 0;
};

}  // namespace sluice
