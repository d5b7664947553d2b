// Removes the optimism of early stopping from a fold's held-out logits, without more training.
#pragma once

#include <array>
#include <vector>

#include "adagrow/problem.h"

namespace adagrow {

/// Whether a run keeps cross-fitted logits. With more values the optimism is negligible.
[[nodiscard]] inline bool UsesCrossFitting(const Problem& problem) {
  return problem.training->row_count() * problem.head.dimension() <= size_t{1} << 22;
}

/// Splits the held-out rows into stratified parts. Each part keeps its logits from the epoch or
/// round with the lowest loss on the other parts.
class CrossFittedStopping {
 public:
  /// Does nothing unless UsesCrossFitting and `fold` is a scoring fold.
  CrossFittedStopping(const Problem& problem, const Fold& fold);

  /// Takes the held-out logits of the next epoch or round.
  void Observe(ConstMatrixView logits);

  /// Returns the logits of the held-out rows, or an empty matrix if none were observed.
  [[nodiscard]] Matrix TakeLogits() { return std::move(logits_); }

 private:
  static constexpr size_t kPartCount = 4;

  Head head_;
  std::vector<size_t> order_;  ///< Indices into the held-out rows, sorted by part.
  std::array<size_t, kPartCount + 1> part_offsets_{};  ///< Into `order_`.
  std::array<double, kPartCount> min_losses_{};
  Labels sorted_labels_;
  Matrix sorted_logits_;
  Matrix logits_;
};

}  // namespace adagrow
