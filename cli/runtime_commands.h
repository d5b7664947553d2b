// The `watch` and `cluster` commands.
#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace adagrow::cli {

/// Waits until the event files under `arguments.model_dir` trigger a stop rule. Then runs
/// `command`, or writes the stop file if `command` is empty. If `once`, checks without waiting.
void RunWatch(const Arguments& arguments, std::vector<std::string> command, bool once);

/// Prints the resolved TF_CONFIG of this process.
void RunCluster(const Arguments& arguments);

}  // namespace adagrow::cli
