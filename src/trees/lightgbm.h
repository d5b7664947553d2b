// The wrapper around LightGBM's C API. No other code calls LightGBM.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "adagrow/matrix.h"
#include "trees/flat_forest.h"

namespace adagrow {

/// Grows trees from caller-supplied gradients, on the calling thread. Methods throw
/// std::runtime_error if LightGBM fails.
class Booster {
 public:
  struct DataSource {
    std::function<Matrix(std::span<const size_t> rows)> read_rows;
    size_t rows_per_block = 0;              ///< Maximum number of rows to read in one call.
    std::function<bool()> should_continue;  ///< Called between blocks; false cancels reading.
  };

  /// `parameters` holds LightGBM parameters as space-separated "key=value" pairs.
  Booster(const DataSource& source, std::span<const size_t> training,
          std::span<const size_t> held_out, size_t output_count, const std::string& parameters);

  /// False if all columns are constant or reading was cancelled. No other method may then be
  /// called.
  [[nodiscard]] bool is_ready() const { return booster_ != nullptr; }

  /// Adds one tree per output, unless no tree can split. Both arguments have shape [rows, outputs].
  void TrainRound(ConstMatrixView gradient, ConstMatrixView hessian);
  [[nodiscard]] size_t GetRoundCount() const;

  /// out = initial_logits + the sum of the trees, for the held-out rows or the training rows.
  void Predict(bool is_held_out, ConstMatrixView initial_logits, MatrixView out);

  /// Returns `round_count` rounds in LightGBM's text model format, padded with NUL bytes.
  [[nodiscard]] std::string SerializeRounds(size_t first_round, size_t round_count) const;
  /// Appends the trees of the first `round_count` rounds to `writer`.
  void WriteTrees(size_t round_count, ForestWriter& writer) const;

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  size_t output_count_;
  Handle training_dataset_{nullptr, nullptr};
  Handle held_out_dataset_{nullptr, nullptr};
  Handle booster_{nullptr, nullptr};
  // These three buffers have LightGBM's layout, [outputs, rows].
  std::vector<float> gradient_;
  std::vector<float> hessian_;
  std::vector<double> scores_;
};

}  // namespace adagrow
