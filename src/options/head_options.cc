// Options that define the prediction task, and the keys of `[[head]]`.
#include <fmt/ranges.h>

#include "options/option_schema.h"
#include "options/option_sections.h"
#include "options/option_table.h"
#include "support/throw_input_error.h"

namespace adagrow::option_table {
namespace {

/// Lets a TOML file specify `label` as a list of columns.
void JoinLabelColumns(OptionValues& values) {
  values = {fmt::format("{}", fmt::join(values, ","))};
}

constexpr auto kTaskOptions = std::to_array<OptionDefinition>({
    MarkCommon({"label", ADAGROW_FIELD(label), kModel, "COLUMN",
                "Label column to predict, or several separated by commas. Required unless the TOML "
                "file has [[head]] sections",
                Range{}, JoinLabelColumns}),
    MarkCommon({"task", ADAGROW_FIELD(task), kModel, "TASK",
                "Prediction task (default: inferred from the label)"}),
    MarkCommon({"metric", ADAGROW_FIELD(metric), kModel, "NAME",
                "Metric to report and tune for (default: the task's loss). With classes, training "
                "always minimizes log loss"}),
    {"quantiles", ADAGROW_FIELD(quantiles), kModel, "P,Q",
     "Quantiles of the label to predict, each strictly between 0 and 1; implies the quantile task "
     "(default for that task: 0.1,0.5,0.9)",
     Range{0, 1}},
    MarkCommon({"weight", ADAGROW_FIELD(weight), kModel, "COLUMN",
                "Column of non-negative sample weights, used in training and in all metrics "
                "(default: none)"}),
    MarkCommon({"class_weight", ADAGROW_FIELD(class_weight), kModel, "A=2,B=1",
                "Training weight of each class as CLASS=WEIGHT, or balanced to equalize imbalanced "
                "classes (default: 1 for each class)"}),
    {"decision_threshold", ADAGROW_FIELD(decision_threshold), kModel, "P",
     "Probability above which the positive class is predicted (default: 0.5, or the threshold "
     "tuned in training for accuracy or f1)",
     Range{0, 1}},
});

constexpr auto kHeadSectionOptions = std::to_array<OptionDefinition>({
    {"head.label", ADAGROW_FIELD(head[entry].label), kModel, "",
     "Label column of the head, or a list of columns. Required"},
    {"head.task", ADAGROW_FIELD(head[entry].task), kModel, "",
     "Prediction task of the head (default: inferred from the label)"},
    {"head.name", ADAGROW_FIELD(head[entry].name), kModel, "",
     "Name of the head in metric and prediction keys (default: none for a single head, otherwise "
     "the label columns joined by underscores)"},
    {"head.weight", ADAGROW_FIELD(head[entry].weight), kModel, "",
     "Column of sample weights, or one per label column for regression and poisson (default: "
     "none)"},
    {"head.metric", ADAGROW_FIELD(head[entry].metric), kModel, "",
     "Metric to report and tune for (default: the task's loss)"},
    {"head.class_weight", ADAGROW_FIELD(head[entry].class_weight), kModel, "",
     "Training weight of each class as CLASS=WEIGHT, or balanced (default: 1 for each class)"},
    {"head.decision_threshold", ADAGROW_FIELD(head[entry].decision_threshold), kModel, "",
     "Probability above which a class is predicted (default: 0.5, or the threshold tuned for "
     "accuracy or f1)",
     Range{0, 1}},
    {"head.label_vocabulary", ADAGROW_FIELD(head[entry].label_vocabulary), kModel, "",
     "Ordered list of classes; any other label is an error (default: the classes in the data)"},
    {"head.class_separator", ADAGROW_FIELD(head[entry].class_separator), kModel, "",
     "Delimiter between the classes in a multilabel cell (default: the first of vertical bar, "
     "semicolon and comma that occurs in the column)"},
    {"head.loss_reduction", ADAGROW_FIELD(head[entry].loss_reduction), kModel, "",
     "Reduction of the weighted per-row losses of a batch; must be equal for all heads (default: "
     "sum_over_batch_size)"},
    {"head.thresholds", ADAGROW_FIELD(head[entry].thresholds), kModel, "",
     "Probability thresholds at which accuracy, precision and recall are also reported (default: "
     "none)",
     Range{0, 1}},
    {"head.quantiles", ADAGROW_FIELD(head[entry].quantiles), kModel, "",
     "Quantiles to predict, each strictly between 0 and 1; implies the quantile task (default for "
     "that task: 0.1, 0.5, 0.9)",
     Range{0, 1}},
    {"head.head_weight", ADAGROW_FIELD(head[entry].head_weight), kModel, "",
     "Weight of this head's loss in the total loss of a multi-head model (default: 1)",
     Range{0, 1e6}},
    {"head.classes_for_class_based_metrics",
     ADAGROW_FIELD(head[entry].classes_for_class_based_metrics), kModel, "",
     "Classes of a multilabel head for which per-class metrics are reported (default: none)"},
    {"head.compute_full_loss", ADAGROW_FIELD(head[entry].compute_full_loss), kModel, "",
     "Include the label-only Stirling term in the reported Poisson loss (default: true)"},
    {"head.auc_thresholds", ADAGROW_FIELD(head[entry].auc_thresholds), kModel, "",
     "Number of evenly spaced thresholds for an approximate AUC; 0 computes the exact AUC "
     "(default: 0)",
     Range{0, 1e6}},
    {"head.standardize", ADAGROW_FIELD(head[entry].standardize), kModel, "",
     "Scale sample weights to mean 1, and regression and quantile labels to mean 0 and standard "
     "deviation 1 (default: true)"},
});

}  // namespace

void AddHeadOptions(std::vector<OptionSpec>& schema) {
  AddOptions(schema, "Task and metric", kTaskOptions);
  AddOptions(schema, "Heads", kHeadSectionOptions, &kRepeatedSection<&TrainOptions::head>);
}

}  // namespace adagrow::option_table

namespace adagrow {

void ValidateLabelOptions(const TrainOptions& options) {
  if (options.head.empty() && options.label.empty()) {
    ThrowInputError("no label is set; set --label to the column to predict");
  }
  if (options.head.empty()) return;
  for (const auto& [is_set, key] :
       {std::pair(!options.label.empty(), "label"), std::pair(options.task.has_value(), "task"),
        std::pair(!options.weight.empty(), "weight"),
        std::pair(!options.quantiles.empty(), "quantiles"),
        std::pair(options.metric.has_value(), "metric"),
        std::pair(!options.class_weight.empty(), "class_weight"),
        std::pair(options.decision_threshold.has_value(), "decision_threshold")}) {
    if (!is_set) continue;
    ThrowInputError("{} conflicts with [[head]]; set {} inside each [[head]] instead",
                    OptionSpec{.key = key}.GetFlag(), key);
  }
  for (size_t i = 0; i < options.head.size(); ++i) {
    if (options.head[i].label.empty()) {
      ThrowInputError("[[head]] {} has no label; set label to the column to predict", i + 1);
    }
  }
}

}  // namespace adagrow
