#include "search/kfold/cross_fitted_stopping.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dataset/folds.h"

namespace adagrow {

CrossFittedStopping::CrossFittedStopping(const Problem& problem, const Fold& fold)
    : head_(problem.head) {
  if (!UsesCrossFitting(problem) || !fold.is_scoring_fold) return;
  std::vector<float> strata;
  std::vector<uint32_t> groups;
  for (const size_t row : fold.held_out) {
    strata.push_back(problem.training->labels.values(row, 0));
    if (!problem.groups.empty()) groups.push_back(problem.groups[row]);
  }
  const std::vector<size_t> parts = PartitionSmallGroups(strata, groups, kPartCount, 0);
  std::vector<size_t> rows;
  for (size_t part = 0; part < kPartCount; ++part) {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] != part) continue;
      order_.push_back(i);
      rows.push_back(fold.held_out[i]);
    }
    part_offsets_.at(part + 1) = order_.size();
  }
  min_losses_.fill(HUGE_VAL);
  sorted_labels_ = GatherLabels(problem.training->labels, rows);
  sorted_logits_ = Matrix(rows.size(), head_.dimension());
}

void CrossFittedStopping::Observe(ConstMatrixView logits) {
  if (order_.empty()) return;
  if (logits_.rows() == 0) logits_ = ToMatrix(logits);
  for (size_t i = 0; i < order_.size(); ++i) {
    for (size_t c = 0; c < logits.columns; ++c) sorted_logits_(i, c) = logits(order_[i], c);
  }
  std::array<double, kPartCount> losses{};
  for (size_t part = 0; part < kPartCount; ++part) {
    const size_t offset = part_offsets_.at(part);
    const size_t count = part_offsets_.at(part + 1) - offset;
    losses.at(part) = head_.ComputeLossSum(sorted_logits_.AsView().SliceRows(offset, count),
                                           sorted_labels_.AsView().SliceRows(offset, count));
  }
  const double total_loss = std::reduce(losses.begin(), losses.end());
  for (size_t part = 0; part < kPartCount; ++part) {
    const double other_loss = total_loss - losses.at(part);
    if (!(other_loss <= min_losses_.at(part))) continue;
    min_losses_.at(part) = other_loss;
    for (size_t i = part_offsets_.at(part); i < part_offsets_.at(part + 1); ++i) {
      for (size_t c = 0; c < logits.columns; ++c) logits_(order_[i], c) = sorted_logits_(i, c);
    }
  }
}

}  // namespace adagrow
