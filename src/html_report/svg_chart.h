// Line, scatter and bar charts as inline SVG.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "html_report/markup.h"

namespace adagrow {

struct ChartPoint {
  double x = 0;
  double y = 0;
  std::string tooltip;  ///< Shown on hover.
  double radius = 3.2;
};

struct ChartSeries {
  enum class Shape : uint8_t { kLine, kDots, kLineAndDots, kBars, kReferenceLine };
  static constexpr size_t kPaletteSize = 8;

  std::string name;  ///< The legend entry. None if empty.
  Shape shape = Shape::kLine;
  size_t color = kPaletteSize;  ///< A palette index. kPaletteSize and above are grey.
  std::vector<ChartPoint> points;
};

struct Chart {
  std::string x_title;
  std::string y_title;
  bool integer_x = false;
  bool log_x = false;
  double max_y = HUGE_VAL;          ///< Points above this are omitted.
  std::vector<ChartSeries> series;  ///< In drawing order: the last is on top.
};

/// Renders `chart` and its legend. Omits non-finite points, and returns nothing if none remain.
[[nodiscard]] Markup RenderChart(Chart chart);

}  // namespace adagrow
