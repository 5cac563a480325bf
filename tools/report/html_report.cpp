#include "tools/report/html_report.h"

#include <fmt/format.h>

#include "io/base/text.h"

namespace sluice {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere }
h2 { font-size: 1.15rem; margin-top: 2rem }
h3 { font-size: 1rem; margin: 2rem 0 0; overflow-wrap: anywhere }
p { overflow-wrap: anywhere }
figure { margin: 1.5rem 0 }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #8884 }
td { max-width: 20rem; overflow-wrap: break-word }
.right { text-align: right }
svg text { font-size: 13px; fill: currentColor }
.grid { stroke: #8885 }
.line { fill: none; stroke: var(--c); stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
.key { margin-left: 1rem; white-space: nowrap }
.key::before { content: ""; display: inline-block; width: 1rem; margin: .3rem .4rem; border-top: 3px solid var(--c) }
.line.dashed { stroke-dasharray: 5 6 }
.line.dashed.c2 { stroke-dasharray: 2 5 }
.key.dashed::before { border-top-style: dotted }
.bands { fill: #e0561b; opacity: .35 }
.key.band::before { margin: -.1rem .4rem; border-top: .9rem solid #e0561b59 }
.mark circle { fill: none; stroke: currentColor; stroke-width: 2 }
.mark text { font-weight: 600; stroke: Canvas; stroke-width: 4; paint-order: stroke }
pre { padding: .6rem .8rem; background: #8882; white-space: pre-wrap }
.c0 { --c: #2b7bd6 } .c1 { --c: #e0561b } .c2 { --c: #13a07a } .c3 { --c: #b565c9 } .c4 { --c: #c79a00 } .c5 { --c: #888 }
</style>
)";

std::string cell(std::string_view tag, Align align, std::string_view text) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, align == Align::right ? " class=\"right\"" : "", html_text(text));
}

}  // namespace

void HtmlReport::add_heading(std::string_view text) { body_ += "<h2>" + html_text(text) + "</h2>\n"; }

void HtmlReport::add_subheading(std::string_view text) { body_ += "<h3>" + html_text(text) + "</h3>\n"; }

void HtmlReport::add_paragraph(std::string_view text) { body_ += "<p>" + html_text(text) + "</p>\n"; }

void HtmlReport::add_command(std::string_view text) { body_ += "<pre>" + html_text(text) + "</pre>\n"; }

void HtmlReport::add_table(const TextTable& table) {
  body_ += "<div class=\"table\"><table>\n<tr>";
  for (const TextTable::Column& column : table.columns) body_ += cell("th", column.align, column.heading);
  for (const std::vector<std::string>& row : table.rows) {
    body_ += "</tr>\n<tr>";
    for (size_t at = 0; at < table.columns.size(); ++at) {
      body_ += cell("td", table.columns[at].align, at < row.size() ? row[at] : "");
    }
  }
  body_ += "</tr>\n</table></div>\n";
}

std::string HtmlReport::page() const {
  return fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n{2}</html>\n", kHead, html_text(title_), body_);
}

}  // namespace sluice
