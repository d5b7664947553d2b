// Cards that compare predictions with held-out labels: calibration, confusion matrix, residuals.
#include <algorithm>
#include <numeric>

#include "heads/single_head.h"
#include "html_report/cards.h"
#include "html_report/svg_chart.h"

namespace adagrow {
namespace {

class HeadCardRenderer {
 public:
  HeadCardRenderer(const ModelReport& report, size_t head_index)
      : spec_(report.head.parts()[head_index].spec),
        diagnostics_(report.diagnostics[head_index]),
        title_suffix_(report.head.is_multi() ? ": " + spec_.name : ""),
        caption_prefix_(fmt::format("On {} rows.", report.measured_on)),
        class_names_(spec_.task == Task::kMultilabel ? std::vector<std::string>{"absent", "present"}
                                                     : GetClassNames(spec_)) {}

  [[nodiscard]] Markup RenderCalibration() const {
    using enum ChartSeries::Shape;
    if (diagnostics_.calibration.empty()) return {};
    ChartSeries bins{"", kLineAndDots, 0};
    for (const auto& [fraction, predicted, observed] : diagnostics_.calibration) {
      bins.points.push_back(
          {predicted, observed,
           fmt::format("predicted {}, observed {}; {:.1f}% of all", FormatNumber(predicted),
                       FormatNumber(observed), 100 * fraction),
           1.5 + (6 * std::sqrt(fraction))});
    }
    const bool is_regression = !HasClasses(spec_.task) && !HasQuantileLevels();
    const double low = is_regression ? diagnostics_.calibration.front().predicted : 0;
    const double high = is_regression ? diagnostics_.calibration.back().predicted : 1;
    const auto [x_title, y_title] = GetCalibrationAxisTitles();
    return RenderCard("Calibration" + title_suffix_,
                      caption_prefix_ + " Larger dots are bins with more rows.",
                      RenderChart({.x_title = x_title,
                                   .y_title = y_title,
                                   .series = {{.name = "perfect calibration",
                                               .shape = kReferenceLine,
                                               .points = {{low, low}, {high, high}}},
                                              bins}}));
  }

  [[nodiscard]] Markup RenderResiduals() const {
    ChartSeries bars{"", ChartSeries::Shape::kBars, 0};
    const auto bin_count = static_cast<double>(diagnostics_.residuals.size());
    for (double bin = 0.5; const double fraction : diagnostics_.residuals) {
      const double bin_center = diagnostics_.residual_range * ((2 * bin++ / bin_count) - 1);
      bars.points.push_back(
          {bin_center, 100 * fraction,
           fmt::format("{:.1f}% near {}", 100 * fraction, FormatNumber(bin_center, 3))});
    }
    return RenderCard("Residuals" + title_suffix_,
                      caption_prefix_ + " The first and last bins include values out of range.",
                      RenderChart({.x_title = "residual (label minus prediction)",
                                   .y_title = "% of rows",
                                   .series = {bars}}));
  }

  [[nodiscard]] Markup RenderConfusionMatrix() const {
    if (diagnostics_.confusion.empty()) return {};
    Markup header_cells;
    Markup rows;
    size_t max_name_length = 0;
    for (size_t actual = 0; const std::vector<double>& weights : diagnostics_.confusion) {
      const std::string name = actual < diagnostics_.classes.size()
                                   ? GetClassName(diagnostics_.classes[actual])
                                   : "(others)";
      const double total = std::reduce(weights.begin(), weights.end());
      Markup cells;
      for (size_t predicted = 0; const double weight : weights) {
        cells +=
            FormatHtml(R"(<td class="{}" style="--share:{:.2f}">{}</td>)",
                       predicted++ == actual ? "hit" : "miss", total > 0 ? weight / total : 0.0,
                       weight > 0 ? FormatNumber(weight) : "");
      }
      max_name_length = std::max(max_name_length, name.size());
      header_cells += FormatHtml("<th><span>{}</span></th>", name);
      rows += FormatHtml("<tr><th>{}</th>{}</tr>", name, cells);
      ++actual;
    }
    Markup top_errors;
    for (const auto& [actual, predicted, weight] : diagnostics_.misclassifications) {
      top_errors += FormatHtml("<tr><th>{} predicted as {}</th><td>{}</td></tr>",
                               GetClassName(actual), GetClassName(predicted), FormatNumber(weight));
    }
    const size_t class_count = diagnostics_.confusion.size();
    return RenderCard(
        "Confusion matrix" + title_suffix_,
        caption_prefix_ + " True classes by row, predicted classes by column.",
        FormatHtml(R"(<table class="matrix{}{}"><thead><tr><td></td>{}</tr></thead>{}</table>)"
                   "<table>{}</table>",
                   class_count > 10 ? " dense" : "",
                   max_name_length * class_count > 60 ? " turned" : "", header_cells, rows,
                   top_errors));
  }

 private:
  [[nodiscard]] bool HasQuantileLevels() const {
    return spec_.task == Task::kQuantile && !IsMedian(spec_);
  }
  [[nodiscard]] std::string GetClassName(size_t index) const {
    return index < class_names_.size() ? class_names_[index] : "?";
  }

  [[nodiscard]] std::pair<std::string, std::string> GetCalibrationAxisTitles() const {
    if (HasQuantileLevels()) return {"quantile level", "observed coverage"};
    if (!HasClasses(spec_.task)) return {"mean prediction", "mean label"};
    if (spec_.task == Task::kMulticlass) return {"confidence (top-class probability)", "accuracy"};
    if (spec_.task == Task::kMultilabel) return {"predicted probability", "observed frequency"};
    return {"predicted probability of " + Quote(GetClassName(1)), "observed frequency"};
  }

  const HeadSpec& spec_;
  const HeadDiagnostics& diagnostics_;
  std::string title_suffix_;
  std::string caption_prefix_;
  std::vector<std::string> class_names_;
};

}  // namespace

Markup RenderDiagnosticCards(const ModelReport& report) {
  if (report.diagnostics.size() != report.head.parts().size()) {
    return RenderCard(
        "Calibration", "",
        FormatHtml("<p>This model has no held-out metrics. Train with "
                   "<code>--holdout</code> or <code>--valid</code> to compute them.</p>"));
  }
  Markup cards;
  for (size_t head_index = 0; head_index < report.diagnostics.size(); ++head_index) {
    const HeadCardRenderer renderer(report, head_index);
    cards += FormatHtml("{}{}{}", renderer.RenderCalibration(), renderer.RenderConfusionMatrix(),
                        renderer.RenderResiduals());
  }
  return cards;
}

}  // namespace adagrow
