// The training options that distillation accepts.
#pragma once

#include "options/option_schema.h"

namespace adagrow {

/// Whether Distill uses the option `spec`. Distill throws an InputError if any other option is set.
[[nodiscard]] bool AppliesToDistill(const OptionSpec& spec);

}  // namespace adagrow
