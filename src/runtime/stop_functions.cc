// The built-in stop functions, which a TOML file or the command line can select by name.
#include "runtime/stop_functions.h"

#include <algorithm>

#include "adagrow/early_stopping.h"
#include "support/json.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

struct MetricTarget {
  std::string metric;
  double threshold = 0;
  bool is_higher_better = false;

  [[nodiscard]] bool IsMetBy(const Metrics& metrics) const {
    const auto found = metrics.find(metric);
    if (found == metrics.end()) return false;
    return is_higher_better ? found->second > threshold : found->second < threshold;
  }
};

/// Returns no targets unless `params` has the format that GetBuiltInStopFunctions documents.
std::vector<MetricTarget> TryParseTargets(const std::string& params) {
  const auto directions =
      Json::parse(std::string_view(params), nullptr, /*allow_exceptions=*/false);
  std::vector<MetricTarget> targets;
  if (!directions.is_object()) return {};
  for (const auto& [direction, thresholds] : directions.items()) {
    if ((direction != "higher" && direction != "lower") || !thresholds.is_object()) return {};
    for (const auto& [metric, threshold] : thresholds.items()) {
      if (!threshold.is_number()) return {};
      targets.push_back({metric, threshold.get<double>(), direction == "higher"});
    }
  }
  return targets;
}

std::vector<MetricTarget> ParseTargets(const std::string& params) {
  std::vector<MetricTarget> targets = TryParseTargets(params);
  if (targets.empty()) {
    ThrowInputError("invalid parameters {} for targets_met; expected JSON such as {}",
                    Quote(params), R"({"higher": {"auc": 0.9}, "lower": {"average_loss": 0.3}})");
  }
  return targets;
}

bool AreTargetsMet(const EvalHistory& history, const std::string& params) {
  const std::vector<MetricTarget> targets = ParseTargets(params);
  return std::ranges::any_of(history, [&](const auto& evaluation) {
    return std::ranges::all_of(
        targets, [&](const MetricTarget& target) { return target.IsMetBy(evaluation.second); });
  });
}

}  // namespace

std::vector<std::string> GetTargetMetricNames(const std::string& params) {
  std::vector<std::string> metrics;
  for (const MetricTarget& target : ParseTargets(params)) metrics.push_back(target.metric);
  return metrics;
}

StopFunctions GetBuiltInStopFunctions() { return {{std::string(kTargetsMetName), AreTargetsMet}}; }

}  // namespace adagrow
