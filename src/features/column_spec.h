// The inferred type and the fitted preprocessing state of one input column.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "adagrow/choices.h"
#include "features/robust_scaler.h"
#include "features/vocabulary.h"
#include "table/date_parser.h"

namespace adagrow {

/// What the features of a date make of its offset from UTC.
enum class TimeBasis : uint8_t {
  kLocal,  ///< The offset is ignored.
  kUtc,    ///< The offset is applied.
  kBoth,   ///< The calendar is local. The timestamp and a second time of day are in UTC.
};
constexpr auto GetEnumNames(TimeBasis /*any*/) {
  return std::to_array<std::string_view>({"local", "utc", "both"});
}

/// The preprocessing state that training fitted for one column.
struct ColumnSpec {
  std::string name;
  ColumnKind kind = ColumnKind::kIgnored;
  std::string note;  ///< The reason that the column is ignored, or warnings about its data.
  /// Whether the column is ignored because its values almost never repeat. Set by inference; not
  /// stored.
  bool has_unique_values = false;
  bool has_merged_values = false;  ///< Whether inference merged any values. Not stored.

  // Numeric and date columns.
  std::vector<RobustScaler> scalers;   ///< One per feature of ExpandNumericFeatures.
  bool has_missing_indicator = false;  ///< Whether models receive a missing-value indicator.
  std::vector<std::string> missing_value_tokens;  ///< In addition to the default tokens.
  bool is_any_text_missing = false;  ///< Whether every cell that is not a number is missing.
  std::vector<double> missing_value_sentinels;  ///< Numbers that mean missing.
  std::string unit;  ///< The prefix or suffix of the numbers, such as kg.
  /// The only currency or percent signs that a number may have; any if empty. If there are several,
  /// each has an indicator feature.
  std::vector<std::string> unit_symbols;
  bool is_binary = false;  ///< All values are 0 or 1, so true and false are accepted.
  std::optional<DateOrder> date_order;
  int max_year = kDefaultMaxYear;  ///< The latest year that a two-digit year denotes.
  TimeBasis time_basis = TimeBasis::kLocal;

  // Categorical columns.
  Vocabulary vocabulary;

  // Text columns.
  std::vector<uint64_t> token_hashes;  ///< Of the tokens that have a dedicated feature.
  size_t token_hash_bits = 32;  ///< Few enough that a hash fits very many long numbers or names.
  size_t bucket_count = 0;      ///< Hash buckets, shared by all other tokens.
};

/// Expands the parsed `cells` of `column` into numeric features, indexed [feature][row]. A numeric
/// column has its value, and indicators if it mixes units. A date has the timestamp, the day of the
/// year, of the month and of the week, and one or two times of day. Text has its length.
[[nodiscard]] std::vector<std::vector<double>> ExpandNumericFeatures(const ColumnSpec& spec,
                                                                     const Column& column,
                                                                     ParsedCells cells);
[[nodiscard]] size_t GetNumericFeatureCount(const ColumnSpec& spec);
/// Returns n if the feature `component` of `spec` is always a small integer in [0, n); otherwise 0.
[[nodiscard]] size_t GetIntegerFeatureLimit(const ColumnSpec& spec, size_t component);

}  // namespace adagrow
