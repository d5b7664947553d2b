#include "search/scorer.h"

#include "kernels/blas1.h"

namespace adagrow {
namespace {

FeatureView SliceFirstBatches(const Examples& examples, size_t batch_size,
                              std::optional<size_t> max_batches) {
  const FeatureView all = examples.features.AsView();
  return !max_batches || *max_batches > all.row_count() / batch_size
             ? all
             : all.SliceRows(0, *max_batches * batch_size);
}

}  // namespace

Scorer::Scorer(const Search& search, Head head, std::shared_ptr<const Examples> examples,
               std::optional<size_t> max_batches, size_t thread_count)
    : head_(std::move(head)),
      metric_fn_(search.parts.metric_fn),
      examples_(std::move(examples)),
      features_(SliceFirstBatches(*examples_, search.batch_size, max_batches)),
      outputs_(features_, thread_count) {
  for (size_t first_row = 0; first_row < features_.row_count(); first_row += search.batch_size) {
    batch_sizes_.push_back(std::min(search.batch_size, features_.row_count() - first_row));
  }
}

ConstMatrixView Scorer::GetLogits(const std::shared_ptr<const Member>& member) {
  outputs_.GetOrCompute(
      GetLinkedOutputs(*member));  // Cached, since later candidates reuse most of them.
  return outputs_.GetOrCompute(MemberOutput(member));
}

Metrics Scorer::ComputeMetrics(const Ensemble& ensemble) {
  return ComputeMetrics(GetLogits(ensemble.mixture), ensemble.penalty);
}

Metrics Scorer::ComputeMetrics(const std::shared_ptr<const Member>& subnetwork,
                               const Ensemble* offset) {
  Matrix logits = ToMatrix(GetLogits(subnetwork));
  if (offset != nullptr) AddScaledMatrix(1, GetLogits(offset->mixture), logits);
  Metrics metrics = ComputeMetrics(logits, 0);
  metrics.erase("adanet_loss");
  return metrics;
}

Metrics Scorer::ComputeMetrics(ConstMatrixView logits, double penalty) const {
  Metrics metrics;
  if (metric_fn_) metrics = metric_fn_(features_, targets(), head_.Predict(logits));
  metrics.merge(head_.ComputeMetricsWithLoss(logits, targets(), batch_sizes_));
  double loss_sum = 0;
  for (size_t first_row = 0; const size_t row_count : batch_sizes_) {
    loss_sum += head_.ComputeLoss(logits.SliceRows(first_row, row_count),
                                  targets().SliceRows(first_row, row_count));
    first_row += row_count;
  }
  metrics["adanet_loss"] = (loss_sum / static_cast<double>(batch_sizes_.size())) + penalty;
  return metrics;
}

}  // namespace adagrow
