#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// Lines over one pair of axes. The y axis starts at 0, and every value is finite.
struct Plot {
  enum class Axis : uint8_t { number, elapsed_seconds, unix_seconds };
  struct Point {
    double x;
    double y;
  };
  struct Series {
    std::string name;
    // Sorted by x. There may be any number of points, because drawing thins them out without losing peaks.
    std::vector<Point> points = {};
    bool steps = false;  // draw steps: each value holds until the next point
  };

  std::string title;
  Axis x_axis = Axis::number;
  std::string x_label = {};
  std::string y_label = {};
  std::vector<Series> series = {};
};

// A <figure> with a caption, a legend and an SVG, which HtmlReport's style sheet colours.
std::string to_html(const Plot& plot);

}  // namespace sluice
