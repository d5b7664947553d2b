#include "estimator/target_encoding_setup.h"

#include <numeric>

#include "support/parallel.h"

namespace adagrow {

std::shared_ptr<const TargetEncoder> AddTargetEncodings(const TrainOptions& options,
                                                        InferenceModel& model, Problem& problem) {
  auto encoder = std::make_shared<TargetEncoder>(problem.layout, problem.head, *problem.training,
                                                 options.seed, problem.groups);
  TargetEncodingTables tables = encoder->BuildTables();
  const size_t width = tables.GetWidth();
  if (width == 0) return nullptr;
  model.SetTargetEncodings(std::move(tables));
  problem.layout = model.pipeline.layout();
  problem.compute_target_encodings = [encoder](std::span<const size_t> source_rows,
                                               size_t encoding_count) {
    return encoder->EncodeOutOfFold(source_rows, encoding_count);
  };
  std::vector<size_t> all_rows(problem.training->row_count());
  std::ranges::iota(all_rows, 0);
  std::const_pointer_cast<Examples>(problem.training)->features.target_encodings =
      encoder->EncodeOutOfFold(all_rows, width);
  if (!problem.validation) return encoder;
  Features& features = std::const_pointer_cast<Examples>(problem.validation)->features;
  features.target_encodings = Matrix(features.categorical.rows(), width);
  model.target_encodings->LookUp(features.categorical, ResolveThreadCount(options.threads),
                                 features.target_encodings);
  return encoder;
}

}  // namespace adagrow
