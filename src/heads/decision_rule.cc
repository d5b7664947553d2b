#include "heads/decision_rule.h"

#include <algorithm>
#include <cmath>

#include "heads/metrics.h"
#include "heads/single_head.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Rows are assigned round-robin to this many blocks, for a jackknife estimate of a gain's
/// variance.
constexpr size_t kJackknifeBlockCount = 20;

/// A head's decision rule, expressed in logit space.
class DecisionRule {
 public:
  explicit DecisionRule(const HeadSpec& spec) : task_(spec.task), log_factors_(spec.dimension) {
    const double threshold = spec.decision_threshold.value_or(0.5);
    logit_threshold_ = std::log(threshold / (1 - threshold));
    std::ranges::transform(spec.decision_factors, log_factors_.begin(),
                           [](double factor) { return std::log(factor); });
  }

  /// Calls `on_class` with the id of each predicted class.
  template <class Callback>
  void ForEachPredictedClass(std::span<const float> logits, Callback on_class) const {
    if (task_ == Task::kBinary) return on_class(logits[0] > logit_threshold_ ? 1 : 0);
    size_t best = 0;
    for (size_t c = 0; c < logits.size(); ++c) {
      if (task_ == Task::kMultilabel && logits[c] > logit_threshold_) on_class(c);
      if (logits[c] + log_factors_[c] > logits[best] + log_factors_[best]) best = c;
    }
    if (task_ == Task::kMulticlass) on_class(best);
  }

 private:
  Task task_;
  double logit_threshold_;
  std::vector<double> log_factors_;
};

/// The total weights of one class's actual positives, predicted positives and true positives.
struct ConfusionCounts {
  double actual_positives = 0;
  double predicted_positives = 0;
  double true_positives = 0;

  void Add(const ConfusionCounts& other) {
    actual_positives += other.actual_positives;
    predicted_positives += other.predicted_positives;
    true_positives += other.true_positives;
  }
  [[nodiscard]] double ComputeF1() const {
    return DivideOrZero(2 * true_positives, actual_positives + predicted_positives);
  }
};

/// Returns counts of shape [kJackknifeBlockCount, classes].
Array2D<ConfusionCounts> ComputeConfusionCounts(const HeadSpec& spec, ConstMatrixView logits,
                                                Targets targets) {
  const DecisionRule rule(spec);
  const bool is_multilabel = spec.task == Task::kMultilabel;
  Array2D<ConfusionCounts> confusion(kJackknifeBlockCount, GetClassCount(spec));
  for (size_t r = 0; r < logits.rows; ++r) {
    const std::span<ConfusionCounts> block = confusion.AsView().GetRow(r % kJackknifeBlockCount);
    const auto labels = targets.labels.GetRow(r);
    const auto weights = targets.weights.GetRow(r);
    for (size_t c = 0; c < labels.size(); ++c) {
      block[is_multilabel ? c : static_cast<size_t>(labels[0])].actual_positives +=
          weights[c] * (is_multilabel ? labels[c] : 1);
    }
    rule.ForEachPredictedClass(logits.GetRow(r), [&](size_t c) {
      const float weight = weights[is_multilabel ? c : 0];
      block[c].predicted_positives += weight;
      if (is_multilabel ? labels[c] > 0.5F : labels[0] == static_cast<float>(c))
        block[c].true_positives += weight;
    });
  }
  return confusion;
}

/// Returns the accuracy or F1 over all blocks except `excluded_block`. The default excludes none.
double ComputeScoreFromCounts(Task task, Metric metric, const Array2D<ConfusionCounts>& confusion,
                              size_t excluded_block = kJackknifeBlockCount) {
  ConfusionCounts total;
  ConfusionCounts class_counts;
  double f1_sum = 0;
  double present_class_count = 0;
  for (size_t c = 0; c < confusion.columns(); ++c) {
    class_counts = {};
    for (size_t block = 0; block < kJackknifeBlockCount; ++block) {
      if (block != excluded_block) class_counts.Add(confusion(block, c));
    }
    total.Add(class_counts);
    f1_sum += class_counts.ComputeF1();
    present_class_count +=
        class_counts.actual_positives + class_counts.predicted_positives > 0 ? 1 : 0;
  }
  if (metric == Metric::kAccuracy)
    return DivideOrZero(total.true_positives, total.actual_positives);
  if (task == Task::kMulticlass) return DivideOrZero(f1_sum, present_class_count);
  return task == Task::kBinary ? class_counts.ComputeF1() : total.ComputeF1();
}

/// Whether `tuned` outscores `baseline` by more than 1 or 2 jackknife standard errors.
bool IsSignificantlyBetter(Task task, Metric metric, const Array2D<ConfusionCounts>& tuned,
                           const Array2D<ConfusionCounts>& baseline) {
  const auto compute_gain = [&](size_t excluded_block) {
    return ComputeScoreFromCounts(task, metric, tuned, excluded_block) -
           ComputeScoreFromCounts(task, metric, baseline, excluded_block);
  };
  const double total_gain = compute_gain(kJackknifeBlockCount);
  double variance = 0;
  for (size_t block = 0; block < kJackknifeBlockCount; ++block)
    variance += std::pow(compute_gain(block) - total_gain, 2);
  // The optimal F1 threshold is known to be below 0.5, so less evidence is required.
  const double required_standard_errors =
      metric == Metric::kF1 && task != Task::kMulticlass ? 1 : 2;
  return total_gain > required_standard_errors *
                          std::sqrt(variance * (kJackknifeBlockCount - 1) / kJackknifeBlockCount);
}

/// Returns the candidate rules, ordered so that adjacent rules are similar. They have one degree of
/// freedom regardless of the class count, which limits overfitting.
std::vector<HeadSpec> MakeCandidateRules(const HeadSpec& spec,
                                         const Array2D<ConfusionCounts>& confusion) {
  const HeadSpec base_spec{.task = spec.task, .dimension = spec.dimension};
  std::vector<HeadSpec> rules;
  if (spec.task != Task::kMulticlass) {
    for (int tenths = -80; tenths <= 80; ++tenths) {
      rules.emplace_back(base_spec).decision_threshold = 1 / (1 + std::exp(-0.1 * tenths));
    }
    return rules;
  }
  // The factors cancel the class weights, and favor rare classes by a power of inverse frequency.
  std::vector<double> counts(spec.dimension, 1);
  for (size_t block = 0; block < kJackknifeBlockCount; ++block) {
    for (size_t c = 0; c < counts.size(); ++c) counts[c] += confusion(block, c).actual_positives;
  }
  const double max_count = std::ranges::max(counts);
  for (int twentieths = 0; twentieths <= 20; ++twentieths) {
    std::vector<double>& factors = rules.emplace_back(base_spec).decision_factors;
    for (size_t c = 0; c < counts.size(); ++c) {
      factors.push_back(std::pow(max_count / counts[c], 0.05 * twentieths) /
                        (spec.class_weights.empty() ? 1 : spec.class_weights[c]));
    }
  }
  return rules;
}

/// Returns the argmax of `scores` after Gaussian smoothing, since a narrow peak is likely noise.
size_t FindSmoothedArgMax(const std::vector<double>& scores) {
  constexpr double kWidth = 2;
  std::vector<double> smoothed;
  for (size_t i = 0; i < scores.size(); ++i) {
    double sum = 0;
    double total_weight = 0;
    for (size_t j = 0; j < scores.size(); ++j) {
      const double distance = (static_cast<double>(i) - static_cast<double>(j)) / kWidth;
      const double weight = std::exp(-distance * distance / 2);
      sum += weight * scores[j];
      total_weight += weight;
    }
    smoothed.push_back(sum / total_weight);
  }
  return ArgMax(std::span(smoothed));
}

bool IsTunable(const HeadSpec& spec) {
  return (spec.metric == Metric::kAccuracy || spec.metric == Metric::kF1) &&
         !spec.decision_threshold && spec.decision_factors.empty();
}

void TuneDecisionRule(ConstMatrixView logits, Targets targets, HeadSpec& spec) {
  const Metric metric = spec.metric.value_or(Metric::kAccuracy);
  const Array2D<ConfusionCounts> baseline = ComputeConfusionCounts(spec, logits, targets);
  const std::vector<HeadSpec> rules = MakeCandidateRules(spec, baseline);
  std::vector<double> scores;
  scores.reserve(rules.size());
  for (const HeadSpec& rule : rules)
    scores.push_back(ComputeDecisionMetric(rule, metric, logits, targets));
  const HeadSpec& best = rules[FindSmoothedArgMax(scores)];
  if (!IsSignificantlyBetter(spec.task, metric, ComputeConfusionCounts(best, logits, targets),
                             baseline))
    return;
  spec.decision_threshold = best.decision_threshold;
  spec.decision_factors = best.decision_factors;
}

/// Returns a copy of `head` whose specs were modified by `modify(part, spec)`.
template <class Modifier>
Head CopyWithModifiedSpecs(const Head& head, Modifier modify) {
  std::vector<HeadSpec> specs;
  for (const HeadPart& part : head.parts()) modify(part, specs.emplace_back(part.spec));
  return head.is_multi() ? Head(std::move(specs)) : Head(specs.front());
}

}  // namespace

Array2D<uint8_t> ApplyDecisionRule(const HeadSpec& spec, ConstMatrixView logits) {
  const DecisionRule rule(spec);
  Array2D<uint8_t> predicted(logits.rows, GetClassCount(spec));
  for (size_t r = 0; r < logits.rows; ++r) {
    rule.ForEachPredictedClass(logits.GetRow(r), [&](size_t c) { predicted(r, c) = 1; });
  }
  return predicted;
}

double ComputeDecisionMetric(const HeadSpec& spec, Metric metric, ConstMatrixView logits,
                             Targets targets) {
  return ComputeScoreFromCounts(spec.task, metric, ComputeConfusionCounts(spec, logits, targets));
}

bool HasTunableDecisionRule(const Head& head) {
  return std::ranges::any_of(head.parts(), IsTunable, &HeadPart::spec);
}

Head TuneDecisionRules(const Head& head, ConstMatrixView logits, Targets targets) {
  ValidateHeadShapes(head, logits, targets);
  return CopyWithModifiedSpecs(head, [&](const HeadPart& part, HeadSpec& spec) {
    if (IsTunable(spec)) TuneDecisionRule(part.Slice(logits), part.Slice(targets), spec);
  });
}

Head CopyWithDecisionThreshold(const Head& head, double threshold) {
  const auto has_threshold = [](const HeadPart& part) { return HasThreshold(part.spec.task); };
  if (std::ranges::none_of(head.parts(), has_threshold)) {
    ThrowInputError(
        "--decision-threshold requires a binary or multilabel task, but the model's task is {}; "
        "remove the option",
        GetEnumName(head.parts().front().spec.task));
  }
  return CopyWithModifiedSpecs(head, [&](const HeadPart& part, HeadSpec& spec) {
    if (has_threshold(part)) spec.decision_threshold = threshold;
  });
}

void ApplyClassWeights(const Head& head, double power, Labels& labels) {
  for (const HeadPart& part : head.parts()) {
    std::vector<double> factors = part.spec.class_weights;
    if (factors.empty()) continue;
    for (double& factor : factors) factor = std::pow(factor, power);
    const Targets part_targets = part.Slice(labels.AsView());
    const auto get_factor = [&](size_t r, size_t c) {
      return factors[static_cast<size_t>(part_targets.labels(r, c))];
    };
    const double mean = ComputeWeightedMean(part_targets, get_factor);
    for (size_t r = 0; r < part_targets.row_count(); ++r) {
      labels.weights(r, part.label_offset) *=
          static_cast<float>(DivideOrZero(get_factor(r, 0), mean));
    }
  }
}

}  // namespace adagrow
