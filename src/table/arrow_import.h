// Imports in-memory columns through Arrow's C interface, with the same conversions as for Parquet.
#pragma once

#include <string>
#include <vector>

#include "adagrow/table.h"

struct ArrowArrayStream;

namespace adagrow {

/// Both functions consume the whole stream and then release it.
[[nodiscard]] std::vector<Column> ImportArrowColumns(ArrowArrayStream* batches);
[[nodiscard]] Column ImportArrowColumn(const std::string& name, ArrowArrayStream* arrays);

}  // namespace adagrow
