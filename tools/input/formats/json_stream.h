#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "tools/input/line_reader.h"

namespace sluice {

// The bytes of a JSON file as RapidJSON's reader takes them, one at a time. After the last it gives NULs.
class JsonStream {
 public:
  using Ch = char;

  // Reads the whole file, and counts its lines.
  void read_blocks_of(LineReader& lines) {
    lines_ = &lines;
    line_ = 1;
    load(lines.next_block());
  }

  // Reads only this text, which must stay valid.
  void read_line(std::string_view text, size_t line) {
    line_ = line;
    load(text);
  }

  // Gives `text`, which is not empty and has no line end, before it goes on.
  void insert(std::string_view text) {
    count_lines();
    postponed_ = is_at_end() ? std::string_view() : std::string_view(at_, end_);
    load(text);
  }

  // Returns the first byte that is not white space, and leaves it unread.
  char peek_past_blanks() {
    while (Peek() == ' ' || Peek() == '\n' || Peek() == '\r' || Peek() == '\t') Take();
    return Peek();
  }

  [[nodiscard]] bool is_at_end() const { return at_ == kNul; }
  [[nodiscard]] size_t line() {
    count_lines();
    return line_;
  }

  [[nodiscard]] char Peek() const { return *at_; }
  char Take() {
    const char byte = *at_;
    if (++at_ == end_) load_next();
    return byte;
  }

  // The reader wants these too. Nothing uses an offset, and only parsing in place would write.
  [[nodiscard]] static size_t Tell() { return 0; }
  static char* PutBegin() { return nullptr; }
  static void Put(char) {}
  static size_t PutEnd(char*) { return 0; }

 private:
  static constexpr char kNul[2] = {};

  void count_lines() {
    if (lines_ != nullptr) line_ += std::count(counted_to_, at_, '\n');
    counted_to_ = at_;
  }

  void load(std::string_view text) {
    if (text.empty()) text = {kNul, 1};
    counted_to_ = at_ = text.data();
    end_ = at_ + text.size();
  }

  [[gnu::noinline]] void load_next() {
    count_lines();
    if (!postponed_.empty()) return load(std::exchange(postponed_, {}));
    load(lines_ != nullptr ? lines_->next_block() : std::string_view());
  }

  LineReader* lines_ = nullptr;
  const char* at_ = kNul;
  const char* end_ = kNul + 1;
  const char* counted_to_ = kNul;
  std::string_view postponed_;
  size_t line_ = 0;
};

}  // namespace sluice
