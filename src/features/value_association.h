// Tests how the distinct values of one column relate to other columns of the same table.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "adagrow/table.h"
#include "features/cell_parser.h"

namespace adagrow {

/// Summarizes each of the other columns by a few statistics in [0, 1], such as a number's rank or a
/// frequent value's indicator, and compares their means between values. Uses a sample of the rows.
class ValueAssociation {
 public:
  /// `cells` has a code for each row of `other_columns`.
  ValueAssociation(const DistinctCells& cells, std::span<const Column* const> other_columns);

  /// Whether the rows of the values `a` and `b` differ by more than chance explains.
  [[nodiscard]] bool AreSeparable(size_t a, size_t b) const;
  /// Likewise for the rows of `value`, and the rows of all `others` together.
  [[nodiscard]] bool IsSeparableFrom(size_t value, std::span<const size_t> others) const;

  /// Whether the other columns change gradually along `ordered_values`, as they do along a number
  /// but not along arbitrary codes. Returns nullopt if the evidence is insufficient.
  [[nodiscard]] std::optional<bool> IsOrdered(std::span<const size_t> ordered_values) const;

 private:
  struct Statistic {
    bool is_monotone = true;   ///< False for a further statistic of a numeric column.
    std::vector<double> sums;  ///< By value.
    std::vector<double> squared_sums;
  };

  void AddColumn(const Column& sample);
  void AddStatistic(std::span<const double> values, bool is_monotone);

  std::vector<uint32_t> sample_codes_;
  std::vector<double> counts_;  ///< Of the sample's rows, by value.
  std::vector<Statistic> statistics_;
};

/// Returns the columns of `table` except the one named `name`.
[[nodiscard]] std::vector<const Column*> GetOtherColumns(const Table& table,
                                                         const std::string& name);

}  // namespace adagrow
