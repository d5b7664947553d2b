// Formats a model's report as human-readable text.
#pragma once

#include <string>

#include "adagrow/report.h"

namespace adagrow::cli {

/// Describes each label and its task, the row counts, and the columns grouped by kind. Each list
/// shows at most `max_names` names.
[[nodiscard]] std::string DescribeData(const ModelReport& report, size_t max_names);

/// Returns one line for the latest iteration, plus one for each subnetwork that was dropped in it.
[[nodiscard]] std::string DescribeLastIteration(const ModelReport& report, double seconds);

/// Lists every subnetwork and candidate ensemble of every iteration.
[[nodiscard]] std::string DescribeSearch(const ModelReport& report);

/// Describes the members and their weights, the model's score, and the stop reason.
[[nodiscard]] std::string DescribeResult(const ModelReport& report);

/// Lists the `max_names` most important columns. Returns "" if importance was not measured.
[[nodiscard]] std::string DescribeImportance(const Importance& importance, const Head& head,
                                             size_t max_names);

[[nodiscard]] std::string DescribeMetrics(const Metrics& metrics);

/// Converts `loss` to the head's score and formats it with its name, such as "log loss 0.1234".
[[nodiscard]] std::string DescribeScore(const ModelReport& report, double loss);

/// Quotes `argument` for a POSIX shell, unless it contains only safe characters.
[[nodiscard]] std::string QuoteForShell(const std::string& argument);

}  // namespace adagrow::cli
