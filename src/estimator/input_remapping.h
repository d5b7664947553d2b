// Transfers the weights that depend on the input columns between networks with different columns.
#pragma once

#include <optional>

#include "adagrow/member.h"
#include "features/pipeline.h"

namespace adagrow {

/// One parameter of a member, and the pipeline whose features that member reads.
struct MemberParameter {
  const Member& member;
  const FeaturePipeline& pipeline;
  std::string name;
};

/// Returns the initial value of `target`, if it is an input embedding or the kernel of a dense
/// layer on the inputs, and `source` is of the same kind; otherwise nullopt. Weights of the
/// features that both networks read are copied. A new feature's kernel rows are 0, so that it
/// changes no output until it is trained, and its embeddings keep their values in `random_value`.
[[nodiscard]] std::optional<Matrix> RemapInputWeights(const MemberParameter& source,
                                                      const MemberParameter& target,
                                                      ConstMatrixView random_value);

}  // namespace adagrow
