// Tells a label of few distinct integers that is a number from one that holds class codes.
#pragma once

#include <span>

#include "adagrow/table.h"

namespace adagrow {

/// Whether the integer `labels` of the column `name` are counts or measurements. The evidence is
/// the shape of their histogram, and whether the other columns of `table` follow their order.
[[nodiscard]] bool AreOrderedNumbers(const Table& table, const std::string& name,
                                     std::span<const double> labels);

}  // namespace adagrow
