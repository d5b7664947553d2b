// Parses the --time column into sort keys for time-ordered splits.
#pragma once

#include <optional>
#include <vector>

#include "adagrow/table.h"

namespace adagrow {

/// Returns one key per row that preserves the order of the column's numbers, dates or periods.
/// Throws an InputError for any other cell.
[[nodiscard]] std::vector<double> ParseTimeColumn(const Table& table, const Column& column,
                                                  std::optional<DateOrder> order);

}  // namespace adagrow
