#include "estimator/validation_results.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dataset/folds.h"
#include "estimator/surrogate_model.h"
#include "features/data_splitter.h"
#include "heads/confidence_intervals.h"
#include "heads/decision_rule.h"
#include "kernels/cost_model.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

using enum ValidationScheme;

/// Returns a random jackknife block for each of `rows`. Rows of one of `groups` share a block.
std::vector<uint32_t> AssignRandomBlocks(std::span<const size_t> rows,
                                         std::span<const uint32_t> groups) {
  const uint32_t block_count = ChooseJackknifeBlockCount(rows.size());
  std::vector<uint32_t> blocks;
  for (const size_t row : rows)
    blocks.push_back(
        static_cast<uint32_t>(DeriveSeed(0, groups.empty() ? row : groups[row]) % block_count));
  return blocks;
}

std::vector<uint32_t> AssignConsecutiveBlocks(size_t row_count) {
  const size_t block_count = std::min(10U, ChooseJackknifeBlockCount(row_count));
  std::vector<uint32_t> blocks;
  blocks.reserve(row_count);
  for (size_t i = 0; i < row_count; ++i)
    blocks.push_back(static_cast<uint32_t>(i * block_count / row_count));
  return blocks;
}

std::vector<size_t> ListRowIndices(size_t row_count) {
  std::vector<size_t> rows(row_count);
  std::ranges::iota(rows, 0);
  return rows;
}

/// Errors within a period are correlated, so each time-ordered fold is one block.
std::vector<uint32_t> AssignOutOfFoldBlocks(const Problem& problem) {
  std::vector<uint32_t> blocks =
      AssignRandomBlocks(ListRowIndices(problem.training->row_count()), problem.groups);
  for (uint32_t k = 0; problem.has_final_folds() && problem.folds[k].is_scoring_fold; ++k) {
    for (const size_t row : problem.folds[k].held_out) blocks[row] = k;
  }
  return blocks;
}

/// Whether the loss of `result` differs from that of `control` significantly, by 5% of it, and by
/// 1% of a constant model's.
bool DiffersInLoss(const ValidationResult& result, const ValidationResult& control,
                   double constant_loss) {
  const auto get_margin = [](const ValidationResult& entry) {
    const auto found = entry.intervals.find("average_loss");
    return found == entry.intervals.end() ? 0
                                          : found->second.upper - entry.metrics.at("average_loss");
  };
  const double control_loss = control.metrics.at("average_loss");
  const double excess = result.metrics.at("average_loss") - control_loss;
  // Errors that grow with time have a wide interval, so a doubled loss counts regardless.
  const bool is_significant =
      std::abs(excess) > std::hypot(get_margin(result), get_margin(control)) ||
      excess > std::abs(control_loss) + (2 * get_margin(control));
  return is_significant &&
         std::abs(excess) > std::max(0.05 * std::abs(control_loss), 0.01 * std::abs(constant_loss));
}

/// Rows of the training data, with the logits that a surrogate model gave them.
struct SurrogatePredictions {
  std::vector<size_t> rows;
  std::vector<float> logits;

  void Append(std::span<const size_t> new_rows, ConstMatrixView new_logits) {
    rows.append_range(new_rows);
    logits.append_range(new_logits.AsSpan());
  }
};

class ResultBuilder {
 public:
  explicit ResultBuilder(const ValidationRequest& request) : request_(request) {}

  std::vector<ValidationResult> Build() {
    const Provenance& provenance = training_.provenance;
    const Ensemble& ensemble = inputs_.checkpoint.model.ensemble;
    std::vector<ValidationResult> results;
    if (problem_.is_kfold()) {
      const ScoredRows& rows = request_.scorer.ScoreOutOfFoldRows(ensemble);
      const std::vector<uint32_t> blocks = AssignOutOfFoldBlocks(problem_);
      results.push_back(Score({provenance.scheme, provenance.split_column}, rows, blocks));
      if (!problem_.validation) results.back().metrics = training_.metrics;
      constant_loss_ = ComputeConstantLoss(rows.labels);
      if (const std::optional<Matrix>& logits = request_.repeated_row_logits)
        results.push_back(
            Score({.scheme = kRandom, .differs = true}, {*logits, rows.labels}, blocks));
    }
    if (problem_.validation) {
      const ScoredRows rows = request_.scorer.ScoreValidationRows(ensemble);
      const size_t row_count = rows.logits.rows();
      results.push_back(Score({kHoldout}, rows,
                              provenance.split_column
                                  ? AssignConsecutiveBlocks(row_count)
                                  : AssignRandomBlocks(ListRowIndices(row_count), {})));
      results.back().column = provenance.split_column;
      results.back().metrics = training_.metrics;
      results.back().differs =
          results.size() > 1 && DiffersInLoss(results.back(), results.front(), constant_loss_);
    }
    for (const SplitColumn& column : inputs_.split_columns) {
      if (column.scheme == provenance.scheme || ensemble.members.empty()) continue;
      if (auto result = ScoreSurrogate(column)) results.push_back(*std::move(result));
    }
    return results;
  }

 private:
  /// A surrogate model trains on at most about this many rows.
  static constexpr size_t kMaxSurrogateRows = 20'000;

  [[nodiscard]] ValidationResult Score(ValidationResult result, const ScoredRows& rows,
                                       std::span<const uint32_t> blocks) const {
    result.metrics = head_.ComputeMetricsWithLoss(rows.logits, rows.labels.AsView());
    if (request_.should_continue())
      result.intervals =
          ComputeConfidenceIntervals(head_, rows.logits, rows.labels.AsView(), blocks);
    return result;
  }

  [[nodiscard]] ValidationResult Score(ValidationResult result,
                                       const SurrogatePredictions& predictions,
                                       std::span<const uint32_t> blocks) const {
    ScoredRows rows{
        ToMatrix({predictions.logits.data(), predictions.rows.size(), head_.dimension()}),
        GatherLabels(problem_.training->labels, predictions.rows)};
    if (problem_.unclipped_labels)
      GatherRows(*problem_.unclipped_labels, predictions.rows, rows.labels.values);
    ApplyClassWeights(head_, -1, rows.labels);
    return Score(std::move(result), rows, blocks);
  }

  [[nodiscard]] double ComputeConstantLoss(const Labels& labels) const {
    Matrix logits(labels.values.rows(), head_.dimension());
    FillRows(head_.ComputePrior(labels.AsView()), logits);
    return head_.ComputeMetricsWithLoss(logits, labels.AsView()).at("average_loss");
  }

  /// Returns folds that hold out the latest fifth of the rows, or a quarter of the `groups`. A
  /// small table needs all four group folds for a precise score.
  [[nodiscard]] std::vector<Fold> SplitByColumn(const SplitColumn& column,
                                                std::span<const uint32_t> groups) const {
    constexpr size_t kGroupFoldCount = 4;
    if (column.scheme == kTime) {
      if (std::ranges::min(column.keys) == std::ranges::max(column.keys)) return {};
      return {MakeTemporalHoldoutFold(column.keys, 0.2)};
    }
    std::vector<Fold> folds = MakeFolds(strata_, kGroupFoldCount, seed_, groups);
    folds.resize(std::clamp<size_t>(6000 / strata_.size(), 1, kGroupFoldCount));
    return folds;
  }

  /// Samples about kMaxSurrogateRows of `rows`, keeping each of `groups` whole.
  void SampleWholeGroups(std::span<const uint32_t> groups, std::vector<size_t>& rows) const {
    const size_t row_count = rows.size();
    std::erase_if(rows, [&](size_t row) {
      return DeriveSeed(seed_, groups.empty() ? row : groups[row]) % row_count >= kMaxSurrogateRows;
    });
  }

  /// Holds out a fifth of `rows` in the way that the search's own folds do.
  [[nodiscard]] Fold SplitLikeSearch(std::span<const size_t> rows) const {
    std::vector<float> strata;
    std::vector<uint32_t> groups;
    for (const size_t row : rows) {
      strata.push_back(strata_[row]);
      if (!problem_.groups.empty()) groups.push_back(problem_.groups[row]);
    }
    Fold fold;
    for (size_t i = 0; const size_t partition : PartitionSmallGroups(strata, groups, 5, seed_))
      (partition == 0 ? fold.held_out : fold.training).push_back(rows[i++]);
    return fold;
  }

  /// Trains the surrogate as the search trains its members, and tests it across `column`. Its own
  /// early-stopping rows are the control, so that its weakness is not mistaken for a difference.
  [[nodiscard]] std::optional<ValidationResult> ScoreSurrogate(const SplitColumn& column) const {
    constexpr double kCostFraction = 0.04;
    constexpr double kMinCostFlops = 5e7 * kFlopPerNanosecond;
    const std::vector<uint32_t> groups =
        column.scheme == kGroup ? RenumberGroups(column.keys) : std::vector<uint32_t>();
    const double budget_flops =
        std::max(kMinCostFlops, kCostFraction * ComputeRunCostFlops(training_));
    SurrogatePredictions test;
    SurrogatePredictions control;
    for (Fold& split : SplitByColumn(column, groups)) {
      if (!request_.should_continue()) return {};
      SampleWholeGroups(groups, split.training);
      SampleWholeGroups(groups, split.held_out);
      std::ranges::stable_sort(split.held_out, {}, [&](size_t row) { return column.keys[row]; });
      const Fold fold = SplitLikeSearch(split.training);
      std::vector<size_t> rows = split.held_out;
      rows.append_range(fold.held_out);
      const std::optional<Matrix> logits =
          PredictWithSurrogate(problem_, fold, rows, budget_flops, seed_);
      if (!logits) return {};
      test.Append(split.held_out, logits->AsView().SliceRows(0, split.held_out.size()));
      control.Append(fold.held_out,
                     logits->AsView().SliceRows(split.held_out.size(), fold.held_out.size()));
    }
    if (test.rows.empty()) return {};
    ValidationResult result =
        Score({.scheme = column.scheme, .column = column.name, .is_surrogate = true}, test,
              groups.empty() ? AssignConsecutiveBlocks(test.rows.size())
                             : AssignRandomBlocks(test.rows, groups));
    const ValidationResult control_result =
        Score({}, control, AssignRandomBlocks(control.rows, problem_.groups));
    result.differs =
        result.metrics.at("average_loss") > control_result.metrics.at("average_loss") &&
        DiffersInLoss(result, control_result, constant_loss_);
    return result;
  }

  const ValidationRequest& request_;
  const TrainingInputs& inputs_ = request_.inputs;
  const Problem& problem_ = inputs_.problem;
  const TrainingState& training_ = inputs_.checkpoint.training;
  const Head& head_ = inputs_.checkpoint.model.label.head();
  std::vector<float> strata_ =
      inputs_.checkpoint.model.label.ComputeStrata(problem_.training->labels);
  uint64_t seed_ = inputs_.search.seed;
  double constant_loss_ = 0;
};

}  // namespace

std::vector<ValidationResult> ComputeValidationResults(const ValidationRequest& request) {
  return ResultBuilder(request).Build();
}

}  // namespace adagrow
