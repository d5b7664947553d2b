// Missing-value sentinels: numbers that mean missing, such as -999 in a temperature column.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "adagrow/table.h"

namespace adagrow {

/// Returns a note if the minimum or maximum of `values` is likely a sentinel, else "". Only the
/// dataset's documentation can confirm that, so the value is still treated as a number.
[[nodiscard]] std::string DescribeLikelySentinel(std::span<const double> values);

/// Returns `column` if it contains none of `sentinels`. Otherwise stores a column with those cells
/// cleared in `copy`, and returns that.
[[nodiscard]] const Column& MaskSentinels(const Table& table, const Column& column,
                                          std::span<const double> sentinels,
                                          std::optional<Column>& copy);

}  // namespace adagrow
