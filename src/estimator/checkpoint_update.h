// Copies the state of the search loop into a checkpoint.
#pragma once

#include "search/search_loop.h"
#include "storage/checkpoint.h"

namespace adagrow {

/// Copies the state of `growth` into `checkpoint`, except for the metrics and the stop reason.
void UpdateCheckpointFromSearch(SearchLoop& growth, Checkpoint& checkpoint);

/// Returns a suffix for the stop reason that describes a model whose first iteration has not
/// finished.
[[nodiscard]] std::string DescribeUnfinishedModel(const Checkpoint& checkpoint);

/// Whether `stop_reason` is a signal or Ctrl-C, which suspends a run instead of ending it.
[[nodiscard]] bool IsInterruption(std::string_view stop_reason);

}  // namespace adagrow
