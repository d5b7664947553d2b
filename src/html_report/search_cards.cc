// Cards that describe the search and its result: growth, members, learning curves, importance.
#include <algorithm>
#include <ranges>

#include "html_report/cards.h"
#include "html_report/svg_chart.h"

namespace adagrow {
namespace {

constexpr size_t kMaxImportanceBars = 10;
constexpr size_t kMaxUnselectedCurves = 40;

std::vector<const IterationReport*> ListIterations(const ModelReport& report) {
  std::vector<const IterationReport*> iterations;
  iterations.reserve(report.iterations.size() + 1);
  for (const IterationReport& iteration : report.iterations) iterations.push_back(&iteration);
  if (report.open_iteration) iterations.push_back(&*report.open_iteration);
  return iterations;
}

std::string GetScoreTitle(const ModelReport& report) {
  if (report.distilled) return "distillation loss";
  return (report.is_kfold() ? "out-of-fold " : "training ") + report.head.GetScoreName();
}

double GetDisplayScore(const ModelReport& report, double loss) {
  return report.distilled ? loss : report.head.ConvertLossToScore(loss);
}

/// Returns the index of `subnetwork` in `report.members`, or the member count if it is absent.
size_t FindMemberIndex(const ModelReport& report, size_t iteration,
                       const SubnetworkReport& subnetwork) {
  const auto member = std::ranges::find_if(report.members, [&](const MemberReport& m) {
    return m.name == subnetwork.name || m.name == fmt::format("t{}_{}", iteration, subnetwork.name);
  });
  return static_cast<size_t>(member - report.members.begin());
}

/// Returns a y-axis limit that excludes outliers, which would compress the other `values`.
double ComputeAxisLimit(std::vector<double> values, double best) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return HUGE_VAL;
  std::ranges::sort(values);
  const double upper_quartile = values[values.size() * 3 / 4];
  return std::max(upper_quartile, best + (2 * (upper_quartile - best)));
}

Markup RenderBarCell(double value, double max_value, size_t color) {
  return FormatHtml(R"(<td class="bar"><i class="c{}" style="width:{:.1f}%"></i></td>)",
                    std::min(color, ChartSeries::kPaletteSize),
                    max_value > 0 && value > 0 ? 100 * value / max_value : 0.0);
}

Markup RenderGrowthCard(const ModelReport& report) {
  using enum ChartSeries::Shape;
  ChartSeries subnetworks{"Individual subnetwork", kDots};
  ChartSeries ensemble{"Ensemble", kLineAndDots, 0};
  std::vector<double> scores;
  for (double t = 0; const IterationReport* iteration : ListIterations(report)) {
    for (const SubnetworkReport& subnetwork : iteration->subnetworks) {
      const double score =
          scores.emplace_back(GetDisplayScore(report, subnetwork.loss.value_or(NAN)));
      subnetworks.points.push_back({t, score, subnetwork.name + ": " + FormatNumber(score)});
    }
    if (!iteration->candidates.empty()) {
      const double score = GetDisplayScore(report, iteration->winner().loss);
      ensemble.points.push_back(
          {t, score,
           FormatCount(iteration->winner().members.size(), "member") + ": " + FormatNumber(score)});
    }
    ++t;
  }
  if (ensemble.points.empty()) return {};
  const auto [best, worst] = std::ranges::minmax(ensemble.points, {}, &ChartPoint::y);
  return RenderCard("Ensemble growth", "The score after each iteration. Lower is better.",
                    RenderChart({.x_title = "iteration",
                                 .y_title = GetScoreTitle(report),
                                 .integer_x = true,
                                 .max_y = std::max(worst.y, ComputeAxisLimit(scores, best.y)),
                                 .series = {subnetworks, ensemble}}));
}

Markup RenderMembersCard(const ModelReport& report) {
  if (report.members.empty())
    return RenderCard(
        "Members", "",
        FormatHtml("<p>No candidate improved on the constant baseline, so the model predicts a "
                   "constant.</p>"));
  double max_value = 0;
  for (const MemberReport& member : report.members)
    max_value = std::max(max_value, std::abs(member.weight.value_or(0)));
  Markup rows;
  for (size_t i = 0; const MemberReport& member : report.members) {
    rows += FormatHtml(R"(<tr><th>{}</th><td>{}</td><td>{}</td>{}</tr>)", member.name,
                       FormatNumber(GetDisplayScore(report, member.loss)),
                       member.weight ? fmt::format("{:.3f}", *member.weight) : "",
                       RenderBarCell(std::abs(member.weight.value_or(0)), max_value, i++));
  }
  return RenderCard(
      "Members",
      fmt::format("Each member's individual {}, and the mixture weight of its logits.",
                  GetScoreTitle(report)),
      FormatHtml("<table><thead><tr><th>Member</th><td>Score</td><td>Weight</td><td></td></tr>"
                 "</thead>{}</table>",
                 rows));
}

Markup RenderLearningCurvesCard(const ModelReport& report) {
  std::vector<ChartSeries> member_curves;
  std::vector<ChartSeries> curves;
  size_t max_step = 0;
  std::vector<double> scores;
  for (size_t t = 0; const IterationReport* iteration : ListIterations(report)) {
    for (const SubnetworkReport& subnetwork : iteration->subnetworks) {
      const size_t member_index = FindMemberIndex(report, t, subnetwork);
      const bool is_member = member_index < report.members.size();
      if (subnetwork.learning_curve.losses.empty() ||
          (!is_member && curves.size() == kMaxUnselectedCurves))
        continue;
      ChartSeries& series = (is_member ? member_curves : curves).emplace_back();
      if (is_member) series = {.name = report.members[member_index].name, .color = member_index};
      for (size_t step = 0; const float loss : subnetwork.learning_curve.losses) {
        max_step = std::max(max_step, step += subnetwork.learning_curve.stride);
        scores.push_back(GetDisplayScore(report, loss));
        series.points.push_back({static_cast<double>(step), scores.back(), subnetwork.name});
      }
    }
    ++t;
  }
  if (scores.empty()) return {};
  if (!curves.empty()) curves.front().name = "not selected";
  curves.insert(curves.end(), member_curves.begin(), member_curves.end());
  const bool is_cross_validated = report.is_kfold();
  return RenderCard(
      "Learning curves",
      is_cross_validated
          ? "On the first cross-validation fold. Each model keeps the weights with its best score."
          : "The moving average over the training batches.",
      RenderChart({.x_title = is_cross_validated ? "epochs or boosting rounds" : "steps",
                   .y_title = report.distilled ? GetScoreTitle(report) : report.head.GetScoreName(),
                   .integer_x = true,
                   .log_x = is_cross_validated && max_step > 100,
                   .max_y = is_cross_validated ? ComputeAxisLimit(scores, std::ranges::min(scores))
                                               : HUGE_VAL,
                   .series = std::move(curves)}));
}

Markup RenderImportanceCard(const ModelReport& report) {
  const Importance& importance = report.importance;
  if (importance.rows == 0 || importance.columns.empty()) return {};
  Markup rows;
  for (const auto& [name, increase, error] :
       importance.columns | std::views::take(kMaxImportanceBars)) {
    rows += FormatHtml(R"(<tr><th>{}</th><td>{} <small>± {}</small></td>{}</tr>)", name,
                       FormatNumber(increase, 3), FormatNumber(error, 2),
                       RenderBarCell(increase, importance.columns.front().increase, 0));
  }
  const size_t hidden_count =
      importance.columns.size() - std::min(kMaxImportanceBars, importance.columns.size());
  return RenderCard(
      "Feature importance",
      fmt::format(
          "Permutation importance: the increase in {} from {} when a column is shuffled, on {}.{}",
          report.head.GetScoreName(), FormatNumber(importance.score),
          FormatCount(importance.rows, "held-out row"),
          hidden_count > 0 ? fmt::format(" The Columns table lists {} more.", hidden_count) : ""),
      FormatHtml("<table>{}</table>", rows));
}

}  // namespace

Markup RenderSearchCards(const ModelReport& report) {
  return FormatHtml("{}{}{}{}", RenderGrowthCard(report), RenderMembersCard(report),
                    RenderLearningCurvesCard(report), RenderImportanceCard(report));
}

Markup RenderHistoryTable(const ModelReport& report) {
  Markup rows;
  for (size_t t = 0; const IterationReport* iteration : ListIterations(report)) {
    rows += FormatHtml(R"(<tr class="group"><th>Iteration {}</th><th colspan="2">{}</th></tr>)", t,
                       iteration->explanation);
    for (const SubnetworkReport& subnetwork : iteration->subnetworks) {
      const bool is_member = FindMemberIndex(report, t, subnetwork) < report.members.size();
      rows +=
          FormatHtml("<tr><th>{}</th><td>{}</td><th>{}</th></tr>", subnetwork.name,
                     subnetwork.loss ? FormatNumber(GetDisplayScore(report, *subnetwork.loss)) : "",
                     is_member ? "selected" : subnetwork.end_reason);
    }
    ++t;
  }
  return FormatHtml(
      "<table><thead><tr><th>Subnetwork</th><td>{}</td><th></th></tr></thead>{}</table>",
      GetScoreTitle(report), rows);
}

}  // namespace adagrow
