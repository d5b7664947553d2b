// The HTML report's page: style sheet, summary and collapsible tables.
#include "adagrow/html_report.h"

#include <cmath>
#include <unordered_map>

#include "html_report/cards.h"

namespace adagrow {
namespace {

constexpr std::string_view kPageStyle = R"(
:root{color-scheme:light dark;--ink:#1c2430;--soft:#5d6878;--rule:#e3e7ec;--card:#fff;--page:#f4f6f8}
@media(prefers-color-scheme:dark){
  :root{--ink:#e4e8ee;--soft:#9aa5b4;--rule:#323a46;--card:#1d232c;--page:#14181e}}
*{box-sizing:border-box}
body{max-width:1180px;margin:0 auto;padding:24px;background:var(--page);color:var(--ink);
  font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}
h1{margin:0;font-size:26px}h2,summary{margin:0;font-size:16px;font-weight:600}
summary{cursor:pointer}
.caption,small,thead,dt,.legend{color:var(--soft)}
.caption{margin:2px 0 10px}
dl{display:flex;flex-wrap:wrap;gap:10px 36px;margin:14px 0 18px}dd{margin:0;font-size:22px}
main{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(440px,100%),1fr));gap:16px}
section,details{padding:16px 18px;border:1px solid var(--rule);border-radius:8px;
  background:var(--card);overflow-x:auto}
details{margin-top:16px}
table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:3px 10px 3px 0;font-weight:400;text-align:left;vertical-align:middle}
td{text-align:right;white-space:nowrap}th{min-width:7em;unicode-bidi:isolate}
thead,.group{border-bottom:1px solid var(--rule)}.group th{padding-top:14px;color:var(--soft)}
.bar{width:34%;padding-right:0}.bar i{display:block;height:12px;background:currentColor}
svg{display:block;width:100%}svg text{fill:var(--soft);font-size:11.5px}
svg g{fill:currentColor}.grid{stroke:var(--rule)}
polyline{fill:none;stroke:currentColor;stroke-width:1.8;stroke-linejoin:round}
.guide{stroke-dasharray:4 4;stroke-width:1.2}
.legend{display:flex;flex-wrap:wrap;gap:0 14px;margin:4px 0 0;font-size:12px}
.legend i{display:inline-block;width:10px;height:10px;margin-right:5px;background:currentColor}
.c0{color:#2b7bd6}.c1{color:#e5802b}.c2{color:#24a07b}.c3{color:#d1506d}.c4{color:#8d6bd0}
.c5{color:#b79b16}.c6{color:#23a9c2}.c7{color:#a86d4b}.c8{color:#8f9aa8;opacity:.5}
.matrix{width:auto;margin:auto}.matrix th{min-width:0;max-width:12em}
.matrix td,.matrix thead th{min-width:4.4em;padding:14px 4px;text-align:center}
.dense{font-size:8px;line-height:1}.dense th{padding:0 4px 0 0;white-space:nowrap}
.dense td,.dense thead th{min-width:18px;height:15px;padding:0}
.turned thead th{vertical-align:bottom}.turned span{max-height:12em;writing-mode:vertical-rl}
.hit{background:rgb(43 123 214/calc(var(--share)*.6))}
.miss{background:rgb(229 128 43/min(.8,var(--share)*2))}
)";

Markup RenderSummaryTiles(const ModelReport& report) {
  Markup tiles;
  const auto add = [&](std::string_view name, std::string_view value) {
    tiles += FormatHtml("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  };
  add("rows", std::to_string(report.rows));
  add("input columns",
      std::to_string(std::ranges::count_if(report.columns, [](const ColumnReport& column) {
        return column.kind != ColumnKind::kIgnored;
      })));
  add("members", std::to_string(report.members.size()));
  for (const char* name : {"average_loss", "rmse", "mae", "r2", "accuracy", "auc", "f1"}) {
    if (name == std::string_view("average_loss") && report.metrics.contains("rmse")) continue;
    if (const auto found = report.metrics.find(name); found != report.metrics.end())
      add(report.measured_on + " " + name, FormatNumber(found->second));
  }
  return FormatHtml("<dl>{}</dl>", tiles);
}

std::string FormatModelSummary(const ModelReport& report) {
  std::string text;
  for (const LabelReport& label : report.labels) {
    text += fmt::format("Predicts {} ({}", QuoteList(label.columns), GetEnumName(label.task));
    if (label.classes.size() > 2) text += ", " + FormatCount(label.classes.size(), "class");
    if (label.decision_threshold) text += ", threshold " + FormatNumber(*label.decision_threshold);
    text += "). ";
  }
  return fmt::format("{}{}Stop reason: {}", text, report.distilled ? "Distilled. " : "",
                     report.stop_reason);
}

/// Renders the validation settings, and a row for each score that is not a mere confirmation.
Markup RenderValidationTable(const ModelReport& report) {
  if (report.validation.empty()) return {};
  std::vector<std::string> names = {"average_loss", "rmse", "mae", "r2", "accuracy", "auc", "f1"};
  std::erase_if(names, [&](const std::string& name) { return !report.metrics.contains(name); });
  Markup header;
  for (const std::string& name : names) header += FormatHtml("<td>{}</td>", name);
  Markup rows;
  for (const ValidationResult& result : report.validation) {
    if (result.is_surrogate && !result.differs) continue;
    Markup cells;
    for (const std::string& name : names) {
      std::string text = result.metrics.contains(name) ? FormatNumber(result.metrics.at(name)) : "";
      if (const auto found = result.intervals.find(name); found != result.intervals.end())
        text += fmt::format(" ({} to {})", FormatNumber(found->second.lower),
                            FormatNumber(found->second.upper));
      cells += FormatHtml("<td>{}</td>", text);
    }
    rows += FormatHtml("<tr><th>{}{}</th>{}</tr>\n", DescribeValidatedRows(result),
                       result.is_surrogate ? ", estimated with a small boosted model" : "", cells);
  }
  return FormatHtml(R"(<p class="caption">Validation: {}. Ranges are 95% confidence intervals.</p>)"
                    "<table><thead><tr><th>Holds for</th>{}</tr></thead>{}</table>",
                    DescribeValidationSettings(report), header, rows);
}

Markup RenderColumnsTable(const ModelReport& report) {
  std::unordered_map<std::string_view, std::string> importance;
  for (const ColumnImportance& column : report.importance.columns)
    importance[column.name] = FormatNumber(column.increase);
  Markup rows;
  for (const auto& [name, kind, note] : report.columns) {
    rows += FormatHtml("<tr><th>{}</th><th>{}</th><td>{}</td><th>{}</th></tr>\n", name,
                       GetEnumName(kind), importance[name], note);
  }
  return FormatHtml(
      "<table><thead><tr><th>Column</th><th>Type</th><td>Importance</td><th>Note</th></tr>"
      "</thead>{}</table>",
      rows);
}

Markup RenderMetricsTable(const Metrics& metrics) {
  Markup rows;
  for (const auto& [name, value] : metrics)
    rows += FormatHtml("<tr><th>{}</th><td>{}</td></tr>", name, FormatNumber(value, 6));
  return FormatHtml(R"(<table style="width:auto">{}</table>)", rows);
}

}  // namespace

std::string FormatNumber(double value, int digits) {
  const bool is_large = std::abs(value) >= std::pow(10, digits) - 1 && std::abs(value) < 1e15;
  return is_large ? fmt::format("{:.0f}", value) : fmt::format("{:.{}g}", value, digits);
}

std::string ToHtml(const ModelReport& report, const std::string& title) {
  Markup details;
  const auto add_details = [&](std::string_view summary, const Markup& body) {
    details += FormatHtml("<details><summary>{}</summary>{}</details>\n", summary, body);
  };
  add_details("Columns", RenderColumnsTable(report));
  if (!report.metrics.empty())
    add_details(fmt::format("Metrics on {} rows", report.measured_on),
                RenderMetricsTable(report.metrics));
  add_details("Search history", RenderHistoryTable(report));
  return FormatHtml(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><header><h1>{0}</h1><p class="caption">{2}</p>{3}</header>
<main>{4}{5}</main>
{6}</body></html>
)",
                    title, Markup{std::string(kPageStyle)}, FormatModelSummary(report),
                    FormatHtml("{}{}", RenderSummaryTiles(report), RenderValidationTable(report)),
                    RenderSearchCards(report), RenderDiagnosticCards(report), details)
      .html;
}

}  // namespace adagrow
