#include "features/column_spec.h"

#include <chrono>
#include <cmath>

#include "features/unit_symbols.h"

namespace adagrow {
namespace {

/// Returns the day and the nearest second of `days`. Casts replace std::floor and std::round, which
/// are function calls on the baseline instruction set.
std::pair<int, double> SplitDays(double days) {
  int day = static_cast<int>(days);
  day -= days < day ? 1 : 0;
  const double seconds = (days - day) * 86'400;
  const int whole_seconds = static_cast<int>(seconds);
  return {day, whole_seconds + (seconds - whole_seconds >= 0.5 ? 1 : 0)};
}

std::vector<std::vector<double>> ExpandDateFeatures(TimeBasis basis, ParsedCells cells) {
  namespace chrono = std::chrono;
  const bool has_offsets = !cells.utc_values.empty();
  std::vector<double>& utc_days = has_offsets ? cells.utc_values : cells.values;
  const std::vector<double>& days = basis == TimeBasis::kUtc ? utc_days : cells.values;
  std::vector<std::vector<double>> features(basis == TimeBasis::kBoth ? 6 : 5);
  for (size_t feature = 1; feature < features.size(); ++feature)
    features[feature].assign(days.size(), NAN);
  for (size_t row = 0; row < days.size(); ++row) {
    if (std::isnan(days[row])) continue;
    const auto [day_number, second] = SplitDays(days[row]);
    const chrono::sys_days day{chrono::days(day_number)};
    const chrono::year_month_day date(day);
    features[1][row] = static_cast<double>((day - chrono::sys_days(date.year() / 1 / 1)).count());
    features[2][row] = static_cast<unsigned>(date.day());
    features[3][row] = chrono::weekday(day).iso_encoding();
    features[4][row] = second;
    if (basis == TimeBasis::kBoth) features[5][row] = SplitDays(utc_days[row]).second;
  }
  features[0] = std::move(basis == TimeBasis::kLocal ? cells.values : utc_days);
  return features;
}

}  // namespace

size_t GetNumericFeatureCount(const ColumnSpec& spec) {
  if (spec.kind == ColumnKind::kDate) return spec.time_basis == TimeBasis::kBoth ? 6 : 5;
  if (spec.kind != ColumnKind::kNumeric) return spec.kind == ColumnKind::kText ? 1 : 0;
  return spec.unit_symbols.size() > 1 ? 1 + spec.unit_symbols.size() : 1;
}

size_t GetIntegerFeatureLimit(const ColumnSpec& spec, size_t component) {
  constexpr auto kDateLimits = std::to_array<size_t>({0, 366, 32, 8});
  return spec.kind == ColumnKind::kDate && component < kDateLimits.size() ? kDateLimits[component]
                                                                          : 0;
}

std::vector<std::vector<double>> ExpandNumericFeatures(const ColumnSpec& spec, const Column& column,
                                                       ParsedCells cells) {
  if (spec.kind == ColumnKind::kDate) return ExpandDateFeatures(spec.time_basis, std::move(cells));
  std::vector<std::vector<double>> features;
  if (GetNumericFeatureCount(spec) > 1) features = MakeSymbolIndicators(column, spec.unit_symbols);
  features.insert(features.begin(), std::move(cells.values));
  return features;
}

}  // namespace adagrow
