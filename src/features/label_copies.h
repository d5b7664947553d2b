// Rejects a table whose features contain the label itself.
#pragma once

#include "adagrow/table.h"
#include "options/data_options.h"

namespace adagrow {

/// Throws an InputError if a feature column of `table` equals a label column in every row, and is
/// either named in `label_source_names` or too informative to be equal by chance. The latter does
/// not apply to the only feature, which leaves nothing else to learn from.
void ValidateNoLabelCopies(const Table& table, const DataOptions& options,
                           std::span<const std::string> label_source_names);

}  // namespace adagrow
