#include "distill/student.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "adagrow/search_spaces.h"
#include "heads/single_head.h"
#include "kernels/loss.h"
#include "search/kfold/fit_fold.h"
#include "search_spaces/automatic_search.h"
#include "search_spaces/tree_builder.h"

namespace adagrow {
namespace {

/// A preset's size and cost limits for the student.
struct StudentPresetConfig {
  size_t synthetic_row_ratio;  ///< Synthetic rows per real row.
  size_t max_synthetic_rows;
  size_t width;
  double network_budget_flops;
  double tree_budget_flops;
};

/// Indexed by Preset.
constexpr auto kStudentPresetConfigs = std::to_array<StudentPresetConfig>({
    {30, 100'000, 96, 0.4e12, 0.2e12},
    {100, 300'000, 128, 2e12, 0.8e12},
    {300, 1'000'000, 256, 12e12, 4e12},
});
constexpr size_t kMaxSyntheticCells = 100'000'000;
constexpr size_t kMaxStudentEpochs = 20;
constexpr size_t kMinStudentRounds = 40;

class StudentGenerator final : public Generator {
 public:
  StudentGenerator(const TrainOptions& options, const Problem& problem)
      : config_(kStudentPresetConfigs.at(static_cast<size_t>(options.preset))),
        network_overrides_(options.network) {
    // The budgets apply up to 1.25 * `max_synthetic_rows` rows, and grow linearly beyond that.
    const double budget_factor =
        std::max(1.0, static_cast<double>(problem.training->row_count()) /
                          (1.25 * static_cast<double>(config_.max_synthetic_rows)));
    config_.network_budget_flops *= budget_factor;
    config_.tree_budget_flops *= budget_factor;
  }

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    const Problem& problem = context.problem;
    if (context.iteration_number == 0 && problem.monotone_constraints.empty())
      return {MakeNetworkBuilder(context)};
    const Ensemble* previous = context.previous_ensemble;
    return {MakeTreeBuilder(
        "student_trees",
        {.method = MakeBoostingSpec(problem),
         .target_encoding_count = problem.layout.target_encoding_count,
         .offset = previous != nullptr && !previous->members.empty() ? previous->members.front()
                                                                     : nullptr})};
  }

  [[nodiscard]] std::string GetStopReason(const GeneratorContext& context) const override {
    const Problem& problem = context.problem;
    const bool has_columns = CountTreeColumns(problem.layout, 0) > 0;
    const bool has_tree_iteration = problem.monotone_constraints.empty() && has_columns &&
                                    MakeBoostingSpec(problem).max_rounds >= kMinStudentRounds;
    return context.iteration_number >= (has_tree_iteration ? 2U : 1U) ? "the student is complete"
                                                                      : "";
  }

 private:
  [[nodiscard]] std::shared_ptr<const Builder> MakeNetworkBuilder(
      const GeneratorContext& context) const {
    const Problem& problem = context.problem;
    const size_t row_count = problem.folds.front().training.size();
    const size_t depth = network_overrides_.depth.value_or(3);
    const size_t width = network_overrides_.width.value_or(config_.width);
    const bool is_wide =
        problem.layout.bin_counts.size() + problem.layout.cardinalities.size() > 30;
    // The teacher's outputs have no label noise, so the network uses no dropout.
    DnnSpec spec{.hidden_units = std::vector<size_t>(depth, width),
                 .style = {.inputs = {.scale_numbers = true,
                                      .embedding = network_overrides_.embedding.value_or(
                                          NumericEmbedding::kPiecewiseLinear),
                                      .embedding_width = is_wide ? 4U : 8U,
                                      .frequency = 1,
                                      .category_width = is_wide ? 4U : 8U},
                           .activation = network_overrides_.activation.value_or(Activation::kSilu),
                           .quick_start = true}};
    TrainOpSpec& train_op = spec.style.train_op;
    train_op.optimizer = {
        .learning_rate = static_cast<float>(network_overrides_.learning_rate.value_or(0.006)),
        .weight_decay = 0.01F,
        .beta2 = 0.99F,
        .schedule = Schedule::kCosine,
        .warmup = 0.05};
    const size_t batch_size =
        network_overrides_.batch_size.value_or(std::clamp<size_t>(row_count / 400, 32, 256));
    const std::string name = fmt::format("student_{}x{}", depth, width);
    const SubnetworkSpec trial_spec =
        MakeSubnetworkSpec(std::make_shared<DnnBuilder>(name, spec), context, {});
    const double affordable_epochs =
        config_.network_budget_flops /
        FoldTask{.subnetwork_spec = trial_spec, .problem = problem, .batch_size = batch_size}
            .EstimateCostFlops();
    train_op.batch_size = batch_size;
    train_op.patience = train_op.epochs = network_overrides_.epochs.value_or(
        std::clamp<size_t>(static_cast<size_t>(affordable_epochs), 3, kMaxStudentEpochs));
    return std::make_shared<DnnBuilder>(name, std::move(spec));
  }

  [[nodiscard]] BoostingSpec MakeBoostingSpec(const Problem& problem) const {
    const size_t column_count =
        CountTreeColumns(problem.layout, problem.layout.target_encoding_count);
    const bool is_trees_only = !problem.monotone_constraints.empty();
    BoostingSpec spec{
        .max_leaves = 64,
        .min_samples_leaf = 20,
        .feature_fraction = column_count < 4 ? 1 : std::min(0.7, 3 / std::sqrt(column_count)),
        .monotone_constraints = problem.monotone_constraints};
    const double budget_flops =
        config_.tree_budget_flops + (is_trees_only ? config_.network_budget_flops : 0);
    const double affordable_rounds =
        budget_flops / EstimateRoundCostFlops(spec, problem, column_count);
    spec.expected_round_count = spec.max_rounds = static_cast<size_t>(std::clamp(
        affordable_rounds, is_trees_only ? 100.0 : 1.0, (is_trees_only ? 3 : 1) * 300.0));
    spec.learning_rate = std::clamp(40 / static_cast<double>(spec.max_rounds), 0.1, 0.4);
    return spec;
  }

  StudentPresetConfig config_;
  NetworkOptions network_overrides_;
};

HeadSpec MakeStudentHeadSpec(const HeadSpec& teacher) {
  HeadSpec spec{.task = teacher.task,
                .name = teacher.name,
                .dimension = teacher.dimension,
                .head_weight = teacher.head_weight};
  if (teacher.loss_fn || IsStandardized(teacher.task)) {
    spec.task = Task::kRegression;
    for (size_t c = 0; c < spec.dimension; ++c)
      spec.label_scale.push_back(teacher.has_log_link ? 1 : GetLabelScaler(teacher, c).scale);
  }
  if (spec.task == Task::kBinary) spec.task = Task::kLogistic;
  spec.soft_labels = spec.task == Task::kMulticlass;
  return spec;
}

}  // namespace

Head MakeStudentHead(const Head& teacher) {
  std::vector<HeadSpec> specs;
  for (const HeadPart& part : teacher.parts()) specs.push_back(MakeStudentHeadSpec(part.spec));
  return teacher.is_multi() ? Head(std::move(specs)) : Head(specs.front());
}

void WriteSoftLabels(const Head& student, ConstMatrixView logits, MatrixView labels) {
  for (const HeadPart& part : student.parts()) {
    Matrix soft_labels = ToMatrix(part.Slice(logits));
    if (part.spec.task != Task::kRegression)
      soft_labels = CopyMatrixAs<float>(PredictValues(part.spec, soft_labels).AsView());
    CopyRows(soft_labels, part.Slice(labels));
  }
}

size_t ComputeSyntheticRowCount(Preset preset, size_t real_row_count, size_t cells_per_row) {
  constexpr size_t kMinSyntheticRows = 200;
  const StudentPresetConfig& config = kStudentPresetConfigs.at(static_cast<size_t>(preset));
  const size_t default_count =
      std::min({config.synthetic_row_ratio * real_row_count, config.max_synthetic_rows,
                kMaxSyntheticCells / cells_per_row});
  return std::max({kMinSyntheticRows, real_row_count / 4, default_count});
}

Search BuildStudentSearch(const TrainOptions& options, const Problem& problem) {
  return {.parts = {.subnetwork_generator = std::make_shared<StudentGenerator>(options, problem)},
          .member_penalty = kMemberPenalty,
          .subnetwork_exports = {.last_layer = false},
          .seed = options.seed};
}

}  // namespace adagrow
