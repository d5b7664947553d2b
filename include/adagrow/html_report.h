// Renders a model report as an HTML page.
#pragma once

#include <string>

#include "adagrow/report.h"

namespace adagrow {

/// Returns a self-contained page without scripts: the ensemble's growth and members, learning
/// curves, feature importance, calibration, and the confusion matrix or residuals.
[[nodiscard]] std::string ToHtml(const ModelReport& report, const std::string& title);

}  // namespace adagrow
