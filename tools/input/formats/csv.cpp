// A table with a header, as TableReader reads it.
#include "tools/input/formats/formats.h"
#include "tools/input/table_reader.h"

namespace sluice {
namespace {

class CsvReader : public RecordReader {
 public:
  CsvReader(LineReader& lines, const IsHeader& is_header)
      : table_(lines, [&](const TableReader& row) {
          header_.start(row.line_number());
          for (size_t at = 0; at < row.column_names().size(); ++at) header_.add(row[at], {});
          return is_header(header_);
        }) {}

  [[nodiscard]] bool has_header() const { return table_.has_header(); }

  bool next(Record& record) override {
    if (!table_.next()) return false;
    record.start(table_.line_number());
    for (size_t at = 0; at < header_.size(); ++at) record.add(header_[at].name, table_[at]);
    return true;
  }

 private:
  Record header_;
  TableReader table_;
};

}  // namespace

std::unique_ptr<RecordReader> open_csv(LineReader& lines, const IsHeader& is_header) {
  auto reader = std::make_unique<CsvReader>(lines, is_header);
  return reader->has_header() ? std::move(reader) : nullptr;
}

}  // namespace sluice
