// What the formats with an entry to a line have in common.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tools/input/line_reader.h"
#include "tools/input/record.h"

namespace sluice {

class LogLineReader : public RecordReader {
 public:
  explicit LogLineReader(LineReader& lines) : lines_(lines) {}

  bool next(Record& record) final;

 protected:
  // Adds the fields of a line that is not blank, or returns false if it is no entry. A bad one is a BadRow.
  virtual bool read(std::string_view line, Record& record) = 0;
  [[noreturn]] void refuse(std::string_view cause) const { lines_.fail_row(lines_.line_number(), cause); }

 private:
  LineReader& lines_;
};

struct Word {
  std::string_view text;  // without its quotes, but with any escapes
  bool is_quoted;
};

// Splits at spaces. A word in quotes runs to the first quote that has no backslash before it and ends a word.
void split_words(std::string_view line, std::vector<Word>& words);

struct RequestLine {
  std::string_view method = {};
  std::string_view url = {};
};

// "GET /a b HTTP/1.1" gives GET and "/a b". Both are empty for a text of one word, and for "- - -".
RequestLine split_request_line(std::string_view text);

}  // namespace sluice
