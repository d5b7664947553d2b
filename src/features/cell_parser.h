// Parses the cells of one column as numbers, dates or distinct values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/table.h"
#include "table/date_parser.h"

namespace adagrow {

struct ParsedCells {
  std::vector<double> values;        ///< One per row; NaN if the cell is missing or invalid.
  std::vector<size_t> invalid_rows;  ///< Rows that hold neither a value nor a missing-value token.
  size_t valid_count = 0;            ///< The number of `values` that are not NaN.
  /// For dates, of which `values` has the local times: the same in UTC. Empty without offsets.
  std::vector<double> utc_values;
};

/// Parses each cell as a number, optionally prefixed or suffixed with `unit`. The offset of a time
/// of day is applied if `in_utc` is set.
[[nodiscard]] ParsedCells ParseNumbers(const Table& table, const Column& column,
                                       std::string_view unit = {}, bool in_utc = false);

/// Parses each cell as days since 1970-01-01. `order` disambiguates dates such as 01/02/2024.
[[nodiscard]] ParsedCells ParseDates(const Column& column, DateOrder order,
                                     int max_year = kDefaultMaxYear);

/// Whether no cell is text that starts with a day or a month, so that the date order is irrelevant.
[[nodiscard]] bool AreAllYearFirst(const Column& column);

/// Returns the latest year that a two-digit year denotes, chosen so that no run of consecutive
/// years in `days` is split between centuries.
[[nodiscard]] int InferMaxYear(std::span<const double> days);

struct ParsedDates {
  ParsedCells cells;
  std::optional<DateOrder> order;       ///< Unset if the order is irrelevant or ambiguous.
  std::optional<size_t> ambiguous_row;  ///< A row whose date depends on the unknown order.
};

/// Like ParseDates, using `order_override` if set, else `expected_order`, else the order that
/// parses more cells. `expected_order` is overridden only if no cell requires it and more cells
/// require the opposite order than would change their value.
[[nodiscard]] ParsedDates ParseDatesInferringOrder(const Column& column,
                                                   std::optional<DateOrder> order_override,
                                                   std::optional<DateOrder> expected_order,
                                                   int max_year = kDefaultMaxYear);

/// Throws an InputError if the order of day and month is ambiguous.
void ValidateDateOrder(const ParsedDates& dates, const Table& table, const Column& column);

struct DistinctCells {
  std::vector<std::string> values;  ///< In order of first appearance.
  std::vector<size_t> counts;
  std::vector<uint32_t> codes;  ///< For each row, an index into `values`.
};

[[nodiscard]] DistinctCells FindDistinctCells(const Column& column);

/// Whether any cell is a list of several items.
[[nodiscard]] bool HasLists(const Column& column);

/// Whether most non-empty cells are `kOpaqueCell`.
[[nodiscard]] bool IsOpaque(const Column& column);

/// Returns the values that are not NaN, in ascending order.
[[nodiscard]] std::vector<double> SortNonMissingValues(std::span<const double> values);

/// Counts the distinct values that are not NaN, up to `max_count`.
[[nodiscard]] size_t CountDistinctValues(std::span<const double> values, size_t max_count);

/// Whether every value that is not NaN is an integer.
[[nodiscard]] bool AreAllIntegers(std::span<const double> values);

/// Appends `text`, which may be empty, to a column's `note`, separated by a semicolon.
void AppendNote(std::string& note, std::string_view text);

}  // namespace adagrow
