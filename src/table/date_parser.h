// Parses dates and times in common human-readable formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "adagrow/choices.h"

namespace adagrow {

inline constexpr auto kMonthNames =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});

/// Default upper bound of the 100-year window for two-digit years.
inline constexpr int kDefaultMaxYear = 2049;

/// A local date and time, with its offset from UTC if that is known.
struct DateTime {
  int64_t day = 0;                    ///< Since 1970-01-01.
  int32_t second = 0;                 ///< Since midnight.
  double fraction = 0;                ///< Of a second.
  std::optional<int32_t> utc_offset;  ///< In seconds east of Greenwich.

  /// Returns days since 1970-01-01, with the time of day as the fractional part. If `in_utc` is
  /// set, any offset is applied.
  [[nodiscard]] double ToDays(bool in_utc) const {
    return static_cast<double>(day) +
           ((second - (in_utc ? utc_offset.value_or(0) : 0) + fraction) / 86'400);
  }
};

/// Returns `nullopt` if `cell` is not a date. Accepts 2024-01-31, 2024/1/31, 31.01.2024, 1/31/24,
/// 31-Jan-2024 and January 31, 2024, each with an optional time. A time may have AM or PM, or an
/// offset. `order` applies only if day and month are both numeric and precede the year. A two-digit
/// year maps into the 100 years that end with `max_year`.
[[nodiscard]] std::optional<DateTime> ParseDateTime(std::string_view cell, DateOrder order,
                                                    int max_year = kDefaultMaxYear);

/// Returns ParseDateTime's local time in days since 1970-01-01.
[[nodiscard]] std::optional<double> ParseDate(std::string_view cell, DateOrder order,
                                              int max_year = kDefaultMaxYear);

/// Whether `cell` parses as a date in either day-first or month-first order.
[[nodiscard]] bool IsDate(std::string_view cell);

}  // namespace adagrow
