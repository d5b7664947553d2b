// The enumerations used by options. `GetEnumNames` returns the enumerators' names, in order.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace adagrow {

enum class Task : uint8_t {
  kBinary,
  kMulticlass,
  kRegression,
  kPoisson,
  kLogistic,
  kMultilabel,
  kQuantile
};
constexpr auto GetEnumNames(Task /*any*/) {
  return std::to_array<std::string_view>(
      {"binary", "multiclass", "regression", "poisson", "logistic", "multilabel", "quantile"});
}

enum class Metric : uint8_t { kLogLoss, kAuc, kAccuracy, kF1, kRmse, kMae, kPinball };
constexpr auto GetEnumNames(Metric /*any*/) {
  return std::to_array<std::string_view>(
      {"log_loss", "auc", "accuracy", "f1", "rmse", "mae", "pinball"});
}

enum class LossReduction : uint8_t { kSumOverBatchSize, kSum };
constexpr auto GetEnumNames(LossReduction /*any*/) {
  return std::to_array<std::string_view>({"sum_over_batch_size", "sum"});
}

enum class ColumnKind : uint8_t { kNumeric, kCategorical, kDate, kText, kIgnored };
constexpr auto GetEnumNames(ColumnKind /*any*/) {
  return std::to_array<std::string_view>({"numeric", "categorical", "date", "text", "ignored"});
}

enum class Preset : uint8_t { kFast, kDefault, kBest };
constexpr auto GetEnumNames(Preset /*any*/) {
  return std::to_array<std::string_view>({"fast", "default", "best"});
}

enum class DecimalMark : uint8_t { kPoint, kComma };
constexpr auto GetEnumNames(DecimalMark /*any*/) {
  return std::to_array<std::string_view>({"point", "comma"});
}

enum class DateOrder : uint8_t { kDayFirst, kMonthFirst };
constexpr auto GetEnumNames(DateOrder /*any*/) {
  return std::to_array<std::string_view>({"day-first", "month-first"});
}

enum class Activation : uint8_t { kIdentity, kRelu, kSelu, kSilu, kMish, kTanh };
constexpr auto GetEnumNames(Activation /*any*/) {
  return std::to_array<std::string_view>({"identity", "relu", "selu", "silu", "mish", "tanh"});
}

enum class NumericEmbedding : uint8_t { kNone, kPeriodic, kPiecewiseLinear };
constexpr auto GetEnumNames(NumericEmbedding /*any*/) {
  return std::to_array<std::string_view>({"none", "periodic", "piecewise-linear"});
}

enum class OptimizerKind : uint8_t { kSgd, kMomentum, kAdagrad, kAdam, kAdamW, kFtrl };
constexpr auto GetEnumNames(OptimizerKind /*any*/) {
  return std::to_array<std::string_view>({"sgd", "momentum", "adagrad", "adam", "adamw", "ftrl"});
}

enum class Schedule : uint8_t { kConstant, kLinear, kCosine, kExponential };
constexpr auto GetEnumNames(Schedule /*any*/) {
  return std::to_array<std::string_view>({"constant", "linear", "cosine", "exponential"});
}

enum class SearchSpace : uint8_t { kAutomatic, kSimpleDnn, kPaper, kAutoEnsemble };
constexpr auto GetEnumNames(SearchSpace /*any*/) {
  return std::to_array<std::string_view>({"automatic", "simple_dnn", "paper", "auto_ensemble"});
}

enum class LearnerKind : uint8_t { kNetworks, kBoosting, kForests };
constexpr auto GetEnumNames(LearnerKind /*any*/) {
  return std::to_array<std::string_view>({"networks", "boosting", "forests"});
}

/// How an iteration trains its subnetworks.
enum class TrainingMode : uint8_t {
  kStepwise,  ///< All subnetworks and mixture weights together, one batch a step.
  kKFold      ///< One model for each fold; mixtures are fitted to the out-of-fold logits.
};
constexpr auto GetEnumNames(TrainingMode /*any*/) {
  return std::to_array<std::string_view>({"stepwise", "kfold"});
}

enum class StrategyKind : uint8_t { kSolo, kGrow, kAll, kPrune };
constexpr auto GetEnumNames(StrategyKind /*any*/) {
  return std::to_array<std::string_view>({"solo", "grow", "all", "prune"});
}

enum class EnsemblerKind : uint8_t { kComplexityRegularized, kMean, kExact };
constexpr auto GetEnumNames(EnsemblerKind /*any*/) {
  return std::to_array<std::string_view>({"complexity_regularized", "mean", "exact"});
}

enum class MixtureWeightType : uint8_t { kScalar, kVector, kMatrix };
constexpr auto GetEnumNames(MixtureWeightType /*any*/) {
  return std::to_array<std::string_view>({"scalar", "vector", "matrix"});
}

enum class ComplexityMeasure : uint8_t { kDepth, kDeviation };
constexpr auto GetEnumNames(ComplexityMeasure /*any*/) {
  return std::to_array<std::string_view>({"depth", "deviation"});
}

enum class StepCombiner : uint8_t { kMean, kMin, kMax, kSum };
constexpr auto GetEnumNames(StepCombiner /*any*/) {
  return std::to_array<std::string_view>({"mean", "min", "max", "sum"});
}

enum class Objective : uint8_t { kMinimize, kMaximize };
constexpr auto GetEnumNames(Objective /*any*/) {
  return std::to_array<std::string_view>({"minimize", "maximize"});
}

enum class InputRows : uint8_t { kTraining, kValidation };
constexpr auto GetEnumNames(InputRows /*any*/) {
  return std::to_array<std::string_view>({"training", "validation"});
}

enum class Combiner : uint8_t { kSum, kMean, kSqrtN };
constexpr auto GetEnumNames(Combiner /*any*/) {
  return std::to_array<std::string_view>({"sum", "mean", "sqrtn"});
}

template <class Enum>
concept NamedEnum = requires(Enum value) { GetEnumNames(value); };

template <NamedEnum Enum>
constexpr std::string_view GetEnumName(Enum value) {
  return GetEnumNames(value).at(static_cast<size_t>(value));
}

}  // namespace adagrow
