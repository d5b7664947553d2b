#include "trees/boosting.h"

#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "adagrow/network.h"
#include "heads/loss_scale.h"
#include "heads/single_head.h"
#include "kernels/cost_model.h"
#include "trees/lightgbm.h"
#include "trees/tree_layers.h"

namespace adagrow {
namespace {

/// The training or held-out rows of a fold, with their initial and current logits.
struct BoostingRows {
  BoostingRows(const FitContext& context, std::span<const size_t> rows, std::span<const float> bias)
      : labels(GatherLabels(context.problem.training->labels, rows)),
        initial_logits(context.compute_value(kLogits, rows)) {
    for (size_t r = 0; r < initial_logits.rows(); ++r) {
      std::ranges::transform(initial_logits.AsView().GetRow(r), bias, &initial_logits(r, 0),
                             std::plus{});
    }
    logits = initial_logits;
  }

  Labels labels;
  Matrix initial_logits;
  Matrix logits;
};

/// The gradient and the Hessian diagonal of the loss with respect to the logits.
class LossDerivatives {
 public:
  LossDerivatives(const Head& head, size_t row_count)
      : gradient(row_count, head.dimension()), hessian(gradient), head_(head), ones_(gradient) {
    std::ranges::fill(ones_.AsSpan(), 1.F);
  }

  void Compute(const BoostingRows& rows) {
    const Targets targets = rows.labels.AsView();
    head_.ComputeLossSum(rows.logits, targets, gradient);
    if (!std::ranges::all_of(head_.parts(), IsSoftmax)) {
      head_.ComputeHessianVectorProducts(rows.logits, targets,
                                         std::array{std::as_const(ones_).AsView()},
                                         std::array{hessian.AsView()});
    }
    for (const HeadPart& part : head_.parts()) {
      if (IsSoftmax(part)) ComputeSoftmaxHessian(part, part.Slice(targets));
    }
  }

  Matrix gradient;
  Matrix hessian;

 private:
  static bool IsSoftmax(const HeadPart& part) {
    return part.spec.task == Task::kMulticlass && !part.spec.loss_fn;
  }

  /// Derives the Hessian weight * p (1 - p) from the gradient weight * (p - y). All logits change
  /// simultaneously, so each Newton step is scaled by (class_count - 1) / class_count.
  void ComputeSoftmaxHessian(const HeadPart& part, Targets targets) {
    const auto class_count = static_cast<float>(part.dimension);
    for (size_t r = 0; r < targets.row_count(); ++r) {
      const float weight = targets.weights(r, 0) * static_cast<float>(part.spec.head_weight);
      const float inverse_weight = weight > 0 ? 1 / weight : 0;
      for (size_t c = part.logit_offset; c < part.logit_offset + part.dimension; ++c) {
        const float weighted_probability =
            part.spec.soft_labels
                ? gradient(r, c) + (weight * targets.labels(r, c - part.logit_offset))
                : std::abs(gradient(r, c));
        hessian(r, c) =
            std::max(0.F, weighted_probability * (1 - (weighted_probability * inverse_weight))) *
            class_count / (class_count - 1);
      }
    }
  }

  const Head& head_;
  Matrix ones_;
};

/// Whether the classes are separated in the training rows. The loss then decreases indefinitely
/// without changing the predicted classes, so early stopping would not trigger.
bool AreClassesSeparated(const Head& head, const BoostingRows& training, double initial_loss) {
  constexpr double kMaxLossFraction = 0.002;
  return std::ranges::all_of(head.parts(), [](auto& part) { return HasClasses(part.spec.task); }) &&
         head.ComputeAverageLoss(training.logits, training.labels.AsView()) <
             kMaxLossFraction * initial_loss;
}

class BoostingFitter final : public Fitter {
 public:
  BoostingFitter(BoostingSpec spec, const Problem& problem, size_t column_count, bool has_offset)
      : spec_(std::move(spec)),
        rows_per_block_(std::max<size_t>(1000, kBlockCells / column_count)),
        bias_(problem.head.dimension()) {
    if (!has_offset) bias_ = problem.head.ComputePrior(problem.training->labels.AsView());
    if (!spec_.monotone_constraints.empty()) spec_.monotone_constraints.resize(column_count);
    setup_cost_flops_ = kFlopPerNanosecond * 60 *
                        static_cast<double>(problem.folds.back().training.size() * column_count);
    round_cost_flops_ = EstimateRoundCostFlops(spec_, problem, column_count);
  }

  [[nodiscard]] double EstimateCostFlops() const override {
    return ComputeCostFlops(spec_.expected_round_count);
  }

  [[nodiscard]] FitResult Fit(const FitContext& context) const override {
    const Head& head = context.problem.head;
    // LightGBM's regularization is absolute, so the derivatives must have a standard scale.
    const Head scaled_head = ScaleToUnitDispersion(head, context.problem.training->labels.AsView());
    ForestWriter writer(bias_, 1);
    Booster booster = MakeBooster(context);
    if (!booster.is_ready()) return {.weights = PackTreeWeights(writer.Finish())};
    BoostingRows training(context, context.fold.training, bias_);
    BoostingRows held_out(context, context.fold.held_out, bias_);
    LossDerivatives derivatives(scaled_head, training.logits.rows());
    if (context.on_held_out_logits) context.on_held_out_logits(held_out.logits);
    double best_loss = head.ComputeAverageLoss(held_out.logits, held_out.labels.AsView());
    const double initial_loss = best_loss;
    const size_t max_rounds =
        std::min(spec_.max_rounds, ForestWriter::kMaxNodes / (spec_.max_leaves * bias_.size()));
    size_t kept_round_count = 0;
    size_t round_count = 0;
    LearningCurve curve;
    for (size_t best_round = 0;
         round_count < max_rounds && round_count < best_round + ComputePatience(best_round);) {
      derivatives.Compute(training);
      booster.TrainRound(derivatives.gradient, derivatives.hessian);
      ++round_count;
      booster.Predict(false, training.initial_logits, training.logits);
      booster.Predict(true, held_out.initial_logits, held_out.logits);
      const double loss = head.ComputeAverageLoss(held_out.logits, held_out.labels.AsView());
      if (context.on_held_out_logits) context.on_held_out_logits(held_out.logits);
      curve.Add(round_count, loss);
      if (loss < best_loss) {
        if (loss < best_loss * (1 - kMinRelativeGain)) best_round = round_count;
        best_loss = loss;
        kept_round_count = booster.GetRoundCount();
      }
      if (round_count > spec_.expected_round_count && round_count % kSeparationCheckInterval == 0 &&
          AreClassesSeparated(head, training, initial_loss))
        break;
      if (!context.should_continue(static_cast<double>(round_count) /
                                   static_cast<double>(round_count + spec_.expected_round_count)))
        break;
    }
    booster.WriteTrees(kept_round_count, writer);
    return {.weights = PackTreeWeights(writer.Finish()),
            .round_count = kept_round_count,
            .cost_flops = ComputeCostFlops(round_count),
            .learning_curve = std::move(curve)};
  }

 private:
  static constexpr double kMinRelativeGain = 1e-5;
  static constexpr size_t kSeparationCheckInterval =
      32;  ///< Rounds between calls to AreClassesSeparated.
  /// LightGBM calls cannot be interrupted, and reading this many cells takes under a second.
  static constexpr size_t kBlockCells = 5'000'000;

  [[nodiscard]] double ComputeCostFlops(size_t round_count) const {
    return setup_cost_flops_ + (round_cost_flops_ * static_cast<double>(round_count));
  }

  /// Returns the early-stopping patience: enough rounds to total about two full Newton steps.
  [[nodiscard]] size_t ComputePatience(size_t best_round) const {
    return static_cast<size_t>(1.5 / spec_.learning_rate) + (best_round / 8);
  }

  [[nodiscard]] Booster MakeBooster(const FitContext& context) const {
    const bool use_bagging = spec_.row_fraction < 1 && context.fold.training.size() >= 100;
    std::string parameters = fmt::format(
        "learning_rate={} num_leaves={} min_data_in_leaf={} feature_fraction={} "
        "bagging_fraction={} bagging_freq={} "
        "lambda_l2={} extra_trees={} max_bin={} min_data_in_bin=1 max_delta_step=4 seed={}",
        spec_.learning_rate, spec_.max_leaves, spec_.min_samples_leaf, spec_.feature_fraction,
        use_bagging ? spec_.row_fraction : 1, use_bagging ? 1 : 0, spec_.l2,
        spec_.random_thresholds, spec_.max_bins, context.seed % 1'000'000'000);
    if (!spec_.monotone_constraints.empty()) {
      parameters += fmt::format(" monotone_constraints={} monotone_constraints_method=basic",
                                fmt::join(spec_.monotone_constraints, ","));
    }
    const Booster::DataSource source{
        [&](auto rows) { return context.compute_value(kColumnsValueName, rows); }, rows_per_block_,
        [&] { return context.should_continue(0); }};
    return {source, context.fold.training, context.fold.held_out, bias_.size(), parameters};
  }

  BoostingSpec spec_;
  size_t rows_per_block_;
  std::vector<float> bias_;
  double setup_cost_flops_ = 0;
  double round_cost_flops_ = 0;
};

}  // namespace

double EstimateRoundCostFlops(const BoostingSpec& spec, const Problem& problem,
                              size_t column_count) {
  const auto row_count = static_cast<double>(problem.folds.back().training.size());
  const double used_column_count =
      std::ceil(spec.feature_fraction * static_cast<double>(column_count));
  const double leaf_count = std::clamp(row_count / static_cast<double>(spec.min_samples_leaf), 2.0,
                                       static_cast<double>(spec.max_leaves));
  const double bin_count = std::min(row_count, static_cast<double>(spec.max_bins));
  // Each tree level partitions the rows and builds histograms; each leaf scans its histograms.
  const double row_cost =
      row_count * (8 + (std::log2(leaf_count) * (3 + (0.65 * used_column_count))));
  const double leaf_cost = leaf_count * used_column_count * (150 + (2 * bin_count));
  return kFlopPerNanosecond * static_cast<double>(problem.head.dimension()) *
         (row_cost + leaf_cost);
}

std::shared_ptr<const Fitter> MakeBoostingFitter(BoostingSpec spec, const Problem& problem,
                                                 size_t column_count, bool has_offset) {
  return std::make_shared<BoostingFitter>(std::move(spec), problem, column_count, has_offset);
}

}  // namespace adagrow
