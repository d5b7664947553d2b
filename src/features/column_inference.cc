#include "features/column_inference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "features/bag_of_words.h"
#include "features/cell_parser.h"
#include "features/identifier_detection.h"
#include "features/sentinel_values.h"
#include "features/time_of_day.h"
#include "features/unit_symbols.h"
#include "features/value_association.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/date_parser.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// If a numeric column has more distinct strings than this, they are not missing-value tokens.
constexpr size_t kMaxMissingTokens = 8;
/// A column with strings and at most this many distinct numbers, as in 1, 2 and 3+, is categorical.
constexpr size_t kMaxCategoricalNumbers = 20;
constexpr size_t kMaxVocabularySize = 100'000;

ColumnSpec MakeIgnoredSpec(std::string reason) { return {.note = std::move(reason)}; }

/// Applies the offsets if all are 0, as the calendar of such a column is UTC's. Offsets that differ
/// by more than daylight saving time make the local time and the time in UTC independent features.
TimeBasis InferTimeBasis(const ParsedCells& dates) {
  if (dates.utc_values.empty()) return TimeBasis::kLocal;
  std::set<double> offset_minutes;
  for (const auto [local_days, utc_days] : std::views::zip(dates.values, dates.utc_values)) {
    if (!std::isnan(local_days)) offset_minutes.insert(std::round((local_days - utc_days) * 1440));
  }
  if (offset_minutes == std::set{0.0}) return TimeBasis::kUtc;
  return *offset_minutes.rbegin() - *offset_minutes.begin() > 60 ? TimeBasis::kBoth
                                                                 : TimeBasis::kLocal;
}

bool StartsWithDates(const Column& column) {
  constexpr size_t kProbeRowCount = 20;
  for (size_t row = 0, probe_count = 0; row < column.size() && probe_count < kProbeRowCount;
       ++row) {
    const std::string_view cell = column.GetText(row);
    if (IsMissingToken(cell)) continue;
    if (IsDate(cell)) return true;
    ++probe_count;
  }
  return false;
}

/// Returns the distinct unparsed strings if they are plausible missing-value tokens, else nullopt.
std::optional<std::vector<std::string>> FindMissingTokens(const Column& column,
                                                          const ParsedCells& cells) {
  if (cells.invalid_rows.empty()) return std::vector<std::string>{};
  const bool is_rare = cells.invalid_rows.size() * 50 <= cells.valid_count;
  if (!is_rare &&
      CountDistinctValues(cells.values, kMaxCategoricalNumbers + 1) <= kMaxCategoricalNumbers)
    return {};
  std::vector<std::string> tokens =
      MergeEquivalentValues(FindDistinctCells(column.SelectRows(cells.invalid_rows)),
                            CaseMatching::kAll)
          .values;
  if (tokens.size() > kMaxMissingTokens) return {};
  return tokens;
}

ColumnSpec FitNumericOrDateColumn(ColumnKind kind, const Column& column, ParsedCells cells,
                                  std::vector<std::string> missing_tokens) {
  const bool had_missing = cells.valid_count < cells.values.size();
  if (cells.valid_count == 0) return MakeIgnoredSpec("no values");
  if (!had_missing && CountDistinctValues(cells.values, 2) == 1) return MakeIgnoredSpec("constant");
  ColumnSpec spec{.kind = kind,
                  .has_missing_indicator = had_missing,
                  .missing_value_tokens = std::move(missing_tokens)};
  spec.is_binary = kind == ColumnKind::kNumeric && std::ranges::all_of(cells.values, [](double x) {
                     return x == 0 || x == 1 || std::isnan(x);
                   });
  if (!spec.missing_value_tokens.empty()) {
    spec.note = fmt::format("{} read as missing in {}", QuoteList(spec.missing_value_tokens),
                            FormatCount(cells.invalid_rows.size(), "row"));
  }
  if (kind == ColumnKind::kNumeric) {
    AppendNote(spec.note, DescribeLikelySentinel(cells.values));
    spec.unit_symbols = FindUnitSymbols(column, cells.values);
  }
  if (spec.unit_symbols.size() > 1) {
    AppendNote(spec.note, fmt::format("mixed units ({}): each has an indicator feature",
                                      QuoteList(spec.unit_symbols)));
  }
  spec.time_basis = InferTimeBasis(cells);
  for (const auto& feature : ExpandNumericFeatures(spec, column, std::move(cells))) {
    spec.scalers.push_back(RobustScaler::Fit(feature));
  }
  return spec;
}

/// FitBagOfWords selects the tokens later, once the number of text columns is known.
ColumnSpec FitTextColumn(const Column& column) {
  return {.kind = ColumnKind::kText, .scalers = {RobustScaler::Fit(ComputeLogLengths(column))}};
}

/// Whether over a third of the non-missing cells hold a value that occurs only once or twice.
bool HasManyRareValues(const DistinctCells& distinct) {
  size_t non_missing_count = 0;
  size_t rare_count = 0;
  for (size_t i = 0; i < distinct.values.size(); ++i) {
    if (IsMissingToken(distinct.values[i])) continue;
    non_missing_count += distinct.counts[i];
    rare_count += distinct.counts[i] <= 2 ? distinct.counts[i] : 0;
  }
  return rare_count * 3 > non_missing_count;
}

/// A value that occurs once carries no signal, so it shares code 0 with unseen values.
ColumnSpec FitMergedValues(const Column& column, DistinctCells distinct, CaseMatching matching,
                           bool is_forced) {
  if (distinct.values.size() == 1) return MakeIgnoredSpec("constant");
  if (!is_forced && HasManyRareValues(distinct) && IsFreeTextColumn(column))
    return FitTextColumn(column);
  std::vector<size_t> order(distinct.values.size());
  std::ranges::iota(order, 0);
  std::erase_if(order, [&](size_t i) { return distinct.counts[i] < 2; });
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return distinct.counts[i]; });
  order.resize(std::min(order.size(), kMaxVocabularySize));

  std::vector<std::string> entries;
  size_t covered_row_count = 0;
  for (const size_t i : order) {
    covered_row_count += distinct.counts[i];
    entries.push_back(std::move(distinct.values[i]));
  }
  if (!is_forced && covered_row_count * 20 < column.size()) {
    return {.note = "identifier: almost all values are unique", .has_unique_values = true};
  }
  return {.kind = ColumnKind::kCategorical, .vocabulary = Vocabulary(std::move(entries), matching)};
}

/// The case variants of a forced or dictionary column are distinct values.
ColumnSpec FitCategoricalColumn(const Column& column, DistinctCells distinct, bool is_forced,
                                const DistinctnessTest& are_distinct = nullptr) {
  const CaseMatching matching = InferCaseMatching(distinct.values);
  const size_t value_count = distinct.values.size();
  const bool is_declared = is_forced || column.type() == ColumnType::kDictionary;
  distinct = MergeEquivalentValues(std::move(distinct),
                                   is_declared ? CaseMatching::kNone : matching, are_distinct);
  const bool has_merged_values = distinct.values.size() < value_count;
  ColumnSpec spec = FitMergedValues(column, std::move(distinct), matching, is_forced);
  spec.has_merged_values = has_merged_values && spec.kind != ColumnKind::kText;
  return spec;
}

/// Fits `merged` again, keeping apart the spellings of a word whose `labels` differ.
ColumnSpec SeparateValuesByLabel(const Column& column, std::span<const Column* const> labels,
                                 const ColumnSpec& merged) {
  DistinctCells distinct = FindDistinctCells(column);
  const ValueAssociation association(distinct, labels);
  ColumnSpec spec =
      FitCategoricalColumn(column, std::move(distinct), false,
                           [&](size_t a, size_t b) { return association.AreSeparable(a, b); });
  if (spec.kind == merged.kind) spec.note = merged.note;
  return spec;
}

/// Throws an InputError if at most 1 cell per 10 numbers is not a number. Called for a column of
/// measurements with too many distinct strings to treat as missing-value tokens.
void ValidateNonNumericCells(const Table& table, const Column& column, const ParsedCells& cells) {
  if (cells.invalid_rows.size() * 10 > cells.valid_count) return;
  const size_t row = cells.invalid_rows.front();
  ThrowInputError(
      "{}: {} is not a number, but most of the column is numeric ({} affected); fix the cells, or "
      "list the column in --numeric (to read them as missing), --categorical or --ignore",
      table.FormatCellLocation(row, column), Quote(column.FormatCell(row)),
      FormatCount(cells.invalid_rows.size(), "cell"));
}

/// Fits `column` as categorical, noting the `reason` that it is not numeric or a date. The note is
/// stored, so it quotes `example` only if the vocabulary holds that anyway.
ColumnSpec FitCategoricalFallback(const Column& column, std::string_view reason,
                                  std::string_view example = {}) {
  ColumnSpec spec = FitCategoricalColumn(column, FindDistinctCells(column), false);
  AppendNote(spec.note, reason);
  if (!example.empty() && std::ranges::contains(spec.vocabulary.entries(), example))
    spec.note += ", such as " + Quote(example);
  return spec;
}

ColumnSpec InferDateColumn(const Table& table, const Column& column, ParsedDates dates) {
  auto missing_tokens = FindMissingTokens(column, dates.cells);
  if (!missing_tokens) {
    const std::vector<size_t>& rows = dates.cells.invalid_rows;
    const auto mismatched_row =
        std::ranges::find_if(rows, [&](size_t r) { return IsDate(column.GetText(r)); });
    if (mismatched_row == rows.end()) {
      return FitCategoricalFallback(column, "dates mixed with text", column.GetText(rows[0]));
    }
    ThrowInputError(
        "{}: the date {} is not {}, the order inferred from the other dates; use one date format, "
        "or list the column in --categorical or --ignore",
        table.FormatCellLocation(*mismatched_row, column), Quote(column.GetText(*mismatched_row)),
        GetEnumName(dates.order.value_or(DateOrder::kDayFirst)));
  }
  ValidateDateOrder(dates, table, column);
  const int max_year = InferMaxYear(dates.cells.values);
  if (max_year != kDefaultMaxYear) {
    dates.cells = ParseDates(column, dates.order.value_or(DateOrder::kDayFirst), max_year);
  }
  ColumnSpec spec = FitNumericOrDateColumn(ColumnKind::kDate, column, std::move(dates.cells),
                                           *std::move(missing_tokens));
  spec.date_order = dates.order;
  spec.max_year = max_year;
  return spec;
}

/// Counts the occurrences of each unit among the invalid rows of `numbers`.
std::map<std::string_view, size_t> CountUnits(const Column& column, const ParsedCells& numbers) {
  std::map<std::string_view, size_t> counts;
  for (const size_t row : numbers.invalid_rows) {
    if (const auto split = SplitNumberAndUnit(column.GetText(row))) ++counts[split->unit];
  }
  return counts;
}

ColumnSpec FitColumnWithUnit(const Column& column, ParsedCells numbers,
                             std::vector<std::string> missing_tokens, std::string_view unit) {
  ColumnSpec spec = FitNumericOrDateColumn(ColumnKind::kNumeric, column, std::move(numbers),
                                           std::move(missing_tokens));
  spec.unit = unit;
  if (!unit.empty() && spec.unit_symbols.empty()) spec.unit_symbols = {spec.unit};
  if (!unit.empty()) AppendNote(spec.note, "in units of " + Quote(unit));
  return spec;
}

/// Handles a column in which most cells have a unit. The column is numeric if all units are equal,
/// unless it has few values (36 months, 60 months) or holds codes (INV 1024).
std::optional<ColumnSpec> InferColumnWithUnit(const Table& table, const Column& column,
                                              const ParsedCells& plain_numbers) {
  const auto units = CountUnits(column, plain_numbers);
  size_t unit_cell_count = 0;
  for (const auto& [unit, count] : units) unit_cell_count += count;
  if (unit_cell_count * 2 <= plain_numbers.valid_count + plain_numbers.invalid_rows.size())
    return {};
  const std::string_view unit = units.begin()->first;
  if (units.size() > 1) {
    if (units.size() > kMaxMissingTokens ||
        FindDistinctCells(column).values.size() <= kMaxCategoricalNumbers)
      return {};
    return FitCategoricalFallback(
        column, fmt::format("numbers with different units, such as {} and {}", Quote(unit),
                            Quote(units.rbegin()->first)));
  }
  ParsedCells numbers = ParseNumbers(table, column, unit);
  auto missing_tokens = FindMissingTokens(column, numbers);
  const bool is_prefix = std::ranges::any_of(plain_numbers.invalid_rows, [&](size_t row) {
    return column.GetText(row).starts_with(unit);
  });
  const bool has_few_values =
      CountDistinctValues(numbers.values, kMaxCategoricalNumbers + 1) <= kMaxCategoricalNumbers;
  if (!missing_tokens || (AreAllIntegers(numbers.values) && (is_prefix || has_few_values)))
    return {};
  return FitColumnWithUnit(column, std::move(numbers), *std::move(missing_tokens), unit);
}

/// Handles times of day. Returns nullopt if there are so few values that categorical fits better.
std::optional<ColumnSpec> InferTimeOfDayColumn(const Table& table, const Column& column,
                                               const ParsedCells& plain_numbers) {
  if (plain_numbers.valid_count > 0 ||
      !ParseTimeOfDay(column.GetText(plain_numbers.invalid_rows.front())))
    return {};
  ParsedCells seconds = ParseNumbers(table, column, kTimeOfDayUnit);
  auto missing_tokens = FindMissingTokens(column, seconds);
  if (!missing_tokens ||
      CountDistinctValues(seconds.values, kMaxCategoricalNumbers + 1) <= kMaxCategoricalNumbers)
    return {};
  return FitColumnWithUnit(column, std::move(seconds), *std::move(missing_tokens), kTimeOfDayUnit);
}

/// Fast path for a column without numbers or times, which needs only the distinct cells.
std::optional<ColumnSpec> InferStringColumn(const Column& column) {
  const auto is_quantity = [](std::string_view cell) {
    return ParseNumber(cell, DecimalMark::kPoint) || SplitNumberAndUnit(cell) ||
           ParseTimeOfDay(cell);
  };
  if (!column.is_text() || StartsWithDates(column)) return {};
  size_t first_row = 0;
  while (first_row < column.size() && IsMissingToken(column.GetText(first_row))) ++first_row;
  if (first_row == column.size() || is_quantity(column.GetText(first_row))) return {};
  DistinctCells distinct = FindDistinctCells(column);
  if (std::ranges::any_of(distinct.values, is_quantity)) return {};
  return FitCategoricalColumn(column, std::move(distinct), false);
}

ColumnSpec InferColumnSpec(const Table& table, const Column& column,
                           std::optional<DateOrder> date_order) {
  if (column.name().starts_with("__index_level_"))
    return MakeIgnoredSpec("identifier: the index of a pandas DataFrame");
  if (HasLists(column))
    return MakeIgnoredSpec("list values, which require --stream or a [[feature]]");
  if (IsOpaque(column)) return MakeIgnoredSpec("struct or binary values");
  if (column.is_temporal()) {
    ParsedCells dates = ParseDates(column, DateOrder::kDayFirst);
    return dates.invalid_rows.empty() ? InferDateColumn(table, column, {.cells = std::move(dates)})
                                      : InferColumnSpec(table, column.ToText(), date_order);
  }
  if (auto spec = InferStringColumn(column)) return *std::move(spec);
  ParsedCells numbers = ParseNumbers(table, column);
  if (auto missing_tokens = FindMissingTokens(column, numbers)) {
    if (const auto reason = DetectIdentifier(table, column, numbers)) {
      return MakeIgnoredSpec(std::string(*reason));
    }
    if (const auto reason = DetectCategoricalCodes(column, numbers))
      return FitCategoricalFallback(column, *reason);
    return FitNumericOrDateColumn(ColumnKind::kNumeric, column, std::move(numbers),
                                  *std::move(missing_tokens));
  }
  if (StartsWithDates(column)) {
    ParsedDates dates = ParseDatesInferringOrder(column, date_order, {});
    if (dates.cells.valid_count * 4 > dates.cells.invalid_rows.size() ||
        FindMissingTokens(column, dates.cells)) {
      return InferDateColumn(table, column, std::move(dates));
    }
  }
  if (auto spec = InferTimeOfDayColumn(table, column, numbers)) return *std::move(spec);
  if (auto spec = InferColumnWithUnit(table, column, numbers)) return *std::move(spec);
  if (!AreAllIntegers(numbers.values)) ValidateNonNumericCells(table, column, numbers);
  if (numbers.valid_count <= numbers.invalid_rows.size())
    return FitCategoricalColumn(column, FindDistinctCells(column), false);
  ColumnSpec spec = FitCategoricalFallback(
      column, "numbers mixed with text in " + FormatCount(numbers.invalid_rows.size(), "row"),
      column.FormatCell(numbers.invalid_rows[0]));
  AppendNote(spec.note, "--numeric reads the text as missing");
  return spec;
}

ColumnSpec FitForcedNumericColumn(const Table& table, const Column& column) {
  if (!column.is_text() && column.type() != ColumnType::kNumber)
    return FitForcedNumericColumn(table, column.ToText());
  ParsedCells numbers = ParseNumbers(table, column);
  const auto units = CountUnits(column, numbers);
  const bool has_unit = units.size() == 1 && units.begin()->second > numbers.valid_count;
  const std::string_view unit = has_unit ? units.begin()->first : "";
  if (has_unit) numbers = ParseNumbers(table, column, unit);
  if (numbers.valid_count == 0 && !numbers.invalid_rows.empty()) {
    const size_t row = numbers.invalid_rows.front();
    ThrowInputError(
        "{}: {} is not a number, nor is any other cell; remove the column from --numeric",
        table.FormatCellLocation(row, column), Quote(column.FormatCell(row)));
  }
  auto missing_tokens = FindDistinctCells(column.SelectRows(numbers.invalid_rows)).values;
  if (missing_tokens.size() <= kMaxMissingTokens)
    return FitColumnWithUnit(column, std::move(numbers), std::move(missing_tokens), unit);
  // So many strings are not markers but data, which a model must not store.
  const size_t text_count = numbers.invalid_rows.size();
  ColumnSpec spec = FitColumnWithUnit(column, std::move(numbers), {}, unit);
  spec.is_any_text_missing = true;
  AppendNote(spec.note, "text read as missing in " + FormatCount(text_count, "row"));
  return spec;
}

}  // namespace

ColumnSpec InferColumn(const Table& table, const Column& column,
                       std::optional<ColumnKind> kind_override, std::optional<DateOrder> date_order,
                       std::span<const Column* const> labels) {
  ColumnSpec spec = MakeIgnoredSpec("listed in --ignore");
  if (!kind_override) spec = InferColumnSpec(table, column, date_order);
  if (spec.has_merged_values && !labels.empty()) spec = SeparateValuesByLabel(column, labels, spec);
  if (kind_override == ColumnKind::kNumeric) spec = FitForcedNumericColumn(table, column);
  if (kind_override == ColumnKind::kCategorical)
    spec = FitCategoricalColumn(column, FindDistinctCells(column), true);
  if (kind_override == ColumnKind::kText) spec = FitTextColumn(column);
  spec.name = column.name();
  return spec;
}

ColumnSpec InferStreamedColumn(const Table& sample, const Column& column,
                               std::optional<ColumnKind> kind_override,
                               std::optional<DateOrder> date_order, bool is_complete) {
  constexpr size_t kProbeRowCount = 4096;
  ColumnSpec categorical_spec{.name = column.name(), .kind = ColumnKind::kCategorical};
  if (kind_override == ColumnKind::kCategorical) return categorical_spec;
  if (!kind_override && !is_complete && column.is_text() && column.size() > kProbeRowCount) {
    // Most columns of an event log are clearly categorical, which a small sample of cells shows.
    std::vector<size_t> rows(kProbeRowCount);
    for (size_t i = 0; i < kProbeRowCount; ++i) rows[i] = i * column.size() / kProbeRowCount;
    const Table probe({column.SelectRows(rows)}, sample.sources().front().name);
    const ParsedCells numbers = ParseNumbers(probe, probe.columns()[0]);
    if (numbers.valid_count < numbers.invalid_rows.size() && !StartsWithDates(probe.columns()[0]) &&
        InferColumnSpec(probe, probe.columns()[0], date_order).kind == ColumnKind::kCategorical)
      return categorical_spec;
  }
  ColumnSpec spec = InferColumn(sample, column, kind_override, date_order);
  spec.vocabulary = {};
  if (kind_override) return spec;
  if (spec.kind == ColumnKind::kNumeric && IsIdColumnName(column.name()) &&
      AreAllIntegers(ParseNumbers(sample, column).values))
    return categorical_spec;
  const bool may_repeat = !is_complete && spec.has_unique_values;
  return may_repeat && FindDistinctCells(column).values.size() < column.size() ? categorical_spec
                                                                               : spec;
}

}  // namespace adagrow
