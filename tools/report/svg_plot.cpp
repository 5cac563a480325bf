#include "tools/report/svg_plot.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "io/base/duration_text.h"
#include "io/base/text.h"

namespace sluice {
namespace {

using Point = Plot::Point;

constexpr double kWidth = 960;
constexpr double kHeight = 320;
constexpr double kLeft = 84;
constexpr double kRight = kWidth - 40;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 48;
constexpr double kDaySeconds = 86'400;
constexpr size_t kColourCount = 6;

struct Frame {
  double x_min = INFINITY;
  double x_max = -INFINITY;
  double y_max = 0;

  [[nodiscard]] Point place(Point value) const {
    return {kLeft + (value.x - x_min) / (x_max - x_min) * (kRight - kLeft),
            kBottom - value.y / y_max * (kBottom - kTop)};
  }
};

// Rounds up to 1, 2 or 5 times a power of ten.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

double round_step_seconds(double least) {
  for (const double step : {1, 2, 5, 15, 30, 60, 120, 300, 900, 1'800, 3'600, 7'200, 10'800, 21'600, 43'200, 86'400}) {
    if (step >= least) return step;
  }
  return round_step(least / kDaySeconds) * kDaySeconds;
}

std::string number_text(double value) {
  return value >= 1000 && value < 1e18 ? with_commas(std::llround(value)) : fmt::format("{:g}", value);
}

std::string x_text(Plot::Axis axis, double value, double step) {
  if (axis == Plot::Axis::number) return number_text(value);
  if (axis == Plot::Axis::elapsed_seconds) return format_duration(std::llround(value * 1000));
  const std::tm time = fmt::gmtime(static_cast<std::time_t>(value));
  if (step >= kDaySeconds) return fmt::format("{:%Y-%m-%d}", time);
  return step >= 3'600 ? fmt::format("{:%m-%d %H:%M}", time) : fmt::format("{:%H:%M:%S}", time);
}

Frame frame_around(const Plot& plot) {
  Frame frame;
  for (const Plot::Series& series : plot.series) {
    for (const Point& point : series.points) {
      frame = {std::min(frame.x_min, point.x), std::max(frame.x_max, point.x), std::max(frame.y_max, point.y)};
    }
  }
  if (frame.x_min > frame.x_max) frame.x_min = 0;
  if (frame.x_max <= frame.x_min) frame.x_max = frame.x_min + 1;
  if (frame.y_max == 0) frame.y_max = 1;
  return frame;
}

std::string text_at(Point at, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", at.x, at.y, anchor, html_text(text));
}

// Draws the grid and the labels. It also rounds `frame.y_max` up to the next grid line.
std::string draw_axes(const Plot& plot, Frame& frame) {
  std::string svg;
  const double y_step =
      frame.y_max == std::floor(frame.y_max) ? std::max(1.0, round_step(frame.y_max / 5)) : round_step(frame.y_max / 5);
  const int y_steps = static_cast<int>(std::ceil(frame.y_max / y_step));
  frame.y_max = y_steps * y_step;
  for (int tick = 0; tick <= y_steps; ++tick) {
    const double y = frame.place({frame.x_min, tick * y_step}).y;
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y, kRight);
    svg += text_at({kLeft - 8, y + 4}, "end", number_text(tick * y_step));
  }
  const double least = (frame.x_max - frame.x_min) / 8;
  const double x_step = plot.x_axis == Plot::Axis::number ? round_step(least) : round_step_seconds(least);
  for (auto tick = std::llround(std::ceil(frame.x_min / x_step)); tick * x_step <= frame.x_max; ++tick) {
    const double x = frame.place({tick * x_step, 0}).x;
    svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}v5"/>)", x, kBottom);
    svg += text_at({x, kBottom + 20}, "middle", x_text(plot.x_axis, tick * x_step, x_step));
  }
  return svg + text_at({(kLeft + kRight) / 2, kHeight - 6}, "middle", plot.x_label) + "<g transform=\"rotate(-90)\">" +
         text_at({-(kTop + kBottom) / 2, 14}, "middle", plot.y_label) + "</g>";
}

// Of the points that fall in one column of pixels, only the first, highest, lowest and last are drawn.
std::string draw_line(const Plot::Series& series, const Frame& frame) {
  std::string path;
  for (size_t at = 0; at < series.points.size();) {
    const Point first = frame.place(series.points[at]);
    if (path.empty()) {
      path = fmt::format("M{:.1f} {:.1f}h0", first.x, first.y);
    } else {
      path +=
          fmt::format(series.steps ? fmt::runtime("H{:.1f}V{:.1f}") : fmt::runtime("L{:.1f} {:.1f}"), first.x, first.y);
    }
    double high = first.y;
    double low = first.y;
    double last = first.y;
    while (++at < series.points.size() && frame.place(series.points[at]).x < first.x + 1) {
      last = frame.place(series.points[at]).y;
      high = std::min(high, last);
      low = std::max(low, last);
    }
    if (high != low) path += fmt::format("V{:.1f}V{:.1f}V{:.1f}", high, low, last);
  }
  return path;
}

}  // namespace

std::string to_html(const Plot& plot) {
  Frame frame = frame_around(plot);
  std::string svg = draw_axes(plot, frame);
  std::string legend;
  for (size_t at = 0; at < plot.series.size(); ++at) {
    const Plot::Series& series = plot.series[at];
    legend += fmt::format(R"( <span class="key c{}">{}</span>)", at % kColourCount, html_text(series.name));
    svg += fmt::format(R"(<path class="line c{}" d="{}"/>)", at % kColourCount, draw_line(series, frame));
  }
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">)"
      "{4}</svg></figure>\n",
      html_text(plot.title), legend, kWidth, kHeight, svg);
}

}  // namespace sluice
