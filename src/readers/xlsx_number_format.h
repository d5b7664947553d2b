// Number formats of xlsx cells, which alone distinguish dates, times and percentages from numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace adagrow {

struct XlsxNumberFormat {
  enum class Kind : uint8_t { kNumber, kPercent, kDate, kTime, kElapsedTime };

  /// Returns the built-in Excel format `id`, whose format code is not stored in the workbook.
  [[nodiscard]] static XlsxNumberFormat FromBuiltInId(size_t id);
  /// Parses a format code such as `dd/mm/yyyy` or `0.0%`.
  [[nodiscard]] static XlsxNumberFormat FromFormatCode(std::string_view code);

  /// Formats `value` as CSV text according to `kind`, without the rounding of the displayed cell.
  [[nodiscard]] std::string FormatValue(double value, bool uses_1904_epoch) const;

  Kind kind = Kind::kNumber;
  size_t min_digit_count = 0;  ///< Integers such as postal codes are zero-padded to this width.
};

}  // namespace adagrow
