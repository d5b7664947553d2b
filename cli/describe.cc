#include "cli/describe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace adagrow::cli {
namespace {

/// Formats `value` with five significant digits, or as an integer for magnitudes in [1e5, 1e15).
std::string FormatRounded(double value) {
  const bool is_large = std::abs(value) >= 1e5 && std::abs(value) < 1e15;
  return is_large ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value);
}

std::string DescribeColumns(const ModelReport& report, size_t max_names) {
  std::string text;
  for (size_t k = 0; k < GetEnumNames(ColumnKind{}).size(); ++k) {
    const auto kind = static_cast<ColumnKind>(k);
    std::vector<std::string> names;
    std::vector<std::string> notes;
    for (const ColumnReport& column : report.columns) {
      if (column.kind != kind) continue;
      names.push_back(column.name);
      if (!column.note.empty())
        notes.push_back(fmt::format("    {}: {}\n", Quote(column.name), column.note));
    }
    if (names.empty()) continue;
    text +=
        fmt::format("  {} {}: {}\n", names.size(), GetEnumName(kind), QuoteList(names, max_names));
    for (size_t i = 0; i < std::min(notes.size(), max_names); ++i) text += notes[i];
    if (notes.size() > max_names) text += "    run adagrow inspect to see the remaining notes\n";
  }
  return text;
}

/// Formats the metrics selected by --metric, except one that the head's score already shows.
std::string DescribeSelectedMetrics(const ModelReport& report) {
  std::string text;
  for (const LabelReport& label : report.labels) {
    if (!label.metric) continue;
    const std::string suffix = label.name.empty() ? "" : "/" + label.name;
    const bool is_loss = label.metric == Metric::kLogLoss || label.metric == Metric::kPinball;
    const std::string name(GetEnumName(*label.metric));
    if (suffix.empty() && (is_loss || FoldCase(report.head.GetScoreName()) == name)) continue;
    const auto metric_entry = report.metrics.find((is_loss ? "average_loss" : name) + suffix);
    if (metric_entry == report.metrics.end()) continue;
    text +=
        fmt::format(", {} {}", MakePrintable(name + suffix), FormatRounded(metric_entry->second));
  }
  return text;
}

/// Describes the decision rule of each head that has a threshold or a tuned metric.
std::string DescribeDecisions(const ModelReport& report) {
  std::string text;
  for (const LabelReport& label : report.labels) {
    const std::string prefix = fmt::format("Decision for {}: ", QuoteList(label.columns));
    if (label.decision_threshold) {
      text += fmt::format("{}{} above the threshold {:.4g}\n", prefix,
                          label.task == Task::kBinary ? Quote(label.classes.back()) : "each class",
                          *label.decision_threshold);
    } else if (!label.decision_factors.empty()) {
      text += fmt::format("{}the class with the highest probability times factor; factors {:.3g}\n",
                          prefix, fmt::join(label.decision_factors, " "));
    } else if (label.metric == Metric::kAccuracy || label.metric == Metric::kF1) {
      text += prefix + "the most probable class, since no other rule was significantly better\n";
    }
  }
  return text;
}

/// Returns the key in `metrics` of the score that the head is judged by, and its display name.
std::pair<std::string, std::string> GetHeadlineMetric(const ModelReport& report,
                                                      const Metrics& metrics) {
  const std::string name =
      report.head.parts().front().spec.has_log_link ? "RMSE" : report.head.GetScoreName();
  if (name != "loss" && metrics.contains(FoldCase(name))) return {FoldCase(name), name};
  return {"average_loss", name.ends_with(" loss") ? name : "average_loss"};
}

/// Formats the main metrics of `result` with their confidence intervals.
std::string DescribeIntervals(const ModelReport& report, const ValidationResult& result) {
  std::vector<std::string> parts;
  for (const auto& [key, name] : {GetHeadlineMetric(report, result.metrics),
                                  {"accuracy", "accuracy"},
                                  {"auc", "auc"},
                                  {"r2", "r2"}}) {
    if (!result.metrics.contains(key)) continue;
    parts.push_back(fmt::format("{} {:.4g}", name, result.metrics.at(key)));
    if (const auto found = result.intervals.find(key); found != result.intervals.end())
      parts.back() += fmt::format(" ({:.4g} to {:.4g})", found->second.lower, found->second.upper);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// States how the model was validated, and the scores that differ from the first.
std::string DescribeValidation(const ModelReport& report) {
  if (report.validation.empty()) return "";
  std::string text = fmt::format(
      "Validation: {}{}\n", DescribeValidationSettings(report),
      report.validation.front().intervals.empty() ? "" : "; 95% intervals in parentheses");
  for (const ValidationResult& result : report.validation) {
    if (result.is_surrogate && !result.differs) continue;
    text += fmt::format("  For {}: {}\n", DescribeValidatedRows(result),
                        DescribeIntervals(report, result));
    if (!result.is_surrogate) continue;
    text += fmt::format(
        "    Estimated with a small boosted model. To train for such rows, set --{} {}\n",
        GetEnumName(result.scheme), QuoteForShell(result.column.value_or("")));
  }
  return text;
}

/// Formats the model's held-out score if it has one, else that of the winner of `last_iteration`.
std::string DescribeModelScore(const ModelReport& report, const IterationReport& last_iteration) {
  if (!report.measured_on.empty()) {
    const auto [key, name] = GetHeadlineMetric(report, report.metrics);
    return fmt::format("{} {} {}{}", report.measured_on, name,
                       FormatRounded(report.metrics.at(key)), DescribeSelectedMetrics(report));
  }
  if (report.distilled)
    return DescribeScore(report, last_iteration.winner().loss) + " against the teacher";
  return (report.is_kfold() ? "out-of-fold " : "training ") +
         DescribeScore(report, last_iteration.winner().loss) + DescribeSelectedMetrics(report);
}

std::string DescribeSubnetwork(const ModelReport& report, const SubnetworkReport& subnetwork) {
  if (!subnetwork.loss)
    return subnetwork.end_reason.empty() ? "not trained yet" : MakePrintable(subnetwork.end_reason);
  const std::string score = DescribeScore(report, *subnetwork.loss);
  if (report.is_kfold()) return fmt::format("{}, best at epoch {:.0f}", score, subnetwork.epochs);
  return fmt::format("{}, complexity {:.3g}, {}{}{}", score, subnetwork.complexity,
                     FormatCount(subnetwork.steps, "step"),
                     subnetwork.end_reason.empty() ? "" : "; ",
                     MakePrintable(subnetwork.end_reason));
}

std::string DescribeCandidate(const ModelReport& report, const IterationReport& iteration,
                              const CandidateReport& candidate) {
  if (std::isnan(candidate.adanet_loss)) return "diverged, or not trained yet";
  std::string text = fmt::format("loss {:.6g}, penalty {:.3g}, adanet_loss {:.6g}", candidate.loss,
                                 candidate.penalty, candidate.adanet_loss);
  if (report.head.ConvertLossToScore(candidate.loss) != candidate.loss)
    text = DescribeScore(report, candidate.loss) + ", " + text;
  if (candidate.score)
    text += fmt::format(", evaluator's {} {:.6g}", MakePrintable(iteration.score_name),
                        *candidate.score);
  return text;
}

std::string DescribeWeights(const CandidateReport& candidate) {
  std::string text;
  for (const MemberReport& member : candidate.members) {
    text += text.empty() ? "      " : " + ";
    if (!member.entries.empty()) {
      text += fmt::format("[{:.3f}] ", fmt::join(member.entries, " "));
    } else if (member.weight) {
      text += fmt::format("{:.3f} ", *member.weight);
    }
    text += MakePrintable(member.name);
  }
  return text.empty() ? "" : text + "\n";
}

std::string DescribeIteration(const ModelReport& report, const IterationReport& iteration) {
  std::string text;
  for (const SubnetworkReport& subnetwork : iteration.subnetworks) {
    text += fmt::format("  subnetwork {}: {}\n", MakePrintable(subnetwork.name),
                        DescribeSubnetwork(report, subnetwork));
  }
  for (size_t i = 0; const CandidateReport& candidate : iteration.candidates) {
    text += fmt::format("  candidate {} {}{}: {}{}\n{}", i, MakePrintable(candidate.name),
                        i == 0 && iteration.has_previous ? " (previous ensemble)" : "",
                        DescribeCandidate(report, iteration, candidate),
                        i == iteration.best_candidate_index ? "  <- selected" : "",
                        DescribeWeights(candidate));
    ++i;
  }
  return fmt::format("{}  Reason: {}\n", text, MakePrintable(iteration.explanation));
}

std::string DescribePlacement(const ModelReport& report) {
  std::map<std::string, std::pair<size_t, std::string>> devices;
  for (const auto& [name, device, bytes] : report.placement) {
    devices[device].first += bytes;
    devices[device].second += fmt::format("  {:>14}  {}\n", bytes, MakePrintable(name));
  }
  std::string text;
  for (const auto& [device, usage] : devices)
    text += fmt::format("\nOn {}: {}\n{}", MakePrintable(device), FormatCount(usage.first, "byte"),
                        usage.second);
  return text;
}

}  // namespace

std::string DescribeScore(const ModelReport& report, double loss) {
  return fmt::format("{} {}", report.head.GetScoreName(),
                     FormatRounded(report.head.ConvertLossToScore(loss)));
}

std::string DescribeData(const ModelReport& report, size_t max_names) {
  std::string text;
  for (const LabelReport& label : report.labels) {
    text +=
        fmt::format("Label {}: {}", QuoteList(label.columns, max_names), GetEnumName(label.task));
    if (!label.classes.empty()) {
      text += fmt::format(", with {} ({})", FormatCount(label.classes.size(), "class"),
                          QuoteList(label.classes, max_names));
    }
    if (report.head.parts().front().spec.has_log_link) text += ", with a log link";
    if (label.metric) text += fmt::format(", metric {}", GetEnumName(*label.metric));
    if (!label.class_weights.empty()) {
      text += label.classes.size() > max_names ? ", with class weights"
                                               : fmt::format(", with class weights {:.3g}",
                                                             fmt::join(label.class_weights, " : "));
    }
    if (!label.weight.empty()) text += ", weighted by " + QuoteList(label.weight, max_names);
    text += label.note.empty() ? "\n" : fmt::format("; {}\n", label.note);
  }
  text += FormatCount(report.rows, "row");
  if (report.unlabelled_rows > 0)
    text += fmt::format(" ({} skipped because the label is missing{})", report.unlabelled_rows,
                        report.labels.front().weight.empty() ? "" : " or the weight is 0");
  if (report.validation_rows > 0)
    text += fmt::format(", {} of them for validation", report.validation_rows);
  if (report.is_kfold())
    text +=
        report.distilled ? ", used for distillation" : fmt::format(", in {} folds", report.folds);
  return fmt::format("{}\n{}", text, DescribeColumns(report, max_names));
}

std::string DescribeLastIteration(const ModelReport& report, double seconds) {
  const IterationReport& iteration = report.iterations.back();
  std::string text;
  for (const SubnetworkReport& subnetwork : iteration.subnetworks) {
    if (!subnetwork.loss) text += fmt::format("{}: {}\n", subnetwork.name, subnetwork.end_reason);
  }
  text += fmt::format("Iteration {}: {} with {}, after {:.1f} s\n", report.iterations.size() - 1,
                      DescribeModelScore(report, iteration),
                      FormatCount(report.members.size(), "member"), seconds);
  const bool kept_previous = iteration.has_previous && iteration.best_candidate_index == 0;
  return kept_previous && !report.is_kfold()
             ? fmt::format("{}  {}\n", text, MakePrintable(iteration.explanation))
             : text;
}

std::string DescribeSearch(const ModelReport& report) {
  std::string text;
  for (size_t t = 0; t < report.iterations.size(); ++t) {
    text += fmt::format("Iteration {}, to step {}\n{}", t, report.iterations[t].global_step,
                        DescribeIteration(report, report.iterations[t]));
  }
  if (const auto& open_iteration = report.open_iteration) {
    text += fmt::format("Iteration {}, in progress at step {}\n{}", report.iterations.size(),
                        open_iteration->global_step, DescribeIteration(report, *open_iteration));
  }
  return text + DescribePlacement(report);
}

std::string DescribeResult(const ModelReport& report) {
  std::string text =
      "No candidate improved on the constant baseline, so the model predicts a constant.\n";
  const std::string score_name = report.head.GetScoreName();
  if (!report.members.empty())
    text = fmt::format("{:<34}{:>8}  {:>12}\n", "Member", "Weight", score_name);
  for (const MemberReport& member : report.members) {
    text += fmt::format("{:<34}{:>8}  {:>12}\n", MakePrintable(member.name),
                        member.weight ? fmt::format("{:.3f}", *member.weight) : "",
                        FormatRounded(report.head.ConvertLossToScore(member.loss)));
  }
  if (report.distilled) text += "These scores use the teacher's outputs as labels.\n";
  std::string model_score = DescribeModelScore(
      report, report.open_iteration ? *report.open_iteration : report.iterations.back());
  model_score.front() = static_cast<char>(std::toupper(model_score.front()));
  text += "\n" + model_score;
  for (const char* name : {"accuracy", "auc", "r2"}) {
    if (report.metrics.contains(name) && !model_score.contains(name))
      text += fmt::format(", {} {:.4f}", name, report.metrics.at(name));
  }
  if (!report.is_kfold() && report.validation_rows == 0)
    text += "; set --holdout or --valid to get a validation score";
  return fmt::format("{}\n{}{}Stop reason: {}\n", text, DescribeValidation(report),
                     DescribeDecisions(report), MakePrintable(report.stop_reason));
}

std::string DescribeImportance(const Importance& importance, const Head& head, size_t max_names) {
  if (importance.rows == 0) return "";
  const auto top_columns =
      std::span(importance.columns).first(std::min(max_names, importance.columns.size()));
  size_t width = 32;
  for (const ColumnImportance& column : top_columns)
    width = std::max(width, MakePrintable(column.name).size());
  std::string text = fmt::format(
      "Permutation importance: increase in {} on {}, from a baseline of {}\n", head.GetScoreName(),
      FormatCount(importance.rows, "row"), FormatRounded(importance.score));
  for (const ColumnImportance& column : top_columns) {
    text += fmt::format("  {:<{}}{:>12} ± {:.2g}\n", MakePrintable(column.name), width,
                        FormatRounded(column.increase), column.standard_error);
  }
  return text;
}

std::string DescribeMetrics(const Metrics& metrics) {
  size_t width = 0;
  for (const auto& metric : metrics) width = std::max(width, metric.first.size());
  std::string text;
  for (const auto& [name, value] : metrics)
    text += fmt::format("{:<{}}  {}\n", MakePrintable(name), width, FormatRounded(value));
  return text;
}

std::string QuoteForShell(const std::string& argument) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./+:@").contains(static_cast<char>(c));
  };
  if (!argument.empty() && std::ranges::all_of(argument, is_safe)) return argument;
  std::string quoted = "'";
  for (const char c : MakePrintable(argument)) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace adagrow::cli
