// Derives TF_CONFIG from the environment variables of process launchers.
#pragma once

#include <string>

namespace adagrow {

/// Returns TF_CONFIG if it is set. Otherwise returns the equivalent JSON for a process started by
/// torchrun, mpirun or srun, or "" if there is no launcher. Throws a ConfigError if the launcher's
/// variables are invalid.
[[nodiscard]] std::string ReadTfConfigFromEnvironment();

}  // namespace adagrow
