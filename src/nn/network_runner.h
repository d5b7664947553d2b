// Forward and backward execution of a network.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "adagrow/network.h"

namespace adagrow {

/// Runs a network on one thread. All its buffers are allocated on construction.
class NetworkRunner {
 public:
  /// `network` must outlive the runner. Backward requires `target`, the input of the loss.
  NetworkRunner(const Network& network, size_t max_batch_size, std::optional<Value> target = {});

  /// `features` has at most `max_batch_size` rows, and `links` has one view for each of the
  /// network's links. Setting `training_seed` enables dropout.
  void Forward(std::span<const float> weights, const FeatureView& features,
               std::span<const ConstMatrixView> links, std::optional<uint64_t> training_seed = {});

  /// Returns the activations of `value`, which are valid until the next call to Forward.
  [[nodiscard]] ConstMatrixView GetActivations(Value value) const {
    return stages_[value.node].values;
  }

  /// Returns the buffer to which the caller must write d loss / d target before Backward.
  [[nodiscard]] MatrixView GetTargetGradient() { return GetGradientView(0, target_); }
  /// Must follow a Forward with a `training_seed`. Overwrites the slots in `gradient` of every
  /// layer on which the target depends.
  void Backward(std::span<float> gradient, std::span<SparseGradient> table_gradients = {});

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Stage {
    Matrix storage;
    ConstMatrixView values;
    AlignedVector<float> scratch;
    std::vector<ConstMatrixView> inputs;
    size_t gradient_buffer =
        kNone;  ///< The index of the buffer that holds this node's output gradient.
    /// One buffer index for each input. A buffer other than the input node's `gradient_buffer` is
    /// temporary, and is accumulated into that one.
    std::vector<size_t> input_buffers;
    std::vector<MatrixView> input_gradients;
  };

  void PlanBackward();
  [[nodiscard]] Pass MakePass(size_t node);
  [[nodiscard]] MatrixView GetGradientView(size_t buffer, size_t node);

  const Network& network_;
  size_t target_;
  Pass pass_;
  std::vector<Stage> stages_;
  /// Reused between nodes whose gradients have disjoint lifetimes, so that they stay in cache.
  std::vector<AlignedVector<float>> gradient_buffers_;
};

}  // namespace adagrow
