// The currency and percent signs of a numeric column, which parsing removes from its numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "adagrow/table.h"

namespace adagrow {

/// Returns the distinct symbols of the nonzero `numbers` of `column`, sorted. If percentages are
/// mixed with plain numbers, they include the empty string.
[[nodiscard]] std::vector<std::string> FindUnitSymbols(const Column& column,
                                                       std::span<const double> numbers);

/// Throws an InputError if a nonzero number has a symbol that is not in `expected_symbols`, unless
/// that is empty. A number without a symbol is always valid.
void ValidateUnitSymbols(const Table& table, const Column& column, std::span<const double> numbers,
                         std::span<const std::string> expected_symbols);

/// Returns, for each of `symbols`, whether each cell has it: [symbol][row].
[[nodiscard]] std::vector<std::vector<double>> MakeSymbolIndicators(
    const Column& column, std::span<const std::string> symbols);

}  // namespace adagrow
