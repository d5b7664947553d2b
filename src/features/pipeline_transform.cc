// The FeaturePipeline methods that apply the fitted preprocessing to a table.
#include <cmath>

#include "features/bag_of_words.h"
#include "features/cell_parser.h"
#include "features/pipeline.h"
#include "features/sentinel_values.h"
#include "features/unit_symbols.h"
#include "support/alignment.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

[[noreturn]] void ThrowInvalidCell(const std::string& location, std::string_view cell,
                                   const ColumnSpec& spec) {
  const bool is_date = spec.kind == ColumnKind::kDate;
  if (is_date && IsDate(cell)) {
    ThrowInputError(
        "{}: the date {} has its day and month in the opposite order to the expected one; fix the "
        "cell, or set --date-order if all dates use this order",
        location, Quote(cell));
  }
  ThrowInputError(
      "{}: {} is not a {}, the column's type in training; {}, or clear it{}", location, Quote(cell),
      is_date ? "date" : "number" + (spec.unit.empty() ? "" : " in units of " + Quote(spec.unit)),
      is_date ? "write the cell in the format 2024-01-31" : "fix the cell",
      is_date ? "" : ", or train with the column in --categorical");
}

/// Parses YYYYMMDD, such as 20240131, which is treated as a date only in a known date column.
std::optional<double> ParseCompactDate(std::string cell) {
  if (cell.size() != 8 || cell.find_first_not_of("0123456789") != std::string::npos ||
      !(cell.starts_with("19") || cell.starts_with("20")))
    return {};
  return ParseDate(cell.insert(6, "-").insert(4, "-"), DateOrder::kMonthFirst);
}

/// Returns 0, 1 or NaN for each row of a Boolean `column`.
std::vector<double> ConvertBooleans(const Column& column) {
  const Column dictionary = column.GetDictionary();
  std::vector<double> numbers(dictionary.size(), NAN);
  for (size_t code = 0; code < numbers.size(); ++code) {
    if (const auto value = ParseBoolean(dictionary.GetText(code))) numbers[code] = *value ? 1 : 0;
  }
  std::vector<double> values(column.size());
  std::ranges::transform(column.codes(), values.begin(),
                         [&](uint32_t code) { return numbers[code]; });
  return values;
}

/// Returns the numbers, dates or text lengths of a column, with NaN for missing values.
ParsedCells ReadColumnValues(const Table& table, const Column& raw_column, const ColumnSpec& spec,
                             std::optional<DateOrder> date_order) {
  std::optional<Column> copy;
  const Column& column = MaskSentinels(table, raw_column, spec.missing_value_sentinels, copy);
  if (spec.kind == ColumnKind::kText) return {.values = ComputeLogLengths(column)};
  if (spec.is_binary && column.type() == ColumnType::kBoolean)
    return {.values = ConvertBooleans(column)};
  ParsedCells cells;
  if (spec.kind == ColumnKind::kDate) {
    ParsedDates dates =
        ParseDatesInferringOrder(column, date_order, spec.date_order, spec.max_year);
    ValidateDateOrder(dates, table, column);
    cells = std::move(dates.cells);
  } else {
    cells = ParseNumbers(table, column, spec.unit, spec.time_basis == TimeBasis::kUtc);
    ValidateUnitSymbols(table, column, cells.values, spec.unit_symbols);
  }
  const Vocabulary missing_tokens(spec.missing_value_tokens, CaseMatching::kAll);
  for (const size_t row : cells.invalid_rows) {
    const std::string cell = column.FormatCell(row);
    if (spec.is_any_text_missing || missing_tokens.Find(cell)) continue;
    if (const auto boolean = ParseBoolean(cell); boolean && spec.is_binary) {
      cells.values[row] = *boolean ? 1 : 0;
      continue;
    }
    if (const auto day = ParseCompactDate(cell); day && spec.kind == ColumnKind::kDate) {
      cells.values[row] = *day;
      if (!cells.utc_values.empty()) cells.utc_values[row] = *day;
      continue;
    }
    ThrowInvalidCell(table.FormatCellLocation(row, column), cell, spec);
  }
  return cells;
}

/// Throws an InputError if a column that the model reads occurs twice with different cells.
void ValidateDuplicateColumns(const Table& table, std::span<const ColumnSpec> specs,
                              std::span<const Column* const> found) {
  const auto is_duplicate = [](const Column& column) { return !column.duplicate_name().empty(); };
  if (std::ranges::none_of(table.columns(), is_duplicate)) return;
  std::unordered_map<std::string_view, const Column*> columns_by_name;  // Null if ignored.
  for (size_t i = 0; i < specs.size(); ++i) {
    if (found[i] != nullptr)
      columns_by_name[found[i]->name()] =
          specs[i].kind == ColumnKind::kIgnored ? nullptr : found[i];
  }
  for (const Column& column : table.columns()) {
    if (!is_duplicate(column) || columns_by_name.contains(column.name())) continue;
    const Column* original = columns_by_name[column.duplicate_name()];
    for (size_t row = 0; original != nullptr && row < table.row_count(); ++row) {
      if (original->FormatCell(row) == column.FormatCell(row)) continue;
      ThrowInputError(
          "{}: two columns have this name, with the different values {} and {}; remove or rename "
          "one",
          table.FormatCellLocation(row, *original), Quote(original->FormatCell(row)),
          Quote(column.FormatCell(row)));
    }
  }
}

/// `vocabularies` is empty, or has one hashed vocabulary per categorical column.
void WriteCategoricalCodes(const Column& column, const Vocabulary& vocabulary,
                           std::span<const HashedVocabulary> vocabularies, size_t feature_index,
                           Array2DView<int32_t> all_codes) {
  const Array2DView<int32_t> out = all_codes.SliceColumns(feature_index, 1);
  if (!vocabularies.empty()) {
    vocabularies[feature_index].Encode(column, out);
    return;
  }
  constexpr size_t kMaxDirectLookupRows = 8;
  const auto get_code = [&](std::string_view cell) {
    const auto entry = vocabulary.Find(cell);
    return entry ? static_cast<int32_t>(*entry) + 1 : 0;
  };
  if (out.rows <= kMaxDirectLookupRows) {
    for (size_t row = 0; row < out.rows; ++row) out(row, 0) = get_code(column.FormatCell(row));
    return;
  }
  if (column.is_dictionary_encoded()) {
    const Column values = column.GetDictionary();
    Array2D<int32_t> value_codes(values.size(), 1);
    WriteCategoricalCodes(values, vocabulary, {}, 0, value_codes);
    for (size_t row = 0; row < out.rows; ++row) out(row, 0) = value_codes(column.codes()[row], 0);
    return;
  }
  const DistinctCells distinct = FindDistinctCells(column);
  std::vector<int32_t> codes(distinct.values.size());
  std::ranges::transform(distinct.values, codes.begin(), get_code);
  for (size_t row = 0; row < out.rows; ++row) out(row, 0) = codes[distinct.codes[row]];
}

}  // namespace

std::vector<const Column*> FeaturePipeline::FindColumns(const Table& table) const {
  std::vector<const Column*> found(columns_.size());
  for (size_t next = 0; const Column& column : table.columns()) {
    if (next == columns_.size() || columns_[next].name != column.name()) {
      const auto position = column_indices_.find(column.name());
      if (position == column_indices_.end()) continue;
      next = position->second;
    }
    found[next++] = &column;
  }
  const auto is_resolved = [](const ColumnSpec& spec, const Column* column) {
    return column != nullptr || spec.kind == ColumnKind::kIgnored;
  };
  if (std::ranges::equal(columns_, found, is_resolved)) return found;
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &ColumnSpec::name);
  return table.FindColumns(names);
}

void FeaturePipeline::UpdateDateOrders(const Table& table, bool has_earlier_chunks) {
  const std::vector<const Column*> found = FindColumns(table);
  for (size_t i = 0; i < columns_.size(); ++i) {
    ColumnSpec& spec = columns_[i];
    if (spec.kind != ColumnKind::kDate || found[i] == nullptr) continue;
    const auto order =
        ParseDatesInferringOrder(*found[i], {}, spec.date_order, spec.max_year).order;
    if (has_earlier_chunks && spec.date_order && order != spec.date_order) {
      ThrowInputError(
          "{}: dates are {} from this row, but earlier rows are {}; use one date format, or set "
          "--date-order",
          table.FormatCellLocation(0, *found[i]), GetEnumName(order.value_or(*spec.date_order)),
          GetEnumName(*spec.date_order));
    }
    spec.date_order = order;
  }
}

FeaturePipeline::ExpandedColumn FeaturePipeline::ReadColumn(const Table& table, size_t index,
                                                            const Column* column,
                                                            std::optional<DateOrder> date_order,
                                                            Features& features) const {
  const ColumnSpec& spec = columns_[index];
  const FeatureIndices& indices = feature_indices_[index];
  if (spec.kind == ColumnKind::kIgnored) return {};
  if (column == nullptr) table.ThrowMissingColumn(spec.name, "which the model was trained on");
  if (IsOpaque(*column)) {
    ThrowInputError(
        "{}, column {} holds struct or binary values, but the model expects {}; flatten or decode "
        "the column",
        table.DescribeSources(), Quote(spec.name), GetEnumName(spec.kind));
  }
  if (spec.kind == ColumnKind::kCategorical) {
    WriteCategoricalCodes(*column, spec.vocabulary, hashed_vocabularies_, indices.categorical,
                          features.categorical);
    return {};
  }
  if (spec.kind == ColumnKind::kText) {
    WriteBagOfWords(*column, spec,
                    features.numeric.AsView().SliceColumns(
                        indices.first_token, spec.token_hashes.size() + spec.bucket_count));
  }
  return ExpandNumericFeatures(spec, *column, ReadColumnValues(table, *column, spec, date_order));
}

void FeaturePipeline::WriteNumericFeatures(size_t index, const ExpandedColumn& expanded,
                                           size_t first_row, size_t end_row,
                                           Features& features) const {
  const ColumnSpec& spec = columns_[index];
  const FeatureIndices& indices = feature_indices_[index];
  for (size_t component = 0; component < expanded.size(); ++component) {
    const RobustScaler& scaler = spec.scalers[component];
    const size_t feature_index = indices.numeric[component];
    const bool has_bins = feature_index < layout_.bin_counts.size();
    if (const auto& lookup_table = indices.lookup_tables[component]; !lookup_table.empty()) {
      for (size_t row = first_row; row < end_row; ++row) {
        const double value = expanded[component][row];
        const auto [scaled, bin_coordinate] =
            std::isnan(value) ? lookup_table.back() : lookup_table[static_cast<uint32_t>(value)];
        features.numeric(row, feature_index) = scaled;
        if (has_bins) features.bin_coordinates(row, feature_index) = bin_coordinate;
      }
      continue;
    }
    for (size_t row = first_row; row < end_row; ++row) {
      features.numeric(row, feature_index) = scaler.Transform(expanded[component][row]);
      if (has_bins)
        features.bin_coordinates(row, feature_index) =
            scaler.ComputeBinCoordinate(expanded[component][row]);
    }
  }
  if (expanded.empty() || !spec.has_missing_indicator) return;
  for (size_t row = first_row; row < end_row; ++row)
    features.numeric(row, indices.missing_indicator) =
        static_cast<float>(std::isnan(expanded[0][row]));
}

Features FeaturePipeline::Transform(const Table& table, std::optional<DateOrder> date_order,
                                    size_t thread_count) const {
  std::vector<const Column*> found = FindColumns(table);
  ValidateDuplicateColumns(table, columns_, found);
  std::optional<Column> empty_column;
  if (table.sources().front().omits_empty_columns)
    std::ranges::replace(found, nullptr,
                         &empty_column.emplace("", std::vector<double>(table.row_count(), NAN)));
  Features features(layout_, table.row_count());
  // The table is column-major and the features are row-major, so parse a batch of columns and then
  // write the batch in blocks of rows.
  constexpr size_t kBlockRows = 128;
  std::vector<ExpandedColumn> expanded(std::max<size_t>(8, thread_count));
  for (size_t first_column = 0; first_column < columns_.size(); first_column += expanded.size()) {
    const size_t column_count = std::min(expanded.size(), columns_.size() - first_column);
    ParallelFor(column_count, thread_count, [&](size_t i) {
      expanded[i].clear();
      expanded[i] =
          ReadColumn(table, first_column + i, found[first_column + i], date_order, features);
    });
    ParallelFor(RoundUp(table.row_count(), kBlockRows) / kBlockRows, thread_count,
                [&](size_t block) {
                  const size_t end_row = std::min(table.row_count(), (block + 1) * kBlockRows);
                  for (size_t i = 0; i < column_count; ++i)
                    WriteNumericFeatures(first_column + i, expanded[i], block * kBlockRows, end_row,
                                         features);
                });
  }
  feature_columns_.Transform(table,
                             features.numeric.AsView().SliceColumns(GetFeatureColumnOffset(),
                                                                    feature_columns_.dense_width()),
                             features.id_lists);
  return features;
}

}  // namespace adagrow
