// Parses numbers, Booleans and missing-value tokens in common human-readable formats.
#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "adagrow/choices.h"

namespace adagrow {

/// Placeholder for a value without a text representation, such as a struct.
inline constexpr std::string_view kOpaqueCell = "{...}";

/// Whether `cell` is empty or a common missing-value token such as NA, null or ?, ignoring case.
[[nodiscard]] bool IsMissingToken(std::string_view cell);

/// Parses a plain number outside the range of double: infinity for 1e999, and 0 for 1e-999.
[[nodiscard]] double ParseOutOfRangeNumber(std::string_view cell);

/// Parses a number in `std::from_chars` syntax. Returns NaN for any other text.
[[nodiscard]] inline double ParsePlainNumber(std::string_view cell) {
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error == std::errc::invalid_argument || end != cell.data() + cell.size()) return NAN;
  return error == std::errc{} ? value : ParseOutOfRangeNumber(cell);
}

/// Parses `cell` with `decimal_mark`. Accepts thousands separators, a currency or percent sign (63%
/// is 63), and a trailing minus or parentheses for negative values. `$ -` is 0.
[[nodiscard]] std::optional<double> ParseNumberWithMark(std::string_view cell,
                                                        DecimalMark decimal_mark);

/// Like `ParseNumberWithMark`, but falls back to the other decimal mark if `preferred_mark` fails.
[[nodiscard]] std::optional<double> ParseNumber(std::string_view cell, DecimalMark preferred_mark);

struct NumberWithUnit {
  std::string_view number;
  std::string_view unit;
};

/// Splits a number followed by a short unit (70.5 kg) or preceded by a currency code (CHF 12).
[[nodiscard]] std::optional<NumberWithUnit> SplitNumberAndUnit(std::string_view cell);

/// Returns the currency or percent sign of a number, with any country code as in R$; else "".
[[nodiscard]] std::string GetNumberSymbol(std::string_view cell);

/// A fast test that is true if any number in `text` has a currency or percent sign.
[[nodiscard]] bool MayHaveNumberSymbol(std::string_view text);

/// Returns the lower-case tokens that `IsMissingToken` and `ParseBoolean` recognize.
[[nodiscard]] std::vector<std::string_view> GetMissingAndBooleanTokens();

/// Parses true, t, yes, y and 1, and their negations, ignoring case.
[[nodiscard]] std::optional<bool> ParseBoolean(std::string_view cell);

}  // namespace adagrow
