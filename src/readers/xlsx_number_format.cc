#include "readers/xlsx_number_format.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "support/text.h"

namespace adagrow {
namespace {

constexpr int64_t kMillisecondsPerDay = 86'400'000;
constexpr double kSerialDateLimit = 2'958'466;  // Serial number of 10000-01-01.
/// A value of ten years or more under a time-of-day format is a date, and a smaller one a duration.
constexpr double kMinHiddenSerialDate = 3653;

std::string FormatClockTime(int64_t milliseconds) {
  if (milliseconds < 0) return "-" + FormatClockTime(-milliseconds);
  const int64_t seconds = milliseconds / 1000;
  const std::string time_text =
      fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return milliseconds % 1000 == 0 ? time_text
                                  : fmt::format("{}.{:03}", time_text, milliseconds % 1000);
}

std::string FormatSerialDate(int64_t milliseconds, bool uses_1904_epoch) {
  using std::chrono::days;
  using std::chrono::sys_days;
  using std::chrono::year;
  const int64_t time_of_day_ms =
      ((milliseconds % kMillisecondsPerDay) + kMillisecondsPerDay) % kMillisecondsPerDay;
  const int64_t serial = (milliseconds - time_of_day_ms) / kMillisecondsPerDay;
  // Excel's 1900 date system includes the nonexistent 1900-02-29, as serial number 60.
  const sys_days epoch = uses_1904_epoch ? year(1904) / 1 / 1
                                         : year(1899) / 12 / (serial > 0 && serial < 60 ? 31 : 30);
  const std::chrono::year_month_day date(epoch + days(serial));
  return fmt::format("{:04}-{:02}-{:02}{}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()},
                     time_of_day_ms == 0 ? "" : " " + FormatClockTime(time_of_day_ms));
}

}  // namespace

XlsxNumberFormat XlsxNumberFormat::FromBuiltInId(size_t id) {
  const auto is_in_range = [&](size_t min_id, size_t max_id) {
    return id >= min_id && id <= max_id;
  };
  if (is_in_range(9, 10)) return {Kind::kPercent};
  if (id == 46) return {Kind::kElapsedTime};
  if (is_in_range(18, 21) || is_in_range(32, 33) || is_in_range(45, 47)) return {Kind::kTime};
  if (is_in_range(14, 22) || is_in_range(27, 36) || is_in_range(50, 58)) return {Kind::kDate};
  return {};
}

XlsxNumberFormat XlsxNumberFormat::FromFormatCode(std::string_view code) {
  std::string specifiers;  // The first section of `code`, without literals, colors and locales.
  for (size_t i = 0; i < code.size() && code[i] != ';'; ++i) {
    const bool is_duration =
        code.substr(i + 1).find_first_of("hHs") == 0 || code.substr(i + 1).starts_with("mm");
    if (code[i] == '"' || (code[i] == '[' && !is_duration)) {
      i = std::min(code.find(code[i] == '"' ? '"' : ']', i + 1), code.size());
    } else if (code[i] == '\\' || code[i] == '_' || code[i] == '*') {
      ++i;
    } else {
      specifiers += ToLowerAscii(code[i]);
    }
  }
  const auto contains_any = [&](const char* characters) {
    return specifiers.find_first_of(characters) != std::string::npos;
  };
  if (specifiers == "general" || specifiers == "standard") return {};
  if (contains_any("dy") || (contains_any("m") && !contains_any("hs["))) return {Kind::kDate};
  if (contains_any("[")) return {Kind::kElapsedTime};
  if (contains_any("hs")) return {Kind::kTime};
  if (contains_any("%")) return {Kind::kPercent};
  constexpr size_t kMaxPaddedWidth = 20;
  const bool is_all_zeros = specifiers.find_first_not_of('0') == std::string::npos;
  return {.min_digit_count = is_all_zeros ? std::min(specifiers.size(), kMaxPaddedWidth) : 0};
}

std::string XlsxNumberFormat::FormatValue(double value, bool uses_1904_epoch) const {
  if (kind == Kind::kPercent) return fmt::format("{:.15g}%", value * 100);
  if (kind != Kind::kNumber && std::abs(value) < kSerialDateLimit) {
    const int64_t milliseconds = std::llround(value * kMillisecondsPerDay);
    const bool is_date =
        kind == Kind::kDate || (kind == Kind::kTime && value >= kMinHiddenSerialDate);
    return is_date ? FormatSerialDate(milliseconds, uses_1904_epoch)
                   : FormatClockTime(milliseconds);
  }
  const bool is_zero_padded = min_digit_count > 1 && value >= 0 && value == std::floor(value);
  return is_zero_padded ? fmt::format("{:0{}.0f}", value, min_digit_count) : fmt::to_string(value);
}

}  // namespace adagrow
