#pragma once

#include <string>
#include <string_view>

#include "tools/report/svg_plot.h"
#include "tools/report/text_table.h"

namespace sluice {

// One self-contained page, with no script and nothing to fetch. All the text that it is given is escaped.
//
//   HtmlReport report("Title");
//   report.add_plot(plot);
//   write_file(path, report.page());
class HtmlReport {
 public:
  explicit HtmlReport(std::string title) : title_(std::move(title)) {}

  void add_heading(std::string_view text);
  void add_subheading(std::string_view text);
  void add_paragraph(std::string_view text);
  void add_command(std::string_view text);
  void add_table(const TextTable& table);
  void add_plot(const Plot& plot) { body_ += to_html(plot); }

  [[nodiscard]] std::string page() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace sluice
