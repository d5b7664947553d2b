// Computes the metrics of ensembles and subnetworks.
#pragma once

#include "adagrow/search.h"
#include "ensemble/output_cache.h"

namespace adagrow {

/// Computes metrics on one input, and caches the members' outputs.
class Scorer {
 public:
  /// Uses the first `max_batches` batches of `examples`, or all rows if unset.
  Scorer(const Search& search, Head head, std::shared_ptr<const Examples> examples,
         std::optional<size_t> max_batches, size_t thread_count);

  /// Returns the metrics of the head and of `metric_fn`, plus `adanet_loss`.
  [[nodiscard]] Metrics ComputeMetrics(const Ensemble& ensemble);
  /// `offset` is the ensemble whose residual `subnetwork` learned, or null.
  [[nodiscard]] Metrics ComputeMetrics(const std::shared_ptr<const Member>& subnetwork,
                                       const Ensemble* offset);
  /// Scores precomputed `logits`, which have one row per row of features().
  [[nodiscard]] Metrics ComputeMetrics(ConstMatrixView logits, double penalty) const;

  /// These replace the labels and the head in later calls.
  void SetLabels(Labels labels) { labels_ = std::move(labels); }
  void SetHead(Head head) { head_ = std::move(head); }

  [[nodiscard]] ConstMatrixView GetLogits(const std::shared_ptr<const Member>& member);
  [[nodiscard]] const FeatureView& features() const { return features_; }
  [[nodiscard]] Targets targets() const {
    return (labels_ ? *labels_ : examples_->labels).AsView().SliceRows(0, features_.row_count());
  }
  [[nodiscard]] OutputCache& outputs() { return outputs_; }

 private:
  Head head_;
  MetricFn metric_fn_;
  std::shared_ptr<const Examples> examples_;
  std::optional<Labels> labels_;
  FeatureView features_;
  std::vector<size_t> batch_sizes_;
  OutputCache outputs_;
};

}  // namespace adagrow
