// Confidence intervals of metrics, by the delete-a-block jackknife.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "adagrow/diagnostics.h"
#include "adagrow/head.h"

namespace adagrow {

/// Returns the number of blocks to split `row_count` rows into. Each costs a pass over all rows.
[[nodiscard]] inline uint32_t ChooseJackknifeBlockCount(size_t row_count) {
  if (row_count > 100'000) return 5;
  return row_count > 10'000 ? 10 : 20;
}

/// Returns a 95% interval for each metric that measures the quality of `logits` and is defined
/// without any one block. `blocks` has each row's block index. Rows that depend on each other, such
/// as those of a group, must share a block.
[[nodiscard]] std::map<std::string, ConfidenceInterval> ComputeConfidenceIntervals(
    const Head& head, ConstMatrixView logits, Targets targets, std::span<const uint32_t> blocks);

}  // namespace adagrow
