#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/input/parse_time.h"
#include "tools/input/request_log.h"
#include "tools/report/csv_cell.h"
#include "tools/report/format_time.h"
#include "tools/report/html_report.h"
#include "tools/report/output_file.h"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kInstant = 1'694'699'317 * kSecond;  // 2023-09-14T13:48:37Z

// "seconds method url" for each request, or the error.
std::string read_log(const std::string& text) {
  try {
    RequestLog log(LineReader("log", text));
    std::string read;
    while (const auto request = log.next())
      read += fmt::format("{} {} {}\n", request->time.ns() / kSecond, request->method, request->url);
    return read;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

TEST(Times, SpellingsOfOneInstantAgree) {
  for (const char* text :
       {"2023-09-14T13:48:37Z", "2023-09-14t13:48:37z", "2023-09-14 13:48:37", " 2023-09-14 13:48:37 UTC ",
        "2023-09-14T15:48:37+02:00", "2023-09-14 08:18:37 -0530", "2023-09-15T00:48:37+11", "2023/9/14 1:48:37 PM",
        "14.09.2023 13:48:37", "14/Sep/2023:13:48:37 +0000", "Thu, 14 Sep 2023 13:48:37 GMT",
        "September 14, 2023 13:48:37", "20230914T134837Z", "1694699317", "1694699317.0", "1694699317000",
        "1694699317000000", "1694699317000000000"}) {
    EXPECT_EQ(parse_time_ns(text), kInstant) << text;
  }
  for (const char* text :
       {"2023-09-14T13:48:37.25Z", "2023-09-14 13:48:37,2500000001", "1694699317,25", "1694699317250"}) {
    EXPECT_EQ(parse_time_ns(text), kInstant + kSecond / 4) << text;
  }
  EXPECT_EQ(parse_time_ns("75"), 75 * kSecond);
  EXPECT_EQ(format_time(parse_time_ns("2024-02-29")), "2024-02-29T00:00:00Z");
  EXPECT_EQ(format_time(parse_time_ns("2024-02-29 12:05 am")), "2024-02-29T00:05:00Z");
}

TEST(Times, WhatIsAmbiguousOrImpossibleIsRefusedByCause) {
  const std::pair<const char*, const char*> cases[] = {{"01/02/2024 10:00", "day or the month first"},
                                                       {"2023-02-29", "not a date"},
                                                       {"2023-09-14 24:00", "not a time of day"},
                                                       {"2023-09-14 13:48 CST", "zone by name"},
                                                       {"1.6947E+09", "exponent"},
                                                       {"1,500", "thousands or decimals"},
                                                       {"9999-01-01", "outside the years"},
                                                       {"20230914134837", "outside"},
                                                       {"", "is empty"},
                                                       {"-5", "cannot be read"},
                                                       {"1970-01-01T00:00+01", "outside"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parse_time_ns(bad.first); }, ThrowsMessage<std::invalid_argument>(HasSubstr(bad.second)))
        << bad.first;
  }
}

TEST(Times, Durations) {
  for (const char* text : {"90m", "1h30m", "1.5 hours", "1H 30min", "5400s", "5400000ms"}) {
    EXPECT_EQ(format_duration(parse_duration_ms(text)), "1h30m") << text;
  }
  for (const char* text : {"", "60", "1 month", "1s1h", "-1s", "1.0001s", "1,500s"}) {
    EXPECT_THROW(parse_duration_ms(text), std::invalid_argument) << text;
  }
}

TEST(Logs, FilesAsPeopleSaveThemGiveTheCleanFilesRequests) {
  for (const char* text : {
           "time,method,url\n1,GET,/a\n2,PUT,\"/b,c\"\n",
           "\xEF\xBB\xBFtime,method,url\r\n1,GET,/a\r\n2,PUT,\"/b,c\"",
           "time,method,url\r1,GET,/a\r2,PUT,\"/b,c\"\r",
           "sep=;\nTime;Method;URL\n1;GET;/a\n2;PUT;/b,c\n",
           "url\tnote\tTIME\tmethod\n/a\t\t1\tGET\n/b,c\tx;y\t2\tPUT\n",
           "\"Requests, by time\n,,\n\n time , method , url ,\n\n 1 , GET , /a ,,\n,,\n\"2\",\"PUT\",\"/b,c\"\n\n",
           "time,method,url,note\n1,GET,/a,\"two\n\"\"lines\"\"\"\ntime,method,url,note\n2,PUT,\"/b,c\"\n",
       }) {
    EXPECT_EQ(read_log(text), "1 GET /a\n2 PUT /b,c\n") << text;
  }
}

TEST(Logs, ErrorsNameTheLineAndTheCause) {
  const std::string head = "time,method,url,note\r\n\r\n1,GET,/a,\"two\r\nlines\"\r\n";
  EXPECT_THAT(read_log(head + "soon,GET,/a"), HasSubstr("log:5: the time \"soon\""));
  EXPECT_THAT(read_log(head + "1,GET.,/a"), HasSubstr("log:5: the method \"GET.\" is not one word"));
  EXPECT_THAT(read_log(head + "1,G\033T,/a"), HasSubstr(R"(log:5: the method "G\x1bT" is not one word)"));
  EXPECT_THAT(read_log(head + "1,/a,GET"), HasSubstr("log:5: the method \"/a\" is not one word"));
  EXPECT_THAT(read_log(head + "1,GET"), HasSubstr("log:5: the row has no url"));
  EXPECT_THAT(read_log(head + "1,GET,/a,b,c"), HasSubstr("log:5: the row has 5 cells and the header 4"));
  EXPECT_THAT(read_log(head + "1,GET,\"/a\n2,GET,/b\n"), HasSubstr("log:5: a quote is opened and never closed"));
  EXPECT_THAT(read_log(head + std::string(kMaxLineBytes + 1, 'x')), HasSubstr("log:5: the line is longer than 1 MiB"));
  EXPECT_THAT(read_log("time,method,url,URL\n"), HasSubstr("log:1: two columns are named url"));
  EXPECT_THAT(read_log("time,verb,url\n"), HasSubstr("a header with the columns time, method, url"));
  EXPECT_THAT(read_log(""), HasSubstr("log: it is empty"));
  EXPECT_THAT(read_log("\x1F\x8B\x08"), HasSubstr("zcat"));
}

TEST(Logs, CombinedFormatOfNginxAndApache) {
  const std::string log = R"log(
::1 - - [14/Sep/2023:15:48:37 +0200] "GET /a?b=c HTTP/1.1" 200 5 "-" "agent [1] \"x\""
host:443 192.0.2.1 - [user] [14/Sep/2023:13:48:38 +0000] "POST /caf\xC3\xA9/\"q\" b HTTP/2.0" 404 0
192.0.2.1 - "" [14/Sep/2023:13:48:39 +0000] "\x16\x03\x01" 400 0 "-" "-"
)log";
  EXPECT_EQ(read_log(log), "1694699317 GET /a?b=c\n1694699318 POST /café/\"q\" b\n1694699319  \n");
  EXPECT_THAT(read_log(log + "upstream timed out\n"), HasSubstr("log:5: the line is not in the combined log format"));
}

TEST(Lines, EveryLineEndSurvivesTheBorderOfABlock) {
  const std::string path = testing::TempDir() + "sluice-lines-" + std::to_string(getpid());
  for (const char* end : {"\n", "\r\n", "\r"}) {
    for (size_t length = 65'533; length <= 65'537; ++length) {
      write_file(path, std::string(length, 'a') + end + "b" + end + "c");
      LineReader lines(path);
      EXPECT_EQ(lines.next().value().size(), length);
      EXPECT_EQ(lines.next(), "b");
      EXPECT_EQ(lines.next(), "c");
      EXPECT_EQ(lines.next(), std::nullopt);
    }
  }
  std::remove(path.c_str());
}

TEST(Output, CsvCellsStayText) {
  std::string row;
  for (const char* text : {"/plain", "a,\"b\"", "=1+1", " @x", "-2", "a;=b", ""}) {
    append_csv_cell(row, text);
    row += '|';
  }
  EXPECT_EQ(row, R"(/plain|"a,""b"""|'=1+1|' @x|'-2|"a;=b"||)");
}

TEST(Output, TablesLineUpAndEscapeControlBytes) {
  const TextTable table{{{"name"}, {"count", Align::right}}, {{"日本", "1"}, {"\x1B\"é\xFF", "1,000"}, {"x"}}};
  EXPECT_EQ(to_text(table),
            "name        count\n"
            "日本            1\n"
            "\\x1b\"é\\xff  1,000\n"
            "x\n");
}

TEST(Output, PagesKeepTextAsText) {
  const std::string markup = "\"><b id=x>&";
  HtmlReport report(markup);
  report.add_heading(markup);
  report.add_paragraph(markup);
  report.add_table({{{markup}}, {{markup}}});
  report.add_plot({markup, Plot::Axis::number, markup, markup, {{markup}}});
  report.add_plot({.title = "", .marks = {{{1, 1}, markup}}});
  report.add_command(markup);
  EXPECT_THAT(report.page(), Not(HasSubstr("<b id")));
  EXPECT_THAT(report.page(), HasSubstr("<td>&#34;&#62;&#60;b id=x&#62;&#38;</td>"));
}

TEST(Output, ALogarithmicPlotPutsEqualRatiosEquallyFarApart) {
  Plot plot{.title = "", .series = {{"cost", {{0, 10}, {2, 1000}}}}, .marks = {{{1, 100}, "chosen"}}};
  plot.is_logarithmic = true;
  EXPECT_THAT(to_html(plot), HasSubstr(R"(<circle cx="502.0" cy="142.0")"));  // the middle of the frame
  plot.series[0].points[0].y = 0;
  EXPECT_THAT(to_html(plot), HasSubstr(R"(<circle cx="502.0" cy="246.0")"));  // 0 needs a linear scale
}

TEST(Output, PlotsAreThinnedWithoutLosingAPeak) {
  Plot plot{.series = {{"demand"}}};
  for (int at = 0; at < 100'000; ++at) plot.series[0].points.push_back({at * 1.0, at == 54'321 ? 10.0 : 1.0});
  const std::string html = to_html(plot);
  EXPECT_LT(html.size(), 30'000);
  EXPECT_THAT(html, HasSubstr("V12.0"));  // the top of the frame
}

TEST(Printable, EscapesEachByteThatIsNotUtf8AndKeepsTheRest) {
  EXPECT_EQ(printable("\xE0"), R"(\xe0)");
  EXPECT_EQ(printable("é\xFF\"\n\xE2\x82"), R"(é\xff"\n\xe2\x82)");
  EXPECT_EQ(printable("\xC0\x80€\xED\xA0\x80z"), R"(\xc0\x80€\xed\xa0\x80z)");
  EXPECT_EQ(in_quotes(""), R"("")");
  EXPECT_EQ(in_quotes(std::string(79, 'x') + "é"), '"' + std::string(79, 'x') + R"(\xc3"...)");
}

}  // namespace
}  // namespace sluice
