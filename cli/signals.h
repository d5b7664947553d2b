// SIGINT and SIGTERM handling for graceful shutdown.
#pragma once

#include <atomic>
#include <memory>

#include "adagrow/hooks.h"

namespace adagrow::cli {

/// Installs handlers for SIGINT and SIGTERM, and returns the variable in which they store the
/// signal number. A second signal kills the process, unless it follows the first within 0.1 s:
/// `timeout` signals both its child and the process group.
[[nodiscard]] const std::atomic<int>& InstallStopSignalHandlers();

/// Returns a hook that stops training on SIGINT or SIGTERM. The handlers are installed when
/// training begins, so a signal during data loading still terminates the process.
[[nodiscard]] std::shared_ptr<Hook> MakeDeferredSignalHook();

}  // namespace adagrow::cli
