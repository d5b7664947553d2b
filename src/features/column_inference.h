// Column type inference: numeric, categorical, date, text or ignored.
#pragma once

#include <optional>

#include "adagrow/table.h"
#include "features/column_spec.h"

namespace adagrow {

/// Infers the type of `column`, unless `kind_override` is set, and fits its transforms. The rules
/// are in docs/reference/data.md. `labels` decide only whether the spellings of a word, such as
/// Polish and polish, are distinct values.
[[nodiscard]] ColumnSpec InferColumn(const Table& table, const Column& column,
                                     std::optional<ColumnKind> kind_override,
                                     std::optional<DateOrder> date_order,
                                     std::span<const Column* const> labels = {});

/// Like InferColumn, for streaming: categorical columns get no vocabulary. Unless `sample` is the
/// complete dataset (`is_complete`), an id column is kept even if few of its values repeat.
[[nodiscard]] ColumnSpec InferStreamedColumn(const Table& sample, const Column& column,
                                             std::optional<ColumnKind> kind_override,
                                             std::optional<DateOrder> date_order, bool is_complete);

}  // namespace adagrow
