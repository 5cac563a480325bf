// Finds which of a record's fields hold the things that a command needs, by their usual names or by --column.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/input/read_options.h"
#include "tools/input/record.h"

namespace sluice {

// One thing that a column can hold, such as the time.
struct Meaning {
  std::string_view name;         // as --column spells it
  std::string_view usual_names;  // between spaces, the best first, in lower case and with only letters and digits
  // The best column that is filled is taken, and it may be a header's. For any other meaning the best column is taken
  // even if it is empty, so that a missing time, say, is never made up from another column.
  bool prefers_filled = false;
};

// The header that a field may hold.
struct HeaderSpelling {
  enum class Source : uint8_t {
    none,
    named,    // by --column
    listed,   // the log says that it is a header: request.headers.X-Tenant, cs(X-Tenant)
    guessed,  // from a column's name: X-Tenant, and after respelling also x_tenant, http_x_tenant, request_X-Tenant
  };

  Source source = Source::none;
  std::string name = {};
  std::string respelled = {};  // empty if it is the same
};

class ColumnFinder {
 public:
  // A `named` column whose meaning is not among `meanings` holds the header of that name. Both must outlive the finder.
  ColumnFinder(std::span<const Meaning> meanings, std::span<const NamedColumn> named);

  // In a table, a column that has a meaning's own name beats all its usual ones.
  void prefer_own_names() { prefers_own_names_ = true; }

  // The other methods are about the record that was last given here, which must not have changed since.
  void look_at(const Record& record);

  // `meaning` is an index into `meanings`.
  [[nodiscard]] bool has(size_t meaning) const { return found_[meaning].rank != kNotFound; }
  [[nodiscard]] std::string_view operator[](size_t meaning) const { return found_[meaning].field.value; }
  [[nodiscard]] std::string_view column_of(size_t meaning) const { return found_[meaning].field.name; }
  [[nodiscard]] bool is_repeated(size_t meaning) const { return found_[meaning].is_repeated; }
  [[nodiscard]] const HeaderSpelling& header_in(size_t field) const { return by_position_[field]->second.header; }

  // The first `named` column that no record has had so far, or null.
  [[nodiscard]] const NamedColumn* first_unseen() const;

 private:
  static constexpr uint32_t kNotFound = UINT32_MAX;

  struct Candidacy {
    uint32_t meaning;
    uint32_t rank;  // 0 is the best
  };
  struct Column {
    std::vector<Candidacy> candidacies;
    HeaderSpelling header;
  };
  struct Found {
    uint32_t rank = kNotFound;
    Record::Field field = {};
    bool is_repeated = false;  // with another value
  };
  using Columns = std::unordered_map<std::string, Column>;

  Column column_called(std::string_view name);
  void add_usual(std::string_view name, bool is_header, Column& column) const;

  std::span<const Meaning> meanings_;
  std::span<const NamedColumn> named_;
  std::vector<bool> was_seen_;  // for each of `named_`
  bool prefers_own_names_ = false;
  std::unordered_multimap<std::string_view, Candidacy> by_usual_name_;
  Columns columns_;
  // Records mostly have the same fields as the one before, so this saves hashing their names.
  std::vector<const Columns::value_type*> by_position_;
  std::string key_;
  std::vector<Found> found_;
};

}  // namespace sluice
