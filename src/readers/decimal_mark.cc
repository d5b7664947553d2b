#include "readers/decimal_mark.h"

#include <algorithm>

#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

using enum DecimalMark;

struct CellLocation {
  size_t row;
  const Column* column;
};

/// Counts the cells that parse with only one of the decimal marks. Ambiguous cells, such as 1,234,
/// parse with both.
struct DecimalMarkVotes {
  size_t point_count = 0;
  size_t comma_count = 0;
  std::optional<CellLocation> first_ambiguous_point;  ///< The first ambiguous cell without a comma.
  std::optional<CellLocation> first_ambiguous_comma;  ///< The first ambiguous cell with a comma.

  /// Returns whether `cell` is a number.
  bool AddCell(std::string_view cell, CellLocation location) {
    const bool parses_with_point = ParseNumberWithMark(cell, kPoint).has_value();
    const bool parses_with_comma = ParseNumberWithMark(cell, kComma).has_value();
    if (parses_with_point != parses_with_comma) ++(parses_with_point ? point_count : comma_count);
    auto& first_ambiguous = !cell.contains(',') ? first_ambiguous_point : first_ambiguous_comma;
    if (parses_with_point && parses_with_comma && !first_ambiguous) first_ambiguous = location;
    return parses_with_point || parses_with_comma;
  }

  [[nodiscard]] bool empty() const {
    return point_count + comma_count == 0 && !first_ambiguous_point && !first_ambiguous_comma;
  }
};

/// Numbers with a unit, such as 1,5 kg, may be text, so they count only if no plain number does.
DecimalMarkVotes CountDecimalMarkVotes(std::span<const Column> columns) {
  constexpr size_t kSufficientVoteCount = 100;
  const auto has_mark = [](const Column& column) {
    return column.string_data().contains('.') || column.string_data().contains(',');
  };
  if (std::ranges::none_of(columns, has_mark)) return {};
  DecimalMarkVotes plain_votes;
  DecimalMarkVotes unit_votes;
  for (size_t row = 0; row < columns[0].size() &&
                       plain_votes.point_count + plain_votes.comma_count < kSufficientVoteCount;
       ++row) {
    for (const Column& column : columns) {
      const std::string_view cell = column.GetText(row);
      if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) continue;
      if (plain_votes.AddCell(cell, {row, &column})) continue;
      if (const auto split = SplitNumberAndUnit(cell))
        unit_votes.AddCell(split->number, {row, &column});
    }
  }
  return plain_votes.empty() ? unit_votes : plain_votes;
}

}  // namespace

std::optional<DecimalMark> DetectDecimalMark(std::span<const Column> columns, char separator,
                                             const CsvDialect& dialect_hint, std::string_view path,
                                             size_t first_row) {
  const DecimalMarkVotes votes = CountDecimalMarkVotes(columns);
  if (votes.empty()) return {};
  if (votes.comma_count > votes.point_count) return kComma;
  if (votes.point_count > 0) return kPoint;
  // A comma as the field separator suggests a decimal point; a semicolon suggests a decimal comma.
  const std::optional<DecimalMark> decimal_mark = dialect_hint.decimal_mark;
  if (separator == ',' && decimal_mark != kComma) return kPoint;
  // If the hinted mark implies a thousands separator in an ambiguous cell, require more evidence.
  const std::optional<CellLocation> ambiguous_cell =
      decimal_mark == kComma ? votes.first_ambiguous_point : votes.first_ambiguous_comma;
  const bool is_thousands_separator_plausible =
      dialect_hint.has_thousands_separators && separator != (decimal_mark == kComma ? ',' : ';');
  if (decimal_mark && (!ambiguous_cell || is_thousands_separator_plausible)) return decimal_mark;
  const auto [row, column] = ambiguous_cell ? *ambiguous_cell : votes.first_ambiguous_point.value();
  ThrowInputError(
      "{}, row {}, column {}: {} is ambiguous, with either a decimal mark or a thousands "
      "separator; "
      "set --decimal-mark point or --decimal-mark comma",
      MakePrintable(path), first_row + row + 1, Quote(column->name()), Quote(column->GetText(row)));
}

CsvDialect InferCsvDialect(const Table& table, const ReadOptions& options) {
  constexpr size_t kMaxSampleCount = 10'000;
  const DecimalMark decimal_mark = table.sources().front().decimal_mark;
  const char thousands_separator = decimal_mark == kPoint ? ',' : '.';
  const auto has_thousands_separators = [&](const Column& column) {
    if (!column.string_data().contains(thousands_separator)) return false;
    const size_t sample_count = std::min(kMaxSampleCount, column.size());
    for (size_t i = 0; i < sample_count; ++i) {
      const std::string_view cell = column.GetText(i * column.size() / sample_count);
      if (!cell.contains(thousands_separator)) continue;
      const auto split = SplitNumberAndUnit(cell);
      if (ParseNumberWithMark(split ? split->number : cell, decimal_mark)) return true;
    }
    return false;
  };
  return {options.separator, decimal_mark,
          std::ranges::any_of(table.columns(), has_thousands_separators)};
}

}  // namespace adagrow
