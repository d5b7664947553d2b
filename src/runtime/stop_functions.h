// The built-in stop function `targets_met`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace adagrow {

inline constexpr std::string_view kTargetsMetName = "targets_met";

/// Returns the metrics that `params` of `targets_met` names. Throws an InputError if it is invalid.
[[nodiscard]] std::vector<std::string> GetTargetMetricNames(const std::string& params);

}  // namespace adagrow
