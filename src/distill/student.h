// The student's head, labels and search for distillation, where labels are the teacher's outputs.
#pragma once

#include "adagrow/options.h"
#include "adagrow/search.h"

namespace adagrow {

/// Returns the head whose labels are the predictions of `teacher`, with the same meaning of logits.
[[nodiscard]] Head MakeStudentHead(const Head& teacher);

/// Converts the teacher's `logits` to `labels` for `student`, a head from MakeStudentHead.
void WriteSoftLabels(const Head& student, ConstMatrixView logits, MatrixView labels);

/// Returns how many synthetic rows to add to `real_row_count` rows of `cells_per_row` features.
[[nodiscard]] size_t ComputeSyntheticRowCount(Preset preset, size_t real_row_count,
                                              size_t cells_per_row);

/// Returns the search for a one-fold `problem`: a network, then boosted trees on its residual. With
/// monotone constraints, the student has only trees.
[[nodiscard]] Search BuildStudentSearch(const TrainOptions& options, const Problem& problem);

}  // namespace adagrow
