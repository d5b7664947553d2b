// Parses a duration that is written like a time of day, as spreadsheets and SQL databases do.
#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "table/date_parser.h"

namespace adagrow {

/// Parses 36:00, 100:05:30.5 or -0:30 as seconds. Returns `nullopt` for a time of day from 0:00 to
/// 23:59, and for any other text.
[[nodiscard]] inline std::optional<double> ParseElapsedTime(std::string_view cell) {
  const bool is_negative = cell.starts_with('-');
  cell.remove_prefix(is_negative ? 1 : 0);
  uint32_t hours = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), hours);
  const std::string_view rest(end, cell.end());
  if (error != std::errc{} || (hours < 24 && !is_negative) || !rest.starts_with(':') ||
      rest.find_first_not_of("0123456789:.") != std::string::npos)
    return {};
  const auto time = ParseDateTime(std::string("1970-01-01 00").append(rest), DateOrder::kDayFirst);
  if (!time) return {};
  const double seconds = (3600.0 * hours) + (std::round(time->ToDays(false) * 86'400'000) / 1000);
  return is_negative ? -seconds : seconds;
}

}  // namespace adagrow
