#include "cli/model_commands.h"

#include <fmt/format.h>

#include <iostream>

#include "adagrow/distill.h"
#include "adagrow/predict_files.h"
#include "cli/describe.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "storage/output_path.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow::cli {
namespace {

namespace fs = std::filesystem;

/// Throws if `student` is a model directory that is or contains `teacher`: overwriting a model
/// directory also deletes its checkpoints and exports.
void ValidateStudentDirectory(const fs::path& teacher, const fs::path& student) {
  ValidatePath(student, "--model-dir");
  for (fs::path path = GetCanonicalPath(teacher);
       path.has_relative_path() && IsUri(path) == IsUri(teacher); path = path.parent_path()) {
    if (!IsSamePath(path, student) || !PathExists(path / "adagrow.json")) continue;
    ThrowInputError("--model-dir {} contains the teacher model; use a different directory",
                    MakePrintable(student.string()));
  }
}

std::string DescribeDistillation(const Distillation& result) {
  const ModelProfile& teacher = result.teacher;
  const ModelProfile& student = result.student;
  std::string text = fmt::format("{:<34}{:>12}{:>12}\n", "", "Teacher", "Student");
  const auto add_row = [&](std::string_view name, double teacher_value, double student_value) {
    text += fmt::format("{:<34}{:>12.5g}{:>12.5g}", name, teacher_value, student_value);
  };
  const auto add_cost_row = [&](std::string_view name, auto teacher_value, auto student_value,
                                double unit) {
    const auto round_cost = [&](auto cost) {
      return std::stod(fmt::format("{:.3g}", static_cast<double>(cost) / unit));
    };
    add_row(name, round_cost(teacher_value), round_cost(student_value));
    text += '\n';
  };
  add_cost_row("Models", teacher.model_count, student.model_count, 1);
  add_cost_row("Megabytes", teacher.byte_count, student.byte_count, 1e6);
  add_cost_row("Single-row latency (microseconds)", teacher.microseconds_for_one_row,
               student.microseconds_for_one_row, 1);
  add_cost_row("Microseconds per row in a batch", teacher.microseconds_per_row_in_batch,
               student.microseconds_per_row_in_batch, 1);
  for (const auto& [name, teacher_value] : teacher.metrics) {
    const std::string base_name = name.substr(0, name.find('/'));
    const auto displayed_metrics = {"average_loss", "rmse", "mae", "accuracy", "auc", "f1"};
    const auto student_entry = student.metrics.find(name);
    if (!std::ranges::contains(displayed_metrics, base_name) ||
        student_entry == student.metrics.end())
      continue;
    add_row("Validation " + MakePrintable(name), teacher_value, student_entry->second);
    text += teacher_value == 0
                ? "\n"
                : fmt::format("  {:+.2f}%\n", 100 * ((student_entry->second / teacher_value) - 1));
  }
  text += fmt::format(
      "\nOn {} held-out synthetic rows, the student's {} against the teacher's outputs exceeds "
      "the teacher's own by {:.4g}.\n",
      result.compared_row_count, result.divergence_name, result.divergence);
  if (!teacher.metrics.empty()) return text;
  return text +
         "To measure the accuracy loss on real labels, pass rows that the teacher was not trained "
         "on to --valid or to adagrow evaluate.\n";
}

}  // namespace

void RunPredict(const Arguments& arguments) {
  if (!arguments.output.empty())
    ValidatePredictionOutputPath("--output", arguments.output, arguments.data, arguments.model_dir);
  const Model model = Model::Load(arguments.model_dir);
  NotePendingRun(arguments.model_dir);
  const PredictFilesOptions options{arguments.options.read, MakePredictOptions(arguments.options),
                                    arguments.keys, arguments.explain,
                                    GetOutputFormat(arguments.output)};
  bool is_exact = false;
  if (arguments.output.empty()) {
    is_exact = PredictFiles(model, arguments.data, options, WriteToStdout);
  } else {
    // Catching the signal lets WriteAtomically remove its temporary file.
    const std::atomic<int>& stop_signal = InstallStopSignalHandlers();
    WriteAtomically(arguments.output, [&](const WriteCallback& write) {
      is_exact = PredictFiles(model, arguments.data, options, [&](std::string_view bytes) {
        if (stop_signal != 0)
          throw std::runtime_error("interrupted; the --output file is unchanged");
        write(bytes);
      });
    });
  }
  if (!arguments.explain) return;
  std::cerr << (is_exact
                    ? "The contributions are exact Shapley values of boosted trees.\n"
                    : "The contributions sum to the model's output, but are approximate Shapley "
                      "values, since the model has members other than boosted trees.\n");
}

void RunImportance(const Arguments& arguments) {
  const Model model = Model::Load(arguments.model_dir);
  const Importance importance = model.MeasureImportance(
      model.Read(arguments.data, arguments.options.read, arguments.options.threads),
      MakePredictOptions(arguments.options), arguments.max_rows);
  WriteToStdout(arguments.json ? ToJson(importance)
                               : DescribeImportance(importance, model.Report().head, SIZE_MAX));
}

void RunDistill(const Arguments& arguments) {
  const Model teacher = Model::Load(arguments.model_dir);
  ValidateStudentDirectory(arguments.model_dir, arguments.output);
  const Distillation result =
      Distill(teacher, arguments.data, arguments.output, arguments.options,
              ProgressReporter().MakeCallbacks(), {MakeDeferredSignalHook()});
  WriteToStdout(
      arguments.json
          ? ToJson(result)
          : fmt::format("\n{}\nTo predict:\n  adagrow predict {} DATA --output predictions.csv\n",
                        DescribeDistillation(result), QuoteForShell(arguments.output.string())));
}

}  // namespace adagrow::cli
