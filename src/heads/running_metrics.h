// Streaming metrics in bounded memory. docs/reference/streaming.md states the accuracy of each.
#pragma once

#include <vector>

#include "adagrow/head.h"
#include "heads/keyed_sample.h"

namespace adagrow {

/// Returns `gauc` for each binary head: the mean of the per-user AUCs, weighted by each user's
/// total row weight, over users with both classes. `user_keys` has one key for each row; 0 means no
/// user.
[[nodiscard]] Metrics ComputeGroupAuc(const Head& head, ConstMatrixView logits, Targets targets,
                                      std::span<const uint64_t> user_keys);

class RunningMetrics {
 public:
  explicit RunningMetrics(Head head);

  /// `user_keys` may be empty.
  void Add(ConstMatrixView logits, Targets targets, std::span<const uint64_t> user_keys);

  [[nodiscard]] size_t row_count() const { return row_count_; }
  [[nodiscard]] double GetTotalWeight(size_t part_index) const {
    return accumulators_.at(part_index).weight;
  }
  /// Returns the metrics of Head::ComputeMetricsWithLoss, plus calibration, group AUC and sampling
  /// statistics. The example weights of head i are treated as multiplied by `weight_factors[i]`.
  [[nodiscard]] Metrics ComputeMetrics(std::span<const double> weight_factors) const;

 private:
  /// A histogram bin: the rows of one class whose logits are in one interval.
  struct Bin {
    double weight = 0;
    double weighted_logit_sum = 0;  ///< Σ weight * logit.
  };
  struct HeadAccumulator {
    Head head;
    double weight = 0;
    Metrics sums;           ///< Weighted sums of the metrics that are weighted means.
    std::vector<Bin> bins;  ///< Binary heads only: a negative and a positive bin for each interval.
  };

  [[nodiscard]] Metrics ComputeHistogramMetrics(const HeadAccumulator& part) const;

  Head head_;
  std::vector<HeadAccumulator> accumulators_;
  size_t row_count_ = 0;
  KeyedSample sample_;
  KeyedSample user_sample_;
};

}  // namespace adagrow
