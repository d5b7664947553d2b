// Parses a time of day without a date, which is treated as a number with a dedicated unit.
#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "features/elapsed_time.h"
#include "table/date_parser.h"

namespace adagrow {

/// The `ColumnSpec::unit` of a time-of-day column. This string is stored in models.
inline constexpr std::string_view kTimeOfDayUnit = "seconds since midnight";

/// Returns the seconds of `time`, which is on 1970-01-01, rounded to milliseconds.
[[nodiscard]] inline double GetSecondsSinceMidnight(const DateTime& time, bool in_utc) {
  return std::round(time.ToDays(in_utc) * 86'400'000) / 1000;
}

/// Parses 18:05, 18:05:30.5 or 6:05 PM as seconds since midnight. Applies an offset if `in_utc`.
[[nodiscard]] inline std::optional<double> ParseTimeOfDay(std::string_view cell,
                                                          bool in_utc = false) {
  if (const std::optional<double> seconds = ParseElapsedTime(cell)) return seconds;
  if (cell.find(':') > 2) return {};
  const auto time = ParseDateTime(std::string("1970-01-01 ").append(cell), DateOrder::kDayFirst);
  return time ? std::optional(GetSecondsSinceMidnight(*time, in_utc)) : std::nullopt;
}

}  // namespace adagrow
