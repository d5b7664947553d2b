// The inputs of a subnetwork in one fold. They depend on the fold's held-out labels only through
// early stopping and mixture weights.
#pragma once

#include "adagrow/member.h"
#include "adagrow/train_op.h"

namespace adagrow {

/// Holds, for all rows, the target encodings fitted on the fold's training rows and the outputs of
/// the parents' models for the same fold.
class FoldInputs {
 public:
  /// `problem` must outlive this object. If `is_cancelled` returns true, construction stops early
  /// and the object must not be used.
  FoldInputs(const Problem& problem, const Member& subnetwork, size_t fold_index,
             const std::function<bool()>& is_cancelled);

 private:
  friend class FoldBatch;

  const Problem& problem_;
  Matrix target_encodings_;
  std::vector<Matrix> links_;
};

/// A reusable buffer for up to `max_rows` rows of a FoldInputs.
class FoldBatch {
 public:
  /// `inputs` must outlive this object.
  FoldBatch(const FoldInputs& inputs, size_t max_rows);

  /// The result is valid until the next call. Does not allocate.
  Batch Gather(std::span<const size_t> rows);

 private:
  const FoldInputs& inputs_;
  Examples examples_;
  Matrix target_encodings_;
  std::vector<Matrix> links_;
  std::vector<ConstMatrixView> link_views_;
};

}  // namespace adagrow
