#include "model/batch_predictor.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "features/cell_parser.h"

namespace adagrow {

bool BatchPredictor::InfersDateOrder(const Table& table) const {
  const std::vector<ColumnSpec>& specs = model_->pipeline.columns();
  if (options_.date_order || !std::ranges::contains(specs, ColumnKind::kDate, &ColumnSpec::kind))
    return false;
  const std::vector<const Column*> columns = model_->pipeline.FindColumns(table);
  return std::ranges::any_of(std::views::zip(specs, columns), [](const auto& pair) {
    const auto& [spec, column] = pair;
    return spec.kind == ColumnKind::kDate && column != nullptr && !AreAllYearFirst(*column);
  });
}

void BatchPredictor::Predict(const Table& table) {
  constexpr size_t kMaxBatchFeatureCount = size_t{1} << 20;
  constexpr size_t kMinBatchRowCount = 1024;
  // Copying the model would take longer than predicting a few rows.
  if ((table.row_count() > kMinBatchRowCount || !batches_.empty()) && InfersDateOrder(table)) {
    InferenceModel& copy = model_copy_ ? *model_copy_ : model_copy_.emplace(*model_);
    copy.pipeline.UpdateDateOrders(table, !batches_.empty());
    model_ = &copy;
  }
  const FeatureLayout& layout = model_->pipeline.layout();
  const size_t feature_count = layout.numeric_feature_count + layout.cardinalities.size() +
                               layout.target_encoding_count + model_->label.head().dimension();
  const size_t batch_row_count = std::max(kMinBatchRowCount, kMaxBatchFeatureCount / feature_count);
  if (table.row_count() <= batch_row_count) {
    PredictBatch(table);
    return;
  }
  for (size_t first_row = 0; first_row < table.row_count(); first_row += batch_row_count) {
    std::vector<size_t> rows(std::min(batch_row_count, table.row_count() - first_row));
    std::ranges::iota(rows, first_row);
    PredictBatch(table.SelectRows(rows));
  }
}

void BatchPredictor::PredictBatch(const Table& table) {
  batches_.push_back(model_->Predict(table, options_));
  options_.warn = nullptr;  // Column drift is checked on the first batch only.
}

Predictions BatchPredictor::Finish() && {
  if (batches_.size() == 1) return std::move(batches_.front());
  size_t row_count = 0;
  for (const Predictions& batch : batches_) row_count += batch.row_count();
  const auto concatenate = [&]<class T>(size_t head, Array2D<T> HeadPredictions::* field) {
    Array2D<T> all(row_count, (batches_.front().heads[head].*field).columns());
    auto next = all.AsSpan().begin();
    for (const Predictions& batch : batches_)
      next = std::ranges::copy((batch.heads[head].*field).AsSpan(), next).out;
    return all;
  };
  Predictions predictions = batches_.front();
  for (size_t head = 0; head < predictions.heads.size(); ++head) {
    predictions.heads[head].values = concatenate(head, &HeadPredictions::values);
    predictions.heads[head].decisions = concatenate(head, &HeadPredictions::decisions);
  }
  return predictions;
}

}  // namespace adagrow
