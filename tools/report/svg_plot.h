#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// Lines over one pair of axes. Every value is finite.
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
    bool steps = false;   // draw steps: each value holds until the next point
    bool dashed = false;  // so that a series which it runs along shows through
  };
  struct Mark {
    Point at;
    std::string label;
  };
  // A stretch of the x axis to shade. However short it is, it is drawn wide enough to be seen.
  struct Band {
    double from_x;
    double to_x;
  };

  std::string title;
  Axis x_axis = Axis::number;
  std::string x_label = {};
  std::string y_label = {};
  std::vector<Series> series = {};
  std::vector<Mark> marks = {};
  bool is_logarithmic = false;  // the y axis, whose values must then be above 0; otherwise it starts at 0
  double least_y_max = 0;       // gives several plots one scale
  // For counts: the y axis starts at 0 and then goes by powers of ten, so that a tall peak does not flatten the rest.
  bool counts_in_decades = false;
  std::vector<Band> bands = {};
  std::string band_name = {};
  bool is_low = false;  // for a page that has many plots
};

// A <figure> with a caption, a legend and an SVG, which HtmlReport's style sheet colours.
std::string to_html(const Plot& plot);

}  // namespace sluice
