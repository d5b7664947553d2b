// The parts of the options schema. Each function appends its options to `schema`.
#pragma once

#include <vector>

#include "adagrow/options.h"
#include "options/option_schema.h"

namespace adagrow {
namespace option_table {

void AddHeadOptions(std::vector<OptionSpec>& schema);
void AddGeneralOptions(std::vector<OptionSpec>& schema);
void AddValidationOptions(std::vector<OptionSpec>& schema);
void AddStreamOptions(std::vector<OptionSpec>& schema);
void AddAdanetOptions(std::vector<OptionSpec>& schema);
void AddRuntimeOptions(std::vector<OptionSpec>& schema);

}  // namespace option_table

/// Throws an InputError if no label is set, or if top-level label options conflict with `[[head]]`.
void ValidateLabelOptions(const TrainOptions& options);

}  // namespace adagrow
