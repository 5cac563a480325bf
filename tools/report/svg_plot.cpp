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
constexpr double kLowHeight = 200;
constexpr double kLeastBandWidth = 4;
constexpr double kLeft = 84;
constexpr double kRight = kWidth - 40;
constexpr double kTop = 12;
constexpr double kDaySeconds = 86'400;
constexpr size_t kColourCount = 6;

struct Frame {
  double x_min = INFINITY;
  double x_max = -INFINITY;
  double y_min = INFINITY;
  double y_max = 0;
  bool is_logarithmic = false;
  bool counts_in_decades = false;
  double height = kHeight;

  [[nodiscard]] double bottom() const { return height - 48; }

  [[nodiscard]] double share_of_height(double y) const {
    if (is_logarithmic) return std::log(y / y_min) / std::log(y_max / y_min);
    // From 0 to 1 is as high as each power of ten.
    if (counts_in_decades) return (y < 1 ? y : 1 + std::log10(y)) / (1 + std::log10(y_max));
    return y / y_max;
  }

  [[nodiscard]] Point place(Point value) const {
    return {kLeft + (value.x - x_min) / (x_max - x_min) * (kRight - kLeft),
            bottom() - share_of_height(value.y) * (bottom() - kTop)};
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
  Frame frame{.y_max = plot.least_y_max};
  const auto include = [&frame](const Point& point) {
    frame = {std::min(frame.x_min, point.x), std::max(frame.x_max, point.x), std::min(frame.y_min, point.y),
             std::max(frame.y_max, point.y)};
  };
  for (const Plot::Series& series : plot.series) std::for_each(series.points.begin(), series.points.end(), include);
  for (const Plot::Mark& mark : plot.marks) include(mark.at);
  frame.is_logarithmic = plot.is_logarithmic && frame.y_min > 0 && frame.y_min < frame.y_max;
  frame.counts_in_decades = plot.counts_in_decades;
  frame.height = plot.is_low ? kLowHeight : kHeight;
  if (frame.x_min > frame.x_max) frame.x_min = 0;
  if (frame.x_max <= frame.x_min) frame.x_max = frame.x_min + 1;
  if (frame.y_max == 0) frame.y_max = 1;
  return frame;
}

std::string text_at(Point at, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", at.x, at.y, anchor, html_text(text));
}

// The heights of the grid lines. The first and the last enclose every value.
std::vector<double> y_ticks(const Frame& frame) {
  std::vector<double> ticks;
  if (frame.counts_in_decades) {
    for (ticks = {0, 1}; ticks.back() < frame.y_max;) ticks.push_back(10 * ticks.back());
    return ticks;
  }
  if (frame.is_logarithmic) {
    const bool is_wide = frame.y_max > 1000 * frame.y_min;
    ticks.push_back(std::pow(10, std::floor(std::log10(frame.y_min))));
    while (ticks.back() < frame.y_max) {
      const double next = is_wide ? 10 * ticks.back() : round_step(1.5 * ticks.back());
      if (next <= frame.y_min) ticks.clear();
      ticks.push_back(next);
    }
    return ticks;
  }
  const double step =
      frame.y_max == std::floor(frame.y_max) ? std::max(1.0, round_step(frame.y_max / 5)) : round_step(frame.y_max / 5);
  const int steps = static_cast<int>(std::ceil(frame.y_max / step));
  for (int tick = 0; tick <= steps; ++tick) ticks.push_back(tick * step);
  return ticks;
}

// Draws the grid and the labels. It also widens the frame to the outermost grid lines.
std::string draw_axes(const Plot& plot, Frame& frame) {
  std::string svg;
  const std::vector<double> ticks = y_ticks(frame);
  frame.y_min = ticks.front();
  frame.y_max = ticks.back();
  for (const double tick : ticks) {
    const double y = frame.place({frame.x_min, tick}).y;
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y, kRight);
    svg += text_at({kLeft - 8, y + 4}, "end", number_text(tick));
  }
  const double least = (frame.x_max - frame.x_min) / 8;
  const double x_step = plot.x_axis == Plot::Axis::number ? round_step(least) : round_step_seconds(least);
  for (auto tick = std::llround(std::ceil(frame.x_min / x_step)); tick * x_step <= frame.x_max; ++tick) {
    const double x = frame.place({tick * x_step, frame.y_max}).x;
    svg += fmt::format(R"(<path class="grid" d="M{:.1f} {}v5"/>)", x, frame.bottom());
    svg += text_at({x, frame.bottom() + 20}, "middle", x_text(plot.x_axis, tick * x_step, x_step));
  }
  return svg + text_at({(kLeft + kRight) / 2, frame.height - 6}, "middle", plot.x_label) +
         "<g transform=\"rotate(-90)\">" + text_at({-(kTop + frame.bottom()) / 2, 14}, "middle", plot.y_label) + "</g>";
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

// The label goes on the side with more room, and above the point, where a rising line is not.
std::string draw_mark(const Plot::Mark& mark, const Frame& frame) {
  const Point at = frame.place(mark.at);
  const bool is_on_right = at.x > (kLeft + kRight) / 2;
  const Point label_at{at.x + (is_on_right ? -8 : 8), at.y + (at.y < kTop + 24 ? 22 : -12)};
  return fmt::format(R"(<g class="mark"><circle cx="{:.1f}" cy="{:.1f}" r="5"/>{}</g>)", at.x, at.y,
                     text_at(label_at, is_on_right ? "end" : "start", mark.label));
}

std::string draw_band(const Plot::Band& band, const Frame& frame) {
  const double from = frame.place({band.from_x, frame.y_max}).x;
  const double to = frame.place({band.to_x, frame.y_max}).x;
  const double width = std::max(to - from, kLeastBandWidth);
  return fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}"/>)", (from + to - width) / 2, kTop, width,
                     frame.bottom() - kTop);
}

}  // namespace

std::string to_html(const Plot& plot) {
  Frame frame = frame_around(plot);
  std::string svg = draw_axes(plot, frame);
  if (!plot.bands.empty()) {
    svg += R"(<g class="bands">)";
    for (const Plot::Band& band : plot.bands) svg += draw_band(band, frame);
    svg += "</g>";
  }
  std::string legend;
  for (size_t at = 0; at < plot.series.size(); ++at) {
    const Plot::Series& series = plot.series[at];
    const std::string style = fmt::format("c{}{}", at % kColourCount, series.dashed ? " dashed" : "");
    legend += fmt::format(R"( <span class="key {}">{}</span>)", style, html_text(series.name));
    svg += fmt::format(R"(<path class="line {}" d="{}"/>)", style, draw_line(series, frame));
  }
  if (!plot.bands.empty()) legend += fmt::format(R"( <span class="key band">{}</span>)", html_text(plot.band_name));
  for (const Plot::Mark& mark : plot.marks) svg += draw_mark(mark, frame);
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">)"
      "{4}</svg></figure>\n",
      html_text(plot.title), legend, kWidth, frame.height, svg);
}

}  // namespace sluice
