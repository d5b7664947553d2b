#include "search/kfold/fold_inputs.h"

#include "ensemble/frozen_graph.h"
#include "ensemble/member_graph.h"
#include "kernels/gather.h"
#include "nn/layer_kinds.h"

namespace adagrow {
namespace {

size_t CountTargetEncodingsRead(const Member& member) {
  size_t max_count = 0;
  for (const Network::Node& node : member.network->nodes()) {
    if (node.settings.contains(kTargetEncodingCountSetting))
      max_count = std::max(max_count, CountAt(node.settings, kTargetEncodingCountSetting));
  }
  return max_count;
}

FeatureLayout RemoveTargetEncodings(FeatureLayout layout) {
  layout.target_encoding_count = 0;
  return layout;
}

}  // namespace

FoldInputs::FoldInputs(const Problem& problem, const Member& subnetwork, size_t fold_index,
                       const std::function<bool()>& is_cancelled)
    : problem_(problem) {
  constexpr size_t kBlockRows = 2048;
  const size_t row_count = problem.training->row_count();
  size_t width = CountTargetEncodingsRead(subnetwork);
  for (const auto& ancestor : CollectWithAncestors(subnetwork.parents))
    width = std::max(width, CountTargetEncodingsRead(*ancestor));
  target_encodings_ =
      width > 0 ? problem.compute_target_encodings(problem.folds[fold_index].training, width)
                : Matrix(row_count, 0);

  const std::vector<MemberOutput> linked = GetLinkedOutputs(subnetwork);
  if (linked.empty()) return;
  for (const MemberOutput& output : linked) links_.emplace_back(row_count, output.width());
  FeatureView features = problem.training->features.AsView();
  features.target_encodings = target_encodings_;
  FrozenGraph graph(linked, std::min(kBlockRows, row_count), {}, fold_index);
  for (size_t first_row = 0; first_row < row_count && !is_cancelled(); first_row += kBlockRows) {
    const size_t block_row_count = std::min(kBlockRows, row_count - first_row);
    graph.Run(features.SliceRows(first_row, block_row_count));
    for (size_t i = 0; i < links_.size(); ++i)
      CopyRows(graph.GetResult(i), links_[i].AsView().SliceRows(first_row, block_row_count));
  }
}

FoldBatch::FoldBatch(const FoldInputs& inputs, size_t max_rows)
    : inputs_(inputs),
      examples_(RemoveTargetEncodings(inputs.problem_.layout), max_rows,
                inputs.problem_.head.label_width()),
      target_encodings_(max_rows, inputs.target_encodings_.columns()),
      link_views_(inputs.links_.size()) {
  for (const Matrix& link : inputs.links_) links_.emplace_back(max_rows, link.columns());
}

Batch FoldBatch::Gather(std::span<const size_t> rows) {
  examples_.Gather(*inputs_.problem_.training, rows);
  GatherRows(inputs_.target_encodings_, rows, target_encodings_);
  for (size_t i = 0; i < links_.size(); ++i) {
    adagrow::GatherFloatRows(inputs_.links_[i], rows, links_[i]);
    link_views_[i] = links_[i].AsView().SliceRows(0, rows.size());
  }
  FeatureView features = examples_.features.AsView();
  features.target_encodings = target_encodings_;
  return {features.SliceRows(0, rows.size()), examples_.labels.AsView().SliceRows(0, rows.size()),
          link_views_};
}

}  // namespace adagrow
