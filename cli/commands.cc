#include "cli/commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>
#include <limits>
#include <ranges>
#include <stdexcept>
#include <system_error>

#include "adagrow/estimator.h"
#include "adagrow/evaluate.h"
#include "cli/describe.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "storage/load_model.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow::cli {

PredictOptions MakePredictOptions(const TrainOptions& options) {
  return {.date_order = options.read.date_order,
          .threads = options.threads,
          .decision_threshold = options.decision_threshold,
          .warn = [](const std::string& message) { std::cerr << "Warning: " << message << '\n'; }};
}

void WriteToStdout(std::string_view text) {
  std::string escaped;
  // Escape control characters only on a terminal; a file gets class names and keys verbatim.
  if (isatty(STDOUT_FILENO) != 0) {
    for (const auto line : std::views::split(text, '\n'))
      escaped.append(MakePrintable({line.begin(), line.end()})) += '\n';
    text = std::string_view(escaped).substr(0, escaped.size() - 1);
  }
  if (!(std::cout << text << std::flush))
    throw std::runtime_error("cannot write to standard output");
}

void ValidateStdoutWritten() {
  const int duplicate = dup(STDOUT_FILENO);  // Closing any descriptor of a file flushes it.
  if (duplicate >= 0 && close(duplicate) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void NotePendingRun(const std::filesystem::path& path) {
  if (HasPendingRun(path)) std::cerr << "Note: " << DescribePendingRun(path) << '\n';
}

void RunTrain(const Arguments& arguments) {
  if (arguments.model_dir.empty())
    ThrowInputError("--model-dir is empty; expected a directory path");
  const Estimator estimator(arguments.model_dir, arguments.options);
  ProgressReporter progress;
  TrainSpec spec{.hooks = {MakeDeferredSignalHook()}, .callbacks = progress.MakeCallbacks()};
  if (!estimator.config().is_chief()) spec.callbacks.on_start = nullptr;
  const Model model = estimator.Train(arguments.data, spec).model;
  if (!estimator.config().is_chief()) return;
  if (HasPendingRun(arguments.model_dir)) {
    WriteToStdout(fmt::format("\n{}\n{} keeps its previous model.\n",
                              DescribeResult(model.Report()),
                              MakePrintable(arguments.model_dir.string())));
    return;
  }
  WriteToStdout(
      fmt::format("\n{}\nTo predict:\n  adagrow predict {} DATA --output predictions.csv\n",
                  DescribeResult(model.Report()), QuoteForShell(arguments.model_dir.string())));
}

void RunEvaluate(const Arguments& arguments) {
  const Model model = Model::Load(arguments.model_dir);
  NotePendingRun(arguments.model_dir);
  const Evaluation evaluation =
      EvaluateFiles(model, arguments.data,
                    {arguments.options.read, MakePredictOptions(arguments.options),
                     arguments.options.streaming.user});
  if (evaluation.unlabelled_rows > 0) {
    std::cerr << FormatCount(evaluation.unlabelled_rows, "row")
              << " skipped because the label is missing\n";
  }
  WriteToStdout(arguments.json ? ToJson(evaluation.metrics) : DescribeMetrics(evaluation.metrics));
}

void RunInspect(const Arguments& arguments) {
  const ModelReport report = InspectModel(arguments.model_dir);
  NotePendingRun(arguments.model_dir);
  WriteToStdout(arguments.json
                    ? ToJson(report)
                    : fmt::format("{}{}\n{}\n{}",
                                  DescribeData(report, std::numeric_limits<size_t>::max()),
                                  DescribeImportance(report.importance, report.head, 30),
                                  DescribeSearch(report), DescribeResult(report)));
}

}  // namespace adagrow::cli
