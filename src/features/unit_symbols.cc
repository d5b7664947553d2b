#include "features/unit_symbols.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// Calls `visit(row, symbol)` for each nonzero number, unless no cell can have a symbol.
void ForEachUnitSymbol(const Column& column, std::span<const double> numbers, auto visit) {
  if (!MayHaveNumberSymbol(column.string_data())) return;
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (std::abs(numbers[row]) > 0) visit(row, GetNumberSymbol(column.GetText(row)));
  }
}

}  // namespace

std::vector<std::string> FindUnitSymbols(const Column& column, std::span<const double> numbers) {
  std::set<std::string> symbols;
  ForEachUnitSymbol(column, numbers,
                    [&](size_t /*row*/, std::string symbol) { symbols.insert(std::move(symbol)); });
  if (!symbols.contains("%")) symbols.erase("");
  return {symbols.begin(), symbols.end()};
}

void ValidateUnitSymbols(const Table& table, const Column& column, std::span<const double> numbers,
                         std::span<const std::string> expected_symbols) {
  if (expected_symbols.empty()) return;
  ForEachUnitSymbol(column, numbers, [&](size_t row, const std::string& symbol) {
    if (symbol.empty() || std::ranges::contains(expected_symbols, symbol)) return;
    ThrowInputError("{}: {} is in units of {}, but the column is in units of {}; convert the value",
                    table.FormatCellLocation(row, column), Quote(column.GetText(row)),
                    Quote(symbol), QuoteList(expected_symbols));
  });
}

std::vector<std::vector<double>> MakeSymbolIndicators(const Column& column,
                                                      std::span<const std::string> symbols) {
  std::vector indicators(symbols.size(), std::vector<double>(column.size()));
  for (size_t row = 0; row < column.size(); ++row) {
    const auto symbol = std::ranges::find(symbols, GetNumberSymbol(column.FormatCell(row)));
    if (symbol != symbols.end()) indicators[static_cast<size_t>(symbol - symbols.begin())][row] = 1;
  }
  return indicators;
}

}  // namespace adagrow
