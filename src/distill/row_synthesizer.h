// Data augmentation for distillation.
#pragma once

#include <optional>
#include <vector>

#include "features/pipeline.h"
#include "kernels/random.h"

namespace adagrow {

/// Generates synthetic rows that resemble those of a table, for a teacher to label. Each is a real
/// row in which some cells are copied from nearest neighbors; a numeric cell may instead be a
/// random point on the line through its own value and the neighbor's.
class RowSynthesizer {
 public:
  /// `features` is `table` encoded by `pipeline`. `table` and `pipeline` must outlive this object.
  RowSynthesizer(const Table& table, const FeaturePipeline& pipeline, const Features& features,
                 uint64_t seed);

  /// Returns the next `row_count` synthetic rows, with all columns of the table.
  [[nodiscard]] Table GenerateRows(size_t row_count);

 private:
  struct RowPlan {
    size_t base_row;            ///< The index of the real row to start from.
    float replace_probability;  ///< The probability that a cell is replaced.
  };

  [[nodiscard]] size_t SampleDonorRow(const RowPlan& plan);
  [[nodiscard]] Column GenerateDiscreteColumn(size_t column_index, std::span<const RowPlan> plans);
  [[nodiscard]] Column GenerateContinuousColumn(size_t column_index,
                                                std::span<const RowPlan> plans);

  /// A numeric column with at least 50 distinct values.
  struct ContinuousColumn {
    std::vector<double> values;  ///< Empty for any other column.
    double min_value = 0;
    double max_value = 0;
    bool is_integer = false;
  };

  const Table& table_;
  Random random_;
  std::vector<ContinuousColumn> continuous_columns_;  ///< One entry per column of the table.
  /// Per column: the vocabulary entries that do not occur in the table; nullopt unless categorical.
  std::vector<std::optional<std::vector<std::string_view>>> absent_values_;
  Array2D<uint32_t> neighbors_;
  double duplicate_probability_;  ///< The probability that a synthetic row is an exact copy of a
                                  ///< real row.
};

}  // namespace adagrow
