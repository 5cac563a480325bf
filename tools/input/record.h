// What every format is read into: one row, line or JSON object, as a list of named fields.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

class Record {
 public:
  struct Field {
    std::string_view name;  // a column, or a JSON path such as request.headers.Accept; a name may come several times
    std::string_view value;
  };

  void start(size_t line) {
    line_ = line;
    wrapped_count_.reset();
    text_.clear();
    ends_.clear();
  }

  // Copies both texts.
  void add(std::string_view name, std::string_view value) {
    text_.append(name).append(value);
    ends_.push_back({text_.size() - value.size(), text_.size()});
  }

  // For a field that a server wrote. Servers write "-" for a value that they lack, and "REDACTED" for a secret one.
  void add_logged(std::string_view name, std::string_view value) {
    add(name, value == "-" || value == "REDACTED" ? "" : value);
  }

  // A JSON object that holds a list of records comes after them, with its other members and the number of them.
  void set_wrapped_count(size_t count) { wrapped_count_ = count; }
  [[nodiscard]] std::optional<size_t> wrapped_count() const { return wrapped_count_; }

  [[nodiscard]] size_t line() const { return line_; }
  [[nodiscard]] size_t size() const { return ends_.size(); }
  [[nodiscard]] size_t text_bytes() const { return text_.size(); }

  // The views are valid until the record changes.
  [[nodiscard]] Field operator[](size_t at) const {
    const char* const text = text_.data();
    return {{text + (at == 0 ? 0 : ends_[at - 1].value), text + ends_[at].name},
            {text + ends_[at].name, text + ends_[at].value}};
  }

  // Empty if no field has exactly that name.
  [[nodiscard]] std::string_view value_of(std::string_view name) const {
    for (size_t at = 0; at < size(); ++at) {
      if (const Field field = (*this)[at]; field.name == name) return field.value;
    }
    return {};
  }

 private:
  struct Ends {
    size_t name;
    size_t value;
  };

  size_t line_ = 0;
  std::optional<size_t> wrapped_count_;
  std::string text_;
  std::vector<Ends> ends_;
};

// Each file in formats/ has one of these.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  // Returns false at the end of the file. After it has thrown a BadRow, it goes on with the next row.
  [[nodiscard]] virtual bool next(Record& record) = 0;
};

}  // namespace sluice
