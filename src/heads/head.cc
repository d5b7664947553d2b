// Validation of a head's settings, and the properties derived from them.
#include "adagrow/head.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "heads/single_head.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

constexpr double kMaxLabelMagnitude = 1e18;  // The square of this value does not overflow a float.

/// Throws an InputError if `spec` has a setting that its task would ignore.
void ValidateSettingsForTask(const HeadSpec& spec) {
  const auto validate_setting = [&](bool is_set, bool is_applicable, std::string_view key,
                                    std::string_view tasks) {
    if (is_set && !is_applicable) {
      ThrowInputError("{} requires {}, but the task is {}; remove the setting, or change the task",
                      key, tasks, GetEnumName(spec.task));
    }
  };
  const Task task = spec.task;
  const bool has_threshold = HasThreshold(task);
  validate_setting(!spec.label_vocabulary.empty(), HasClasses(task), "label_vocabulary",
                   "a task with classes");
  validate_setting(!spec.thresholds.empty(), has_threshold, "thresholds",
                   "a binary or multilabel task");
  validate_setting(spec.auc_thresholds > 0, has_threshold, "auc_thresholds",
                   "a binary or multilabel task");
  validate_setting(spec.decision_threshold.has_value(), has_threshold, "decision_threshold",
                   "a binary or multilabel task");
  validate_setting(!spec.decision_factors.empty(), task == Task::kMulticlass, "decision_factors",
                   "a multiclass task");
  validate_setting(spec.soft_labels, task == Task::kMulticlass, "soft_labels", "a multiclass task");
  validate_setting(!spec.class_weights.empty(), task == Task::kBinary || task == Task::kMulticlass,
                   "class_weight", "a binary or multiclass task");
  validate_setting(!spec.quantiles.empty(), task == Task::kQuantile, "quantiles",
                   "a quantile task");
  validate_setting(!spec.classes_for_class_based_metrics.empty(), task == Task::kMultilabel,
                   "classes_for_class_based_metrics", "a multilabel task");
  validate_setting(!spec.compute_full_loss, task == Task::kPoisson, "compute_full_loss",
                   "a poisson task");
  validate_setting(!spec.label_mean.empty() || !spec.label_scale.empty(), IsStandardized(task),
                   "label_mean or label_scale", "a regression or quantile task");
  validate_setting(spec.has_log_link, task == Task::kRegression && spec.dimension == 1,
                   "has_log_link", "a regression task of one dimension");
  validate_setting(!spec.non_negative_columns.empty(), IsStandardized(task), "non_negative_columns",
                   "a regression or quantile task");
  validate_setting(spec.inverse_link_fn != nullptr, task == Task::kRegression, "inverse_link_fn",
                   "a regression task");
  validate_setting(spec.loss_fn != nullptr, task != Task::kQuantile, "loss_fn",
                   "any task but quantile");
}

void ValidateMetric(const HeadSpec& spec) {
  if (spec.metric && !IsMetricSupported(*spec.metric, spec.task)) {
    ThrowInputError("the metric {} is not supported for a {} task", GetEnumName(*spec.metric),
                    GetEnumName(spec.task));
  }
  if (IsMedian(spec) && spec.quantiles != std::vector{0.5}) {
    ThrowInputError(
        "the metric mae requires quantiles [0.5], not [{}]; remove the quantiles, or use pinball",
        fmt::join(spec.quantiles, ", "));
  }
}

void ValidateDimension(const HeadSpec& spec) {
  const Task task = spec.task;
  if ((task == Task::kBinary || task == Task::kLogistic) && spec.dimension != 1) {
    ThrowInputError("dimension must be 1 for a {} head, not {}", GetEnumName(task), spec.dimension);
  }
  if (task == Task::kMulticlass && spec.dimension < 3) {
    ThrowInputError("a multiclass head requires at least 3 classes, not {}; for two, use binary",
                    spec.dimension);
  }
  if (task == Task::kMultilabel && spec.dimension < 2) {
    ThrowInputError("a multilabel head requires at least 2 classes, not {}; for one, use binary",
                    spec.dimension);
  }
  if (spec.dimension == 0) {
    ThrowInputError("a {} head requires at least 1 {}, not 0", GetEnumName(task),
                    task == Task::kQuantile ? "value in quantiles" : "dimension");
  }
  for (const auto& [key, size] : {std::pair{"label_mean", spec.label_mean.size()},
                                  {"label_scale", spec.label_scale.size()},
                                  {"label_names", spec.label_names.size()}}) {
    if (size != 0 && size != GetLabelWidth(spec)) {
      ThrowInputError("{} has {}; expected {}, one for each label column", key,
                      FormatCount(size, "value"), GetLabelWidth(spec));
    }
  }
}

void ValidateClassSettings(const HeadSpec& spec) {
  const auto& names = spec.label_vocabulary;
  const size_t class_count = GetClassCount(spec);
  if (!names.empty() && names.size() != class_count) {
    ThrowInputError("label_vocabulary has {}, but the {} head has {} classes",
                    FormatCount(names.size(), "name"), GetEnumName(spec.task), class_count);
  }
  for (std::set<std::string_view> seen; const std::string& name : names) {
    if (!seen.insert(name).second)
      ThrowInputError("label_vocabulary has the duplicate {}", Quote(name));
  }
  for (const auto& [key, factors] : {std::pair{"class_weights", &spec.class_weights},
                                     {"decision_factors", &spec.decision_factors}}) {
    if (!factors->empty() && factors->size() != class_count) {
      ThrowInputError("{} has {}; expected {}, one for each class", key,
                      FormatCount(factors->size(), "value"), class_count);
    }
    for (const double factor : *factors) {
      if (!std::isfinite(factor) || factor <= 0) {
        ThrowInputError("{} must be finite and above 0, not {}", key, factor);
      }
    }
  }
  for (const size_t id : spec.classes_for_class_based_metrics) {
    if (id >= class_count) {
      ThrowInputError("classes_for_class_based_metrics has class id {}; expected an id below {}",
                      id, class_count);
    }
  }
}

void ValidateNumericSettings(const HeadSpec& spec) {
  const auto validate_open_unit_interval = [](const std::vector<double>& values,
                                              std::string_view key) {
    for (const double value : values) {
      if (std::isnan(value) || value <= 0 || value >= 1) {
        ThrowInputError("{} must be strictly between 0 and 1, not {}", key, value);
      }
    }
  };
  validate_open_unit_interval(spec.thresholds, "thresholds");
  validate_open_unit_interval({spec.decision_threshold.value_or(0.5)}, "decision_threshold");
  validate_open_unit_interval(spec.quantiles, "quantiles");
  if (std::ranges::adjacent_find(spec.quantiles, std::greater_equal{}) != spec.quantiles.end()) {
    ThrowInputError("quantiles must be strictly ascending, not [{}]",
                    fmt::join(spec.quantiles, ", "));
  }
  if (spec.auc_thresholds == 1 || spec.auc_thresholds > 1'000'000) {
    ThrowInputError("auc_thresholds must be from 2 to 1000000, or 0 for the exact AUC, not {}",
                    spec.auc_thresholds);
  }
  if (!std::isfinite(spec.head_weight) || spec.head_weight < 0) {
    ThrowInputError("head_weight must be finite and at least 0, not {}", spec.head_weight);
  }
  for (size_t c = 0; c < GetLabelWidth(spec); ++c) {
    const auto [mean, scale] = GetLabelScaler(spec, c);
    if (!std::isfinite(mean)) ThrowInputError("label_mean[{}] must be finite, not {}", c, mean);
    if (!std::isfinite(scale) || scale <= 0) {
      ThrowInputError("label_scale[{}] must be finite and above 0, not {}", c, scale);
    }
  }
}

void ValidateMultiHead(const std::vector<HeadSpec>& specs) {
  if (specs.empty()) ThrowInputError("a multi-head requires at least 1 head, not 0");
  for (std::set<std::string_view> seen; const HeadSpec& spec : specs) {
    if (spec.name.empty()) {
      ThrowInputError("every head of a multi-head requires a name, but head {} has none",
                      seen.size() + 1);
    }
    if (spec.name == "predict" || spec.name == "serving_default") {
      ThrowInputError("the head name {} is reserved for an export signature; rename the head",
                      Quote(spec.name));
    }
    if (!seen.insert(spec.name).second) {
      ThrowInputError("two heads have the name {}; rename one of them", Quote(spec.name));
    }
    if (spec.loss_reduction != specs.front().loss_reduction) {
      ThrowInputError(
          "the heads {} and {} differ in loss_reduction ({} and {}); set the same for all heads",
          Quote(specs.front().name), Quote(spec.name), GetEnumName(specs.front().loss_reduction),
          GetEnumName(spec.loss_reduction));
    }
  }
  if (std::ranges::none_of(specs, [](auto& spec) { return spec.head_weight > 0; })) {
    ThrowInputError("every head_weight is 0; set at least one above 0");
  }
}

/// Returns the scale of the label's dimensions if they all have the same one, else nullopt.
std::optional<double> GetCommonLabelScale(const HeadSpec& spec) {
  const auto& scales = spec.label_scale;
  if (std::ranges::adjacent_find(scales, std::not_equal_to{}) != scales.end()) return {};
  return GetLabelScaler(spec, 0).scale;
}

/// Returns the spec of a single head with a built-in loss, else null.
const HeadSpec* FindBuiltInLossSpec(const Head& head) {
  if (head.is_multi() || head.parts().empty() || head.parts()[0].spec.loss_fn) return nullptr;
  return &head.parts()[0].spec;
}

}  // namespace

bool IsMetricSupported(Metric metric, Task task) {
  switch (metric) {
    case Metric::kAccuracy:
      return task == Task::kBinary || task == Task::kMulticlass;
    case Metric::kLogLoss:
      return HasClasses(task) || task == Task::kLogistic;
    case Metric::kRmse:
      return !HasClasses(task) && task != Task::kQuantile;
    case Metric::kMae:
    case Metric::kPinball:
      return task == Task::kQuantile;
    default:
      return HasClasses(task);
  }
}

size_t GetLabelWidth(const HeadSpec& spec) {
  if (spec.soft_labels) return spec.dimension;
  return spec.task == Task::kMulticlass || spec.task == Task::kQuantile ? 1 : spec.dimension;
}

std::vector<std::string> GetClassNames(const HeadSpec& spec) {
  if (!HasClasses(spec.task) || !spec.label_vocabulary.empty()) return spec.label_vocabulary;
  std::vector<std::string> names(GetClassCount(spec));
  for (size_t id = 0; id < names.size(); ++id) names[id] = std::to_string(id);
  return names;
}

float LabelScaler::Standardize(double label) const {
  return static_cast<float>(
      std::clamp((label - mean) / scale, -kMaxLabelMagnitude, kMaxLabelMagnitude));
}

LabelScaler GetLabelScaler(const HeadSpec& spec, size_t column) {
  if (spec.task == Task::kQuantile) column = 0;
  return {.mean = spec.label_mean.empty() ? 0 : spec.label_mean[column],
          .scale = spec.label_scale.empty() ? 1 : spec.label_scale[column]};
}

LabelRange GetLabelRange(Task task) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  if (IsStandardized(task)) return {-kLargest, kLargest, "finite number"};
  if (task == Task::kPoisson) return {0, kMaxLabelMagnitude, "number from 0 to 1e18"};
  return {0, 1, "number from 0 to 1"};
}

void ValidateHeadShapes(const Head& head, ConstMatrixView logits) {
  if (logits.columns != head.dimension()) {
    ThrowInputError("logits have {}; expected {}, the dimension of the head",
                    FormatCount(logits.columns, "column"), head.dimension());
  }
}

void ValidateHeadShapes(const Head& head, ConstMatrixView logits, Targets targets,
                        ConstMatrixView gradient) {
  ValidateHeadShapes(head, logits);
  if (!gradient.empty() && (gradient.rows != logits.rows || gradient.columns != logits.columns)) {
    ThrowInputError("gradient has shape [{}, {}]; expected [{}, {}], the shape of the logits",
                    gradient.rows, gradient.columns, logits.rows, logits.columns);
  }
  for (const auto& [key, matrix] :
       {std::pair{"labels", targets.labels}, {"weights", targets.weights}}) {
    if (matrix.rows != logits.rows || matrix.columns != head.label_width()) {
      ThrowInputError("{} have shape [{}, {}]; expected [{}, {}]", key, matrix.rows, matrix.columns,
                      logits.rows, head.label_width());
    }
  }
}

Head::Head(HeadSpec spec) : Head(std::vector<HeadSpec>{std::move(spec)}, false) {}

Head::Head(std::vector<HeadSpec> specs) : Head(std::move(specs), true) {}

Head::Head(std::vector<HeadSpec> specs, bool is_multi) : is_multi_(is_multi) {
  if (is_multi) ValidateMultiHead(specs);
  std::vector<HeadPart> parts;
  for (HeadSpec& spec : specs) {
    if (!is_multi && spec.head_weight != 1) {
      ThrowInputError(
          "head_weight is {}, but it requires a multi-head and there is only one head; remove it",
          spec.head_weight);
    }
    if (spec.task == Task::kQuantile) spec.dimension = spec.quantiles.size();
    try {
      for (const auto validate : {ValidateSettingsForTask, ValidateMetric, ValidateDimension,
                                  ValidateClassSettings, ValidateNumericSettings}) {
        validate(spec);
      }
    } catch (const InputError& error) {
      if (spec.name.empty()) throw;
      ThrowInputError("head {}: {}", Quote(spec.name), error.what());
    }
    parts.push_back(
        {spec.name, dimension_, spec.dimension, label_width_, GetLabelWidth(spec), spec});
    dimension_ += parts.back().dimension;
    label_width_ += parts.back().label_width;
  }
  parts_ = std::make_shared<const std::vector<HeadPart>>(std::move(parts));
}

std::string Head::name() const {
  std::string joined;
  for (const HeadPart& part : parts()) joined += (part.logit_offset > 0 ? "_" : "") + part.name;
  return joined;
}

double Head::ConvertLossToScore(double average_loss) const {
  const HeadSpec* spec = FindBuiltInLossSpec(*this);
  if (spec == nullptr || spec->has_log_link) return average_loss;
  if (IsMedian(*spec)) average_loss *= 2;
  return GetCommonLabelScale(*spec).value_or(1) *
         (spec->task == Task::kRegression ? std::sqrt(average_loss) : average_loss);
}

std::string Head::GetScoreName() const {
  const HeadSpec* spec = FindBuiltInLossSpec(*this);
  if (spec == nullptr) return "loss";
  if (spec->has_log_link) return "Tweedie deviance";
  if (spec->task == Task::kRegression) return GetCommonLabelScale(*spec) ? "RMSE" : "scaled RMSE";
  if (spec->task == Task::kQuantile) return IsMedian(*spec) ? "MAE" : "pinball loss";
  return spec->task == Task::kPoisson ? "Poisson loss" : "log loss";
}

}  // namespace adagrow
