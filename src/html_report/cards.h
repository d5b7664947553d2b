// The sections (cards) of the HTML report. A card is empty if the report has no data for it.
#pragma once

#include "adagrow/report.h"
#include "html_report/markup.h"

namespace adagrow {

[[nodiscard]] inline Markup RenderCard(std::string_view title, std::string_view caption,
                                       const Markup& body) {
  if (body.html.empty()) return {};
  return FormatHtml("<section><h2>{}</h2><p class=\"caption\">{}</p>{}</section>\n", title, caption,
                    body);
}

/// Formats `value` to `digits` significant digits. Large values below 1e15 get no exponent.
[[nodiscard]] std::string FormatNumber(double value, int digits = 4);

/// Renders the cards for ensemble growth, members, learning curves and feature importance.
[[nodiscard]] Markup RenderSearchCards(const ModelReport& report);
/// Renders a table of all trained subnetworks, grouped by iteration.
[[nodiscard]] Markup RenderHistoryTable(const ModelReport& report);

/// Renders each head's calibration curve, and its confusion matrix or residual histogram.
[[nodiscard]] Markup RenderDiagnosticCards(const ModelReport& report);

}  // namespace adagrow
