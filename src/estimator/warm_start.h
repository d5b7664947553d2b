// Initializes new subnetworks from the weights of another model (`--warm-start-from`).
#pragma once

#include "adagrow/adanet_options.h"
#include "model/inference_model.h"

namespace adagrow {

/// Returns `fitted` with the column order and the scalers of `source`. A feature that the source
/// lacks, or in which it saw too little variation to fit a scaler, keeps its fitted scaler. Throws
/// an InputError if a column that the source reads is absent or has another type.
[[nodiscard]] FeaturePipeline AlignPipeline(const FeaturePipeline& fitted,
                                            const FeaturePipeline& source);

/// Returns initial weights for each of `subnetworks`, whose features come from `pipeline`. The
/// weights are copied from the latest member of `source` with the same builder name. Variables are
/// named `{builder}/{parameter}`. Input weights are matched by column, and embedding rows by
/// category value. Calls `warn` with the subnetworks that get no weights, unless `options` selects.
[[nodiscard]] std::vector<Weights> BuildWarmStartWeights(
    const WarmStartOptions& options, const InferenceModel& source, const FeaturePipeline& pipeline,
    const Members& subnetworks, const std::function<void(const std::string&)>& warn);

}  // namespace adagrow
