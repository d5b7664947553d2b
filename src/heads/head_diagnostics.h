// Calibration, confusion matrices and residual histograms for reports.
#pragma once

#include "adagrow/diagnostics.h"
#include "adagrow/head.h"

namespace adagrow {

/// Returns the diagnostics of each part of `head`. `logits` and `targets` are held-out rows.
[[nodiscard]] std::vector<HeadDiagnostics> ComputeHeadDiagnostics(const Head& head,
                                                                  ConstMatrixView logits,
                                                                  Targets targets);

}  // namespace adagrow
