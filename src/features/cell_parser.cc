#include "features/cell_parser.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <set>
#include <unordered_set>

#include "features/time_of_day.h"
#include "support/memory.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"
#include "table/timestamps.h"

namespace adagrow {
namespace {

void AppendParsedCell(std::optional<double> value, std::string_view cell, ParsedCells& cells) {
  if (!value && !IsMissingToken(cell)) cells.invalid_rows.push_back(cells.values.size());
  cells.values.push_back(value.value_or(NAN));
  cells.valid_count += value ? 1 : 0;
}

bool IsNonMissing(double value) { return !std::isnan(value); }

/// Parses each value of a dictionary-encoded column once.
ParsedCells ParseDictionary(const Column& column, auto parse_values) {
  const ParsedCells parsed = parse_values(column.GetDictionary());
  const std::span<const uint32_t> codes = column.codes();
  const auto expand = [&](const std::vector<double>& by_code) {
    std::vector<double> by_row(by_code.empty() ? 0 : codes.size());
    for (size_t row = 0; row < by_row.size(); ++row) by_row[row] = by_code[codes[row]];
    return by_row;
  };
  ParsedCells cells{.values = expand(parsed.values), .utc_values = expand(parsed.utc_values)};
  cells.valid_count = static_cast<size_t>(std::ranges::count_if(cells.values, IsNonMissing));
  for (size_t row = 0; row < codes.size() && !parsed.invalid_rows.empty(); ++row) {
    if (std::ranges::binary_search(parsed.invalid_rows, codes[row]))
      cells.invalid_rows.push_back(row);
  }
  return cells;
}

DateTime ToDateTime(const Timestamp& timestamp) {
  const auto [day, second] = DivideRoundingDown<kSecondsInDay>(timestamp.second);
  return {day, static_cast<int32_t>(second), timestamp.nanosecond * 1e-9,
          timestamp.has_offset() ? std::optional(timestamp.utc_offset) : std::nullopt};
}

/// Returns `convert(timestamp)` for each row. If that is NaN, the row is invalid.
ParsedCells ConvertTimestampCells(const Column& column, auto convert) {
  ParsedCells cells{.values = std::vector<double>(column.size())};
  for (size_t row = 0; const Timestamp& timestamp : column.timestamps()) {
    cells.values[row] = IsInCalendarRange(timestamp) ? convert(timestamp) : NAN;
    if (IsNonMissing(cells.values[row])) {
      ++cells.valid_count;
    } else if (!timestamp.is_missing()) {
      cells.invalid_rows.push_back(row);
    }
    ++row;
  }
  return cells;
}

ParsedCells ConvertTimestampsToDays(const Column& column) {
  const auto convert_to_days = [&](bool in_utc) {
    return ConvertTimestampCells(
        column, [&](const Timestamp& timestamp) { return ToDateTime(timestamp).ToDays(in_utc); });
  };
  ParsedCells cells = convert_to_days(/*in_utc=*/false);
  if (std::ranges::any_of(column.timestamps(), &Timestamp::has_offset))
    cells.utc_values = convert_to_days(/*in_utc=*/true).values;
  return cells;
}

/// Returns the distinct values of `get_key(row)`, each named by its first cell.
template <class Key>
DistinctCells FindDistinctKeys(const Column& column, auto get_key) {
  DistinctCells distinct;
  distinct.codes.reserve(column.size());
  AdviseHugePages(distinct.codes.data(), column.size() * sizeof(uint32_t));
  absl::flat_hash_map<Key, uint32_t> codes;
  for (size_t row = 0, row_count = column.size(); row < row_count; ++row) {
    const auto [entry, inserted] = codes.try_emplace(get_key(row), codes.size());
    if (inserted) {
      distinct.values.push_back(column.FormatCell(row));
      distinct.counts.push_back(0);
    }
    ++distinct.counts[entry->second];
    distinct.codes.push_back(entry->second);
  }
  return distinct;
}

ParsedCells ParseNumberTexts(const Table& table, const Column& column, std::string_view unit,
                             bool in_utc) {
  ParsedCells cells;
  cells.values.reserve(column.size());
  AdviseHugePages(cells.values.data(), column.size() * sizeof(double));
  for (const Table::Source& source : table.sources()) {
    const bool may_be_plain = unit.empty() && source.decimal_mark == DecimalMark::kPoint;
    for (size_t i = 0; i < source.row_count; ++i) {
      const std::string_view cell = column.GetText(cells.values.size());
      if (const double plain_number = may_be_plain ? ParsePlainNumber(cell) : NAN;
          IsNonMissing(plain_number)) {
        cells.values.push_back(plain_number);
        ++cells.valid_count;
        continue;
      }
      if (const auto seconds =
              unit == kTimeOfDayUnit ? ParseTimeOfDay(cell, in_utc) : std::nullopt) {
        AppendParsedCell(seconds, cell, cells);
        continue;
      }
      const auto number_and_unit = unit.empty() ? std::nullopt : SplitNumberAndUnit(cell);
      const bool has_unit = number_and_unit && number_and_unit->unit == unit;
      AppendParsedCell(ParseNumber(has_unit ? number_and_unit->number : cell, source.decimal_mark),
                       cell, cells);
    }
  }
  return cells;
}

}  // namespace

bool AreAllYearFirst(const Column& column) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (size_t row = 0; column.is_text() && row < column.size(); ++row) {
    if (!std::ranges::all_of(column.GetText(row).substr(0, 4), is_digit)) return false;
  }
  return true;
}

ParsedCells ParseNumbers(const Table& table, const Column& column, std::string_view unit,
                         bool in_utc) {
  ParsedCells cells;
  if (column.type() == ColumnType::kNumber) {
    cells.values.assign(column.numbers().begin(), column.numbers().end());
    cells.valid_count = static_cast<size_t>(std::ranges::count_if(cells.values, IsNonMissing));
    return cells;
  }
  if (column.is_temporal()) {
    const bool is_time_of_day = column.type() == ColumnType::kTime && unit == kTimeOfDayUnit;
    return ConvertTimestampCells(column, [&](const Timestamp& timestamp) -> double {
      return is_time_of_day ? GetSecondsSinceMidnight(ToDateTime(timestamp), in_utc) : NAN;
    });
  }
  if (column.type() == ColumnType::kList) return ParseNumbers(table, column.ToText(), unit, in_utc);
  if (column.is_dictionary_encoded()) {  // Its source is typed, so has no decimal comma.
    return ParseDictionary(column, [&](const Column& values) {
      return ParseNumbers(Table({values}), values, unit, in_utc);
    });
  }
  return ParseNumberTexts(table, column, unit, in_utc);
}

ParsedCells ParseDates(const Column& column, DateOrder order, int max_year) {
  if (column.type() == ColumnType::kDate || column.type() == ColumnType::kTimestamp)
    return ConvertTimestampsToDays(column);
  if (column.is_dictionary_encoded()) {
    return ParseDictionary(
        column, [&](const Column& values) { return ParseDates(values, order, max_year); });
  }
  ParsedCells cells;
  cells.values.reserve(column.size());
  AdviseHugePages(cells.values.data(), column.size() * sizeof(double));
  std::string formatted_cell;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string_view cell =
        column.is_text() ? column.GetText(row) : formatted_cell = column.FormatCell(row);
    const std::optional<DateTime> time = ParseDateTime(cell, order, max_year);
    const bool is_first_offset = time && time->utc_offset && cells.utc_values.empty();
    if (is_first_offset) cells.utc_values = cells.values;
    if (is_first_offset || !cells.utc_values.empty())
      cells.utc_values.push_back(time ? time->ToDays(/*in_utc=*/true) : NAN);
    AppendParsedCell(time ? std::optional(time->ToDays(/*in_utc=*/false)) : std::nullopt, cell,
                     cells);
  }
  return cells;
}

int InferMaxYear(std::span<const double> days) {
  namespace chrono = std::chrono;
  // The offset of each year within the default century window.
  std::set<int> year_offsets;
  for (const double day : days) {
    if (!IsNonMissing(day)) continue;
    const chrono::year_month_day date(chrono::sys_days(chrono::days(static_cast<int>(day))));
    year_offsets.insert((int{date.year()} + 9999 - kDefaultMaxYear) % 100);
  }
  if (year_offsets.empty()) return kDefaultMaxYear;
  // End the century window in the middle of a gap between years: the gap at the default boundary
  // if it spans at least 10 years, otherwise the widest gap.
  int gap = *year_offsets.begin() + 100 - *year_offsets.rbegin();
  int last_offset = *year_offsets.rbegin() + (gap / 2);
  if (gap >= 10) return kDefaultMaxYear + std::min(last_offset - 99, 0);
  for (int previous = *year_offsets.begin(); const int offset : year_offsets) {
    if (offset - previous > gap) {
      gap = offset - previous;
      last_offset = previous + (gap / 2);
    }
    previous = offset;
  }
  return 1990 + ((kDefaultMaxYear + 1 + last_offset - 1990) % 100);  // From 1990 to 2089.
}

ParsedDates ParseDatesInferringOrder(const Column& column, std::optional<DateOrder> order_override,
                                     std::optional<DateOrder> expected_order, int max_year) {
  using enum DateOrder;
  if (order_override)
    return {.cells = ParseDates(column, *order_override, max_year), .order = order_override};
  const DateOrder order = expected_order.value_or(kDayFirst);
  const DateOrder other_order = order == kDayFirst ? kMonthFirst : kDayFirst;
  ParsedDates dates{.cells = ParseDates(column, order, max_year), .order = expected_order};
  if (AreAllYearFirst(column)) return dates;
  ParsedCells other_cells = ParseDates(column, other_order, max_year);
  size_t order_only_count = 0;
  size_t other_only_count = 0;
  std::vector<size_t> ambiguous_rows;
  for (size_t row = 0; row < column.size(); ++row) {
    const bool is_valid = IsNonMissing(dates.cells.values[row]);
    if (is_valid != IsNonMissing(other_cells.values[row])) {
      ++(is_valid ? order_only_count : other_only_count);
    } else if (is_valid && dates.cells.values[row] != other_cells.values[row]) {
      ambiguous_rows.push_back(row);
    }
  }
  if (expected_order ? order_only_count == 0 && other_only_count > ambiguous_rows.size()
                     : other_only_count > order_only_count) {
    return {.cells = std::move(other_cells), .order = other_order};
  }
  if (order_only_count > 0) dates.order = order;
  if (!dates.order && !ambiguous_rows.empty()) dates.ambiguous_row = ambiguous_rows.front();
  return dates;
}

void ValidateDateOrder(const ParsedDates& dates, const Table& table, const Column& column) {
  if (!dates.ambiguous_row) return;
  ThrowInputError(
      "{}: the date {} is ambiguous (day or month first); set --date-order day-first or "
      "--date-order month-first",
      table.FormatCellLocation(*dates.ambiguous_row, column),
      Quote(column.FormatCell(*dates.ambiguous_row)));
}

DistinctCells FindDistinctCells(const Column& column) {
  if (column.type() == ColumnType::kNumber) {
    return FindDistinctKeys<uint64_t>(column, [&](size_t row) {
      const double number = column.numbers()[row];
      return IsNonMissing(number) ? std::bit_cast<uint64_t>(number) : UINT64_MAX;
    });
  }
  if (column.is_temporal()) {
    return FindDistinctKeys<std::tuple<int64_t, int32_t, int32_t>>(column, [&](size_t row) {
      const Timestamp& timestamp = column.timestamps()[row];
      return std::tuple(timestamp.second, timestamp.nanosecond, timestamp.utc_offset);
    });
  }
  if (column.type() == ColumnType::kList) return FindDistinctCells(column.ToText());
  if (column.type() == ColumnType::kText)
    return FindDistinctKeys<std::string_view>(column, [&](size_t r) { return column.GetText(r); });
  // A dictionary's values are in order of first appearance, and all occur.
  DistinctCells distinct = FindDistinctCells(column.GetDictionary());
  const std::vector<uint32_t> new_codes =
      std::exchange(distinct.codes, {column.codes().begin(), column.codes().end()});
  std::ranges::fill(distinct.counts, 0);
  for (uint32_t& code : distinct.codes) ++distinct.counts[code = new_codes[code]];
  return distinct;
}

bool HasLists(const Column& column) {
  return column.type() == ColumnType::kList || column.string_data().contains(kListSeparator);
}

bool IsOpaque(const Column& column) {
  if (column.type() == ColumnType::kList) return IsOpaque(column.list_items());
  if (!column.string_data().contains(kOpaqueCell)) return false;
  ptrdiff_t opaque_excess = 0;
  for (size_t row = 0; row < column.size(); ++row) {
    if (const std::string_view cell = column.GetText(row); !cell.empty())
      opaque_excess += cell.starts_with(kOpaqueCell) ? 1 : -1;
  }
  return opaque_excess > 0;
}

std::vector<double> SortNonMissingValues(std::span<const double> values) {
  std::vector<double> sorted;
  sorted.reserve(values.size());
  std::ranges::copy_if(values, std::back_inserter(sorted), IsNonMissing);
  std::ranges::sort(sorted);
  return sorted;
}

size_t CountDistinctValues(std::span<const double> values, size_t max_count) {
  std::unordered_set<double> seen;
  for (auto value = values.begin(); value != values.end() && seen.size() < max_count; ++value) {
    if (IsNonMissing(*value)) seen.insert(*value);
  }
  return seen.size();
}

bool AreAllIntegers(std::span<const double> values) {
  return std::ranges::all_of(values,
                             [](double x) { return !IsNonMissing(x) || x == std::floor(x); });
}

void AppendNote(std::string& note, std::string_view text) {
  note.append(note.empty() || text.empty() ? "" : "; ").append(text);
}

}  // namespace adagrow
