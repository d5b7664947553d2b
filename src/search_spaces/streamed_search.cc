#include "search_spaces/streamed_search.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "adagrow/recommenders.h"
#include "dataset/row_stream.h"
#include "ensemble/member_graph.h"
#include "search/stepwise/subnetwork_trainer.h"
#include "support/alignment.h"

namespace adagrow {
namespace {

/// The iteration length and the network hyperparameters for a stream, derived from its row count.
class StreamHyperparameters {
 public:
  StreamHyperparameters(const SearchSpaceOptions& options, const Problem& problem,
                        size_t earlier_row_count = 0)
      : network_overrides_(options.network),
        stream_options_(options.streaming),
        row_count_(problem.stream->training_row_count()),
        new_row_fraction_(static_cast<double>(row_count_) /
                          static_cast<double>(row_count_ + earlier_row_count)),
        pass_count_(network_overrides_.epochs.value_or(std::clamp<size_t>(
            kTargetTotalRows / (row_count_ + earlier_row_count), 1, kMaxPasses))),
        batch_size_(std::min(network_overrides_.batch_size.value_or(GetDefaultBatchSize()),
                             problem.training->row_count())) {}

  [[nodiscard]] size_t batch_size() const { return batch_size_; }
  [[nodiscard]] size_t step_count() const {
    return RoundUp(pass_count_ * row_count_, batch_size_) / batch_size_;
  }
  [[nodiscard]] bool is_small() const { return 2 * row_count_ <= kTargetTotalRows; }
  /// Whether rows are seen more than once. Networks can then memorize rows, so a batch's loss is a
  /// poor estimate of the loss on unseen rows.
  [[nodiscard]] bool is_multi_pass() const { return pass_count_ > 1; }

  [[nodiscard]] Patience GetPatience() const {
    if (!is_multi_pass()) return {};
    const size_t steps_per_pass = RoundUp(row_count_, batch_size_) / batch_size_;
    return {.candidate = std::max<size_t>(2, pass_count_ * 3 / 10) * steps_per_pass,
            .check_every_steps = pass_count_ > 8 ? steps_per_pass : RoundUp(steps_per_pass, 2) / 2};
  }

  [[nodiscard]] Scalars GetSharedScalars() const {
    return is_multi_pass() ? Scalars{{kKeepsBestKey, true}} : Scalars{};
  }

  [[nodiscard]] TrainOpSpec MakeTrainOp() const {
    return {.optimizer = MakeDenseOptimizerSpec(), .table_optimizer = MakeTableOptimizerSpec()};
  }

  [[nodiscard]] RecommenderSpec MakeRecommenderSpec(CtrArchitecture kind) const {
    RecommenderSpec spec{.kind = kind, .train_op = MakeTrainOp(), .shared = GetSharedScalars()};
    if (is_small()) spec.hidden_units = {128, 64};
    if (network_overrides_.depth || network_overrides_.width) {
      spec.hidden_units.assign(
          std::max<size_t>(1, network_overrides_.depth.value_or(spec.hidden_units.size())),
          network_overrides_.width.value_or(128));
    }
    if (!stream_options_.hidden_units.empty()) spec.hidden_units = stream_options_.hidden_units;
    spec.activation = network_overrides_.activation.value_or(spec.activation);
    spec.dropout =
        static_cast<float>(network_overrides_.dropout.value_or(is_multi_pass() ? 0.1 : 0));
    spec.numeric_inputs.embedding =
        network_overrides_.embedding.value_or(NumericEmbedding::kPiecewiseLinear);
    spec.numeric_inputs.embedding_width = 4;
    spec.fields.width = stream_options_.embedding_width.value_or(spec.fields.width);
    spec.fields.dropout = is_multi_pass() ? 0.1F : 0;
    return spec;
  }

 private:
  /// The default pass count is the largest whose total row count does not exceed this value.
  static constexpr size_t kTargetTotalRows = 600'000;
  static constexpr size_t kMaxPasses = 30;

  [[nodiscard]] size_t GetDefaultBatchSize() const {
    if (row_count_ < 50'000) return std::clamp<size_t>(std::bit_floor(row_count_ / 20), 16, 128);
    return std::clamp<size_t>(std::bit_floor(row_count_ / 1000), 256, 1024);
  }

  /// Accumulators start at `prior_row_count` squared single-row gradients, so that the embedding of
  /// a rare value gets a step proportional to its row count instead of a full step.
  [[nodiscard]] OptimizerSpec MakeBaseOptimizerSpec(OptimizerKind kind, double learning_rate,
                                                    double prior_row_count) const {
    return {.kind = kind,
            .learning_rate = static_cast<float>(learning_rate),
            .beta2 = 0.99F,
            .initial_accumulator = static_cast<float>(prior_row_count / std::pow(batch_size_, 2)),
            .schedule = network_overrides_.schedule.value_or(Schedule::kLinear),
            .warmup = std::min(0.1, 50 / static_cast<double>(step_count()))};
  }

  [[nodiscard]] OptimizerSpec MakeDenseOptimizerSpec() const {
    using enum OptimizerKind;
    const OptimizerKind kind = network_overrides_.optimizer.value_or(kAdamW);
    // Unlike Adagrad's, Adam's step size does not decay, so long runs use a lower learning rate.
    const double adam_learning_rate =
        0.006 * std::min(1.0, std::pow(5000 / static_cast<double>(step_count()), 0.25));
    OptimizerSpec spec = MakeBaseOptimizerSpec(
        kind,
        network_overrides_.learning_rate.value_or(
            new_row_fraction_ * (kind == kAdam || kind == kAdamW ? adam_learning_rate : 0.06)),
        3);
    spec.weight_decay =
        static_cast<float>(network_overrides_.weight_decay.value_or(kind == kAdamW ? 0.02 : 0));
    const double steps_per_pass =
        static_cast<double>(row_count_) / static_cast<double>(batch_size_);
    spec.averaging = static_cast<float>(network_overrides_.averaging.value_or(
        is_small() && is_multi_pass() ? steps_per_pass / (1 + steps_per_pass) : 0));
    return spec;
  }

  [[nodiscard]] OptimizerSpec MakeTableOptimizerSpec() const {
    using enum OptimizerKind;
    const OptimizerKind kind =
        stream_options_.table_optimizer.value_or(network_overrides_.optimizer.value_or(kAdagrad));
    double default_learning_rate = kind == kAdam || kind == kAdamW ? 0.003 : 0.08;
    // These optimizers' steps scale with the gradient, which is a mean over the batch.
    if (kind == kSgd || kind == kMomentum)
      default_learning_rate = (kind == kSgd ? 0.01 : 0.001) * static_cast<double>(batch_size_);
    return MakeBaseOptimizerSpec(kind,
                                 stream_options_.table_learning_rate.value_or(
                                     default_learning_rate * std::sqrt(new_row_fraction_)),
                                 0.5);
  }

  NetworkOptions network_overrides_;
  StreamOptions stream_options_;
  size_t row_count_;
  /// `row_count_ / (row_count_ + earlier_row_count)`. Scales the default learning rates in
  /// incremental training, to limit catastrophic forgetting.
  double new_row_fraction_;
  size_t pass_count_;
  size_t batch_size_;
};

/// A builder for streamed training, defined by a build function and a TrainOpSpec.
class StreamBuilder final : public Builder {
 public:
  using BuildFunction = std::function<Subnetwork(const BuildContext&)>;

  /// Mixture weights are trained only if `are_batches_unseen`: no member has seen a batch before.
  StreamBuilder(std::string name, TrainOpSpec train_op, bool are_batches_unseen,
                BuildFunction build)
      : name_(std::move(name)),
        train_op_(std::move(train_op)),
        are_batches_unseen_(are_batches_unseen),
        build_(std::move(build)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] Subnetwork BuildSubnetwork(const BuildContext& context) const override {
    return build_(context);
  }
  [[nodiscard]] TrainOpSpec BuildSubnetworkTrainOp(const BuildContext& /*context*/) const override {
    return train_op_;
  }
  [[nodiscard]] std::optional<TrainOpSpec> BuildMixtureWeightsTrainOp() const override {
    if (!are_batches_unseen_) return {};
    // The learning rate is constant, since the ranking of the members changes until the last step.
    return TrainOpSpec{.optimizer =
                           OptimizerSpec{.kind = OptimizerKind::kAdam, .learning_rate = 0.003F}};
  }

 private:
  std::string name_;
  TrainOpSpec train_op_;
  bool are_batches_unseen_;
  BuildFunction build_;
};

/// Returns `base_name`, with a numeric suffix if one of `builders` already has that name.
std::string MakeUniqueBuilderName(const std::string& base_name, const Builders& builders) {
  std::string name = base_name;
  for (size_t suffix = 2; std::ranges::contains(builders, name, &Builder::name); ++suffix)
    name = fmt::format("{}_{}", base_name, suffix);
  return name;
}

/// Generates every architecture of `kinds` in the first iteration. Later iterations train the two
/// that had the lowest loss in the first, from scratch.
class RecommenderGenerator final : public Generator {
 public:
  RecommenderGenerator(std::vector<CtrArchitecture> kinds, StreamHyperparameters hyperparameters)
      : kinds_(std::move(kinds)), hyperparameters_(std::move(hyperparameters)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    std::vector<CtrArchitecture> kinds = kinds_;
    if (!context.history.empty() && kinds.size() > 2) {
      // The leading candidates of the first iteration are the single subnetworks, in this order.
      const IterationReport& first_iteration = context.history.front();
      std::ranges::stable_sort(kinds, {}, [&](CtrArchitecture kind) {
        const auto index = static_cast<size_t>(std::ranges::find(kinds_, kind) - kinds_.begin());
        return index < first_iteration.candidates.size()
                   ? std::fmin(first_iteration.GetCost(first_iteration.candidates[index]), HUGE_VAL)
                   : HUGE_VAL;
      });
      kinds.resize(2);
    }
    Builders builders;
    for (const CtrArchitecture kind : kinds) {
      const RecommenderBuilder builder(
          MakeUniqueBuilderName(std::string(GetEnumName(kind)), builders),
          hyperparameters_.MakeRecommenderSpec(kind));
      builders.push_back(std::make_shared<StreamBuilder>(
          builder.name(), hyperparameters_.MakeTrainOp(),
          !hyperparameters_.is_multi_pass() && context.history.empty(),
          [builder](const BuildContext& build_context) {
            return builder.BuildSubnetwork(build_context);
          }));
    }
    return builders;
  }

 private:
  std::vector<CtrArchitecture> kinds_;
  StreamHyperparameters hyperparameters_;
};

/// Returns a subnetwork that continues training from the weights of `member`.
Subnetwork MakeWarmStartSubnetwork(const Member& member, const Head& head, Scalars shared) {
  Subnetwork subnetwork{.network = *member.network,
                        .logits = member.RequireValue(kLogits),
                        .last_layer = member.RequireValue(GetLastLayerNames(head).front()),
                        .complexity = member.complexity,
                        .shared = member.shared,
                        .hparams = {{"from", member.name}},
                        .starting_weights = member.weights.front()};
  subnetwork.shared.erase(kKeepsBestKey);
  subnetwork.shared.merge(shared);
  return subnetwork;
}

/// Generates one warm-started builder for each member of the previous ensemble.
class WarmStartGenerator final : public Generator {
 public:
  explicit WarmStartGenerator(StreamHyperparameters hyperparameters)
      : hyperparameters_(std::move(hyperparameters)) {}

  [[nodiscard]] Builders GenerateCandidates(const GeneratorContext& context) const override {
    Builders builders;
    for (const auto& member : context.previous_ensemble->members) {
      builders.push_back(std::make_shared<StreamBuilder>(
          MakeUniqueBuilderName(member->builder_name, builders), hyperparameters_.MakeTrainOp(),
          !hyperparameters_.is_multi_pass(),
          [member,
           shared = hyperparameters_.GetSharedScalars()](const BuildContext& build_context) {
            return MakeWarmStartSubnetwork(*member, build_context.problem.head, shared);
          }));
    }
    return builders;
  }

 private:
  StreamHyperparameters hyperparameters_;
};

/// Proposes the ensemble `renewed`: every new subnetwork, and none of the previous members.
class ReplaceMembersStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& /*previous*/) const override {
    std::vector<Proposal> proposals = AllStrategy().Propose(builder_names, {});
    proposals.front().name = "renewed";
    return proposals;
  }
};

/// Wraps an ensembler so that warm-started members begin with their previous mixture weights.
class WarmStartEnsembler final : public Ensembler {
 public:
  explicit WarmStartEnsembler(std::shared_ptr<const Ensembler> base) : base_(std::move(base)) {}

  [[nodiscard]] std::string name() const override { return base_->name(); }
  [[nodiscard]] Mixture BuildEnsemble(const MixtureContext& context) const override {
    Mixture mixture = base_->BuildEnsemble(context);
    const Member& previous_mixture = *context.previous_ensemble->mixture;
    for (const Parameter& previous : previous_mixture.network->parameters().all()) {
      const Parameter* current = mixture.network.parameters().Find(previous.name);
      if (current != nullptr && current->slot.rows == previous.slot.rows &&
          current->slot.columns == previous.slot.columns)
        mixture.initial_weights[previous.name] =
            ToMatrix(previous.slot.In<const float>(previous_mixture.weights.front()));
    }
    return mixture;
  }

 private:
  std::shared_ptr<const Ensembler> base_;
};

/// Proposes `{builder}_{builder}_pair`: the previous members plus each pair of new subnetworks.
class PairStrategy final : public Strategy {
 public:
  [[nodiscard]] std::vector<Proposal> Propose(std::span<const std::string> builder_names,
                                              const Ensemble& previous) const override {
    const Proposal all_proposal = AllStrategy().Propose(builder_names, previous).front();
    std::vector<Proposal> proposals;
    for (size_t b = 1; builder_names.size() > 2 && b < builder_names.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        proposals.push_back({fmt::format("{}_{}_pair", builder_names[a], builder_names[b]),
                             {a, b},
                             all_proposal.kept_members});
      }
    }
    return proposals;
  }
};

std::vector<CtrArchitecture> SelectArchitectures(const SearchSpaceOptions& options,
                                                 const Head& head, bool is_small) {
  using enum CtrArchitecture;
  if (!options.streaming.builders.empty()) return options.streaming.builders;
  if (options.preset == Preset::kFast) return {head.is_multi() ? kMmoe : kDeepFm};
  std::vector kinds = {head.is_multi() ? kMmoe : kWideDeep, kDeepFm, kDcn};
  if (options.preset == Preset::kBest) kinds = {kWideDeep, kDeepFm, kDcn, kMmoe};
  // On large inputs DCNv2 can outperform the others so much that only a second DCNv2 adds to it.
  if (!is_small) kinds.insert(kinds.begin(), kDcn);
  return kinds;
}

}  // namespace

Search BuildStreamedSearch(const SearchSpaceOptions& options, const Problem& problem) {
  constexpr size_t kBestIterations = 3;
  const StreamHyperparameters hyperparameters(options, problem);
  const std::vector<CtrArchitecture> kinds =
      SelectArchitectures(options, problem.head, hyperparameters.is_small());
  const bool uses_adanet_loss = options.has_custom_ensembler;
  Search search{
      .parts = {.subnetwork_generator =
                    std::make_shared<RecommenderGenerator>(kinds, hyperparameters),
                .ensemble_strategies = {std::make_shared<GrowStrategy>()},
                .evaluator = std::make_shared<Evaluator>(
                    InputRows::kValidation, uses_adanet_loss ? "adanet_loss" : "average_loss")},
      .max_iteration_steps = hyperparameters.step_count(),
      .max_iterations = options.preset == Preset::kBest ? kBestIterations : 1,
      .batch_size = hyperparameters.batch_size(),
      .adanet_loss_decay =
          1 - std::clamp(20 / static_cast<double>(hyperparameters.step_count()), 0.001, 0.1),
      .patience = hyperparameters.GetPatience()};
  search.patience.search = 1;
  if (kinds.size() > 1) search.parts.ensemble_strategies.push_back(std::make_shared<AllStrategy>());
  // With few validation rows, selecting among so many candidates would overfit.
  if (!hyperparameters.is_small())
    search.parts.ensemble_strategies.push_back(std::make_shared<PairStrategy>());
  return search;
}

void ConfigureIncrementalTraining(const SearchSpaceOptions& options, const Problem& problem,
                                  size_t iteration, size_t earlier_row_count, Search& search) {
  const StreamHyperparameters hyperparameters(options, problem, earlier_row_count);
  if (!options.patience.candidate) {
    const Patience default_patience = hyperparameters.GetPatience();
    search.patience.candidate = default_patience.candidate;
    if (!options.patience.check_every_steps)
      search.patience.check_every_steps = default_patience.check_every_steps;
  }
  search.parts.subnetwork_generator = std::make_shared<WarmStartGenerator>(hyperparameters);
  search.parts.ensemble_strategies = {std::make_shared<ReplaceMembersStrategy>()};
  for (auto& ensembler : search.parts.ensemblers)
    ensembler = std::make_shared<WarmStartEnsembler>(ensembler);
  search.max_iteration_steps = options.max_iteration_steps.value_or(hyperparameters.step_count());
  search.max_iterations = iteration + 1;
  search.batch_size = hyperparameters.batch_size();
  search.epochs.reset();
  search.force_grow = true;
  search.best_ensemble_indices.clear();
  search.patience.search.reset();  // Losses on earlier data are not comparable.
}

}  // namespace adagrow
