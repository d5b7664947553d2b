// Detects numeric columns that are identifiers, row indices or categorical codes.
#pragma once

#include <optional>
#include <string_view>

#include "adagrow/table.h"
#include "features/cell_parser.h"

namespace adagrow {

/// If `column`, parsed as `numbers`, is an identifier or a row index of `table`, returns the
/// reason.
[[nodiscard]] std::optional<std::string_view> DetectIdentifier(const Table& table,
                                                               const Column& column,
                                                               const ParsedCells& numbers);

/// Whether `name` denotes an id rather than a measurement, such as user_id or itemID.
[[nodiscard]] bool IsIdColumnName(std::string_view name);

/// If the integers in `numbers` are categorical codes, returns the reason: leading zeros, or more
/// digits than a double can represent.
[[nodiscard]] std::optional<std::string> DetectCategoricalCodes(const Column& column,
                                                                const ParsedCells& numbers);

}  // namespace adagrow
