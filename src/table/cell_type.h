// Coarse classification of a text cell, for detecting headers and non-data rows.
#pragma once

#include <cstdint>
#include <string_view>

#include "table/date_parser.h"
#include "table/number_parser.h"

namespace adagrow {

/// `kNumberOrDate` is any cell that parses as either; `kText` is any other non-missing cell.
enum class CellType : uint8_t { kMissing, kNumberOrDate, kText };

[[nodiscard]] inline CellType ClassifyCell(std::string_view cell) {
  if (IsMissingToken(cell)) return CellType::kMissing;
  return ParseNumber(cell, DecimalMark::kPoint) || IsDate(cell) ? CellType::kNumberOrDate
                                                                : CellType::kText;
}

}  // namespace adagrow
