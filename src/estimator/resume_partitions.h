// Keeps a resumed run on the columns that it began with, if its files are now in Hive partitions.
#pragma once

#include "adagrow/options.h"
#include "model/inference_model.h"

namespace adagrow {

/// If `paths` have partitions that `stored` has no column for, reads `table` again without them,
/// and passes a message that names them to `warn`.
void DropUnknownPartitions(const InferenceModel& stored,
                           const std::vector<std::filesystem::path>& paths,
                           const TrainOptions& options,
                           const std::function<void(const std::string&)>& warn, Table& table);

}  // namespace adagrow
