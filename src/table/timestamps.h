// Converts counts of ticks since 1970 to timestamps, and formats timestamps.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adagrow/table.h"

namespace adagrow {

inline constexpr int64_t kSecondsInDay = 86'400;

/// Splits `value` into a quotient, rounded down, and a remainder in [0, Divisor).
template <int64_t Divisor>
[[nodiscard]] constexpr std::pair<int64_t, int64_t> DivideRoundingDown(int64_t value) {
  const int64_t remainder = value % Divisor;
  const int64_t borrow = remainder < 0 ? 1 : 0;
  return {(value / Divisor) - borrow, remainder + (borrow * Divisor)};
}

/// Converts `ticks` of 10^-`fraction_digit_count` seconds, where that count is 0, 3, 6 or 9.
/// INT64_MIN is a missing value.
[[nodiscard]] std::vector<Timestamp> ConvertTicks(std::span<const int64_t> ticks,
                                                  uint8_t fraction_digit_count);

/// Converts `timestamps` from UTC to the local time of `zone_name`: an IANA name, or an offset such
/// as Z, +01:00 or GMT+01:00. Throws an InputError that names `column_name` for any other.
void ApplyTimeZone(std::string_view zone_name, std::string_view column_name,
                   std::span<Timestamp> timestamps);

/// Whether `timestamp` is in the years 0 to 9999.
[[nodiscard]] constexpr bool IsInCalendarRange(const Timestamp& timestamp) {
  return timestamp.second >= -62'167'219'200 && timestamp.second < 253'402'300'800;
}

/// Formats the date, the time or both, as `type` selects: 2024-01-31 18:05:00.000+0100. A missing
/// value becomes "".
[[nodiscard]] std::string FormatTimestamp(const Timestamp& timestamp, ColumnType type,
                                          uint8_t fraction_digit_count);

}  // namespace adagrow
