#include "html_report/svg_chart.h"

#include <algorithm>

namespace adagrow {
namespace {

constexpr double kChartWidth = 520;
constexpr double kChartHeight = 280;
constexpr double kPlotLeft = 66;
constexpr double kPlotRight = kChartWidth - 18;
constexpr double kPlotTop = 10;
constexpr double kPlotBottom = kChartHeight - 42;

/// Maps the value range [low, high], plus a margin, linearly to pixel coordinates.
class ChartAxis {
 public:
  ChartAxis(double low, double high, double pixel_begin, double pixel_end)
      : pixel_begin_(pixel_begin), pixel_end_(pixel_end) {
    // A nearly empty range also gets a margin, so that tick labels need few digits.
    const double margin =
        std::max({(high - low) * 0.04, std::abs(high) * 2e-3, low == high ? 0.5 : 0});
    low_ = low - margin;
    high_ = high + margin;
  }

  [[nodiscard]] double operator()(double value) const {
    return pixel_begin_ + ((pixel_end_ - pixel_begin_) * (value - low_) / (high_ - low_));
  }

  /// Returns tick positions at round values, at least `min_step` apart.
  [[nodiscard]] std::vector<double> ComputeTicks(double min_step) const {
    const double target_step = std::max((high_ - low_) / 7, min_step);
    double step = std::pow(10, std::floor(std::log10(target_step)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < target_step ? factor : 1;
    std::vector<double> ticks;
    for (int i = 0; i < 10; ++i) {
      const double tick = (std::ceil(low_ / step) + i) * step;
      if (tick <= high_) ticks.push_back(tick + 0.0);
    }
    return ticks;
  }

 private:
  double pixel_begin_;
  double pixel_end_;
  double low_;
  double high_;
};

std::string FormatTickLabel(double value) {
  if (std::abs(value) >= 1e6 && std::abs(value) < 1e10) return fmt::format("{:.6g}M", value / 1e6);
  return fmt::format("{:.6g}", value);
}

Markup RenderSeries(const ChartSeries& series, const ChartAxis& x, const ChartAxis& y) {
  using enum ChartSeries::Shape;
  const std::vector<ChartPoint>& points = series.points;
  Markup marks;
  Markup path;
  for (const auto& [point_x, point_y, tooltip, radius] : points) {
    path += FormatHtml("{:.1f},{:.1f} ", x(point_x), y(point_y));
    if (series.shape == kBars && points.size() > 1) {
      const double width = (x(points[1].x) - x(points[0].x)) * 0.88;
      marks += FormatHtml(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}">)"
                          "<title>{}</title></rect>",
                          x(point_x) - (width / 2), y(point_y), width, y(0) - y(point_y), tooltip);
    } else if (series.shape == kDots || series.shape == kLineAndDots || points.size() == 1) {
      marks +=
          FormatHtml(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}</title></circle>)",
                     x(point_x), y(point_y), radius, tooltip);
    }
  }
  Markup line;
  if (series.shape != kDots && series.shape != kBars && !points.empty()) {
    line = FormatHtml(R"(<polyline class="{}" points="{}"><title>{}</title></polyline>)",
                      series.shape == kReferenceLine ? "guide" : "line", path,
                      series.shape == kLine ? points.front().tooltip : series.name);
  }
  return FormatHtml(R"(<g class="c{}">{}{}</g>)", std::min(series.color, ChartSeries::kPaletteSize),
                    line, marks);
}

Markup RenderAxes(const Chart& chart, const ChartAxis& x, const ChartAxis& y) {
  Markup axes;
  for (const double tick : y.ComputeTicks(0)) {
    axes += FormatHtml(R"(<path class="grid" d="M{0} {2:.1f}H{1}"/>)"
                       R"(<text x="{0}" y="{2:.1f}" dx="-6" dy="4" text-anchor="end">{3}</text>)",
                       kPlotLeft, kPlotRight, y(tick), FormatTickLabel(tick));
  }
  for (const double tick : x.ComputeTicks(chart.integer_x || chart.log_x ? 1 : 0)) {
    axes += FormatHtml(R"(<path class="grid" d="M{2:.1f} {0}V{1}"/>)"
                       R"(<text x="{2:.1f}" y="{1}" dy="16" text-anchor="middle">{3}</text>)",
                       kPlotTop, kPlotBottom, x(tick),
                       FormatTickLabel(chart.log_x ? std::pow(10, tick) : tick));
  }
  return axes += FormatHtml(
             R"x(<text x="{}" y="{}" text-anchor="middle">{}</text>)x"
             R"x(<text transform="rotate(-90)" x="{}" y="11" text-anchor="middle">{}</text>)x",
             (kPlotLeft + kPlotRight) / 2, kChartHeight - 6, chart.x_title,
             -(kPlotTop + kPlotBottom) / 2, chart.y_title);
}

}  // namespace

Markup RenderChart(Chart chart) {
  ChartPoint low{HUGE_VAL, HUGE_VAL};
  ChartPoint high{-HUGE_VAL, -HUGE_VAL};
  for (ChartSeries& series : chart.series) {
    for (ChartPoint& point : series.points) point.x = chart.log_x ? std::log10(point.x) : point.x;
    std::erase_if(series.points, [&](const ChartPoint& point) {
      return !std::isfinite(point.x) || !std::isfinite(point.y) || point.y > chart.max_y;
    });
    for (const ChartPoint& point : series.points) {
      const bool is_bar_chart = series.shape == ChartSeries::Shape::kBars;
      low = {std::min(low.x, point.x), std::min(low.y, is_bar_chart ? 0 : point.y)};
      high = {std::max(high.x, point.x), std::max(high.y, point.y)};
    }
  }
  if (low.x > high.x) return {};
  const ChartAxis x(low.x, high.x, kPlotLeft, kPlotRight);
  const ChartAxis y(low.y, high.y, kPlotBottom, kPlotTop);
  Markup drawing = RenderAxes(chart, x, y);
  Markup legend;
  for (const ChartSeries& series : chart.series) {
    drawing += RenderSeries(series, x, y);
    if (series.name.empty() || series.points.empty()) continue;
    legend += FormatHtml(R"(<span><i class="c{}"></i>{}</span>)",
                         std::min(series.color, ChartSeries::kPaletteSize), series.name);
  }
  return FormatHtml(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} by {}">{}</svg>)"
                    R"(<p class="legend">{}</p>)",
                    kChartWidth, kChartHeight, chart.y_title, chart.x_title, drawing, legend);
}

}  // namespace adagrow
