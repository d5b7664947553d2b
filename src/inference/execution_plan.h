// The execution plan for the terms of an ensemble that are not plain trees.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "inference/flattened_ensemble.h"

namespace adagrow {

/// The layers that `terms` depend on, as a flat list with all buffer offsets assigned. Dense layers
/// use packed weights, and other layers run unchanged. Immutable.
class ExecutionPlan {
 public:
  static constexpr size_t kMaxRows = 128;

  /// One thread's buffers. They never shrink.
  struct Workspace {
    AlignedVector<float> values;
    AlignedVector<float> scratch;
    std::vector<ConstMatrixView> inputs;
  };

  ExecutionPlan(std::vector<EnsembleTerm> terms, std::optional<size_t> fold);

  /// Adds the terms to `logits`, which has at most kMaxRows rows.
  void AddLogits(const FeatureView& features, Workspace& workspace, MatrixView logits) const;

  /// The estimated cost of one row of a batch, in FLOP equivalents.
  [[nodiscard]] double cost_flops() const { return cost_flops_; }

 private:
  /// A matrix in Workspace::values that starts at the float `offset * row_count`.
  struct BufferSlice {
    size_t offset = 0;
    size_t width = 0;
    size_t stride = 0;
  };
  struct Step {
    std::shared_ptr<const Layer> layer;
    std::vector<BufferSlice> inputs;
    BufferSlice output;
  };
  /// One of a member's models. Adds its outputs, times `model_weight`, to the member's means.
  struct ModelPlan {
    std::span<const float> weights;
    float model_weight = 1;
    std::vector<Step> steps;
    std::vector<std::pair<BufferSlice, BufferSlice>> results;
  };
  /// For each value that is read outside its member, the slice for its mean over the models.
  using MeanSlices = std::map<std::pair<const Member*, size_t>, BufferSlice>;

  void AddMember(const Member& member, const MeanSlices& mean_slices, std::optional<size_t> fold);

  std::vector<EnsembleTerm> terms_;
  std::vector<BufferSlice> term_slices_;
  std::vector<ModelPlan> model_plans_;
  size_t mean_floats_per_row_ = 0;  ///< The means start the buffer. All models reuse the remainder.
  size_t total_floats_per_row_ = 0;
  size_t scratch_float_count_ = 0;
  double cost_flops_ = 0;
};

/// Computes `destination += factors ⊙ source` for each row.
void AddScaledColumns(std::span<const float> factors, ConstMatrixView source,
                      MatrixView destination);

}  // namespace adagrow
