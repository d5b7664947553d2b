// The model families of neural networks: "networks" and "network_on_trees".
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "adagrow/search_spaces.h"
#include "search_spaces/model_family.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// Embedding and regularization hyperparameters, independent of the network's size.
struct NetworkStyle {
  std::string_view name;
  NumericEmbedding embedding;
  float frequency;
  Activation activation;
  float dropout;
  float category_dropout;
  float learning_rate;
  float weight_decay;
};

using enum Activation;
using enum NumericEmbedding;

// Ordered by how much each style lowered an ensemble's out-of-fold error, largest first.
constexpr auto kNetworkStyles = std::to_array<NetworkStyle>({
    {"piecewise", kPiecewiseLinear, 0, kSilu, 0.08F, 0.03F, 0.010F, 0.02F},
    {"periodic", kPeriodic, 1.0F, kMish, 0.04F, 0.10F, 0.018F, 0.02F},
    {"smooth", kPeriodic, 0.25F, kMish, 0.10F, 0.10F, 0.012F, 0.02F},
    {"decayed", kPiecewiseLinear, 0, kMish, 0.10F, 0.03F, 0.016F, 0.18F},
    {"plain", kNone, 0, kMish, 0.05F, 0.10F, 0.010F, 0.04F},
});
constexpr size_t kPlainStyleIndex = 4;
static_assert(kNetworkStyles[kPlainStyleIndex].embedding == kNone);

constexpr size_t kWideTableColumnCount = 30;

/// The hyperparameters that the search varies between candidates.
struct NetworkConfig {
  size_t style_index = 0;  ///< An index into kNetworkStyles.
  size_t depth = 0;
  size_t width = 0;
  size_t epoch_count = 0;
  bool use_text_features = true;
};

/// Returns the default learning rate of the optimizer `kind`, as a multiple of Adam's.
float GetLearningRateFactor(OptimizerKind kind) {
  if (kind == OptimizerKind::kAdam || kind == OptimizerKind::kAdamW) return 1;
  return kind == OptimizerKind::kMomentum ? 0.5F : 3;
}

/// Derives the next network candidates from the table's size and the family's earlier trials.
class NetworkProposer {
 public:
  explicit NetworkProposer(const FamilyContext& context)
      : problem_(context.problem),
        preset_(context.preset),
        network_overrides_(context.network_overrides),
        trials_(context.trials) {}

  [[nodiscard]] Builders ProposeNetworks() const {
    Builders builders;
    for (const NetworkConfig& config :
         trials_.empty() ? GetInitialConfigs() : GetWiderAndDeeperConfigs()) {
      builders.push_back(MakeBuilder(kNetworkStyles.at(config.style_index).name, config, nullptr));
    }
    return builders;
  }

  /// The residual of boosted trees has little signal, so this network is small and trains briefly.
  [[nodiscard]] Builders ProposeResidualNetwork(std::string_view name,
                                                const std::shared_ptr<const Member>& offset) const {
    const NetworkConfig config{.style_index = (2 + trials_.size()) % kNetworkStyles.size(),
                               .depth = 2,
                               .width = 64,
                               .epoch_count = std::max<size_t>(3, GetDefaultEpochCount() / 2)};
    return {MakeBuilder(name, config, offset)};
  }

 private:
  using ConfigPair = std::array<NetworkConfig, 2>;

  [[nodiscard]] std::shared_ptr<const Builder> MakeBuilder(
      std::string_view name, const NetworkConfig& config,
      std::shared_ptr<const Member> offset) const {
    const size_t depth = network_overrides_.depth.value_or(config.depth);
    const size_t width = network_overrides_.width.value_or(config.width);
    return std::make_shared<DnnBuilder>(fmt::format("{}_{}x{}", name, depth, width),
                                        DnnSpec{.hidden_units = std::vector<size_t>(depth, width),
                                                .style = MakeDnnStyle(config),
                                                .offset = std::move(offset)});
  }

  [[nodiscard]] size_t CountEmbeddedColumns() const {
    return problem_.layout.bin_counts.size() + problem_.layout.cardinalities.size();
  }

  [[nodiscard]] ConfigPair GetInitialConfigs() const {
    const NetworkConfig first{
        .style_index = 0, .depth = 2, .width = 64, .epoch_count = GetDefaultEpochCount()};
    NetworkConfig second = first;
    // With many numeric columns, numeric embeddings mostly increase overfitting.
    second.style_index =
        problem_.layout.bin_counts.size() > kWideTableColumnCount ? kPlainStyleIndex : 1;
    // Uninformative text features also do, so the second network omits them if it has other inputs.
    const FeatureLayout& layout = problem_.layout;
    second.use_text_features = layout.token_feature_count == 0 ||
                               (layout.token_feature_count == layout.numeric_feature_count &&
                                layout.cardinalities.empty());
    return {first, second};
  }

  [[nodiscard]] ConfigPair GetWiderAndDeeperConfigs() const {
    NetworkConfig wider = GetBestConfig();
    NetworkConfig deeper = wider;
    wider.width = std::min(2 * wider.width, preset_.max_width);
    deeper.depth = std::min(deeper.depth + 1, preset_.max_depth);
    deeper.style_index = (1 + ((trials_.size() + 1) / 2)) % kNetworkStyles.size();
    if (deeper.style_index == wider.style_index)
      deeper.style_index = (deeper.style_index + 1) % kNetworkStyles.size();
    return {wider, deeper};
  }

  /// Returns the config of the trial with the lowest loss, with more epochs if that trial was still
  /// improving in its last epoch, and fewer if its best epoch came early.
  [[nodiscard]] NetworkConfig GetBestConfig() const {
    const SubnetworkReport* best =
        std::ranges::min(trials_, {}, [](auto* report) { return report->loss.value_or(HUGE_VAL); });
    const std::string style_name = TextAt(best->hparams, "style");
    const auto* style = std::ranges::find(kNetworkStyles, style_name, &NetworkStyle::name);
    if (style == kNetworkStyles.end())
      ThrowInputError("the subnetwork {} has the unknown style {}", Quote(best->name),
                      Quote(style_name));
    const size_t default_epochs = GetDefaultEpochCount();
    return {.style_index = static_cast<size_t>(style - kNetworkStyles.begin()),
            .depth = CountAt(best->hparams, "depth"),
            .width = std::max<size_t>(1, CountAt(best->hparams, "width")),
            .epoch_count = std::clamp(static_cast<size_t>(1.5 * best->epochs), default_epochs / 2,
                                      default_epochs * 3 / 2),
            .use_text_features = !best->hparams.contains("use_text_features")};
  }

  /// Larger tables get fewer epochs, but more steps in total.
  [[nodiscard]] size_t GetDefaultEpochCount() const {
    const double epochs = std::clamp(4200 / std::sqrt(problem_.training->row_count()), 6.0, 80.0);
    return static_cast<size_t>(preset_.epoch_factor * epochs);
  }

  [[nodiscard]] size_t GetDefaultBatchSize() const {
    const size_t row_count = problem_.training->row_count();
    if (row_count < 30'000) return std::clamp<size_t>(std::bit_floor(row_count / 20), 16, 128);
    return row_count < 200'000 ? 256 : 512;
  }

  [[nodiscard]] DnnStyle MakeDnnStyle(const NetworkConfig& config) const {
    const NetworkStyle& style = kNetworkStyles.at(config.style_index);
    return {.inputs = {.scale_numbers = true,
                       .embedding = network_overrides_.embedding.value_or(style.embedding),
                       .embedding_width = CountEmbeddedColumns() > kWideTableColumnCount ? 4U : 8U,
                       .frequency = style.frequency,
                       .category_width = 8,
                       .category_dropout = style.category_dropout,
                       .words = config.use_text_features},
            .activation = network_overrides_.activation.value_or(style.activation),
            .dropout = static_cast<float>(network_overrides_.dropout.value_or(style.dropout)),
            .quick_start = true,
            .train_op = MakeTrainOp(config),
            .name = std::string(style.name)};
  }

  [[nodiscard]] OptimizerSpec MakeOptimizerSpec(const NetworkStyle& style) const {
    const OptimizerKind kind = network_overrides_.optimizer.value_or(OptimizerKind::kAdamW);
    const double decay_for_columns =
        std::min(0.002 * static_cast<double>(CountEmbeddedColumns()), 0.3);
    const double decay =
        kind == OptimizerKind::kAdamW ? std::max<double>(style.weight_decay, decay_for_columns) : 0;
    return {.kind = kind,
            .learning_rate = static_cast<float>(network_overrides_.learning_rate.value_or(
                style.learning_rate * GetLearningRateFactor(kind))),
            .weight_decay = static_cast<float>(network_overrides_.weight_decay.value_or(decay)),
            .beta2 = 0.95F,
            .schedule = network_overrides_.schedule.value_or(Schedule::kCosine),
            .warmup = 0.1};
  }

  [[nodiscard]] TrainOpSpec MakeTrainOp(const NetworkConfig& config) const {
    const size_t batch_size = network_overrides_.batch_size.value_or(GetDefaultBatchSize());
    const size_t epochs = network_overrides_.epochs.value_or(config.epoch_count);
    // The weights' moving average spans 1.5 epochs, or a tenth of the run if that is shorter.
    const size_t steps_per_epoch =
        std::max<size_t>(1, problem_.folds.back().training.size() / batch_size);
    const double averaging_steps =
        static_cast<double>(steps_per_epoch) * std::min(1.5, static_cast<double>(epochs) / 10);
    OptimizerSpec optimizer = MakeOptimizerSpec(kNetworkStyles.at(config.style_index));
    optimizer.averaging = static_cast<float>(
        network_overrides_.averaging.value_or(averaging_steps / (1 + averaging_steps)));
    return {.optimizer = optimizer,
            .batch_size = batch_size,
            .epochs = epochs,
            .patience = std::max<size_t>(5, epochs * 3 / 10)};
  }

  const Problem& problem_;
  const PresetConfig& preset_;
  const NetworkOptions& network_overrides_;
  std::span<const SubnetworkReport* const> trials_;
};

/// Multilayer perceptrons. The first two are small. After that, one candidate is the best network
/// so far at twice the width. The other is that network with one more layer, in the next style of
/// embedding and regularization, so that the members' errors differ.
class NetworkFamily final : public ModelFamily {
 public:
  NetworkFamily()
      : ModelFamily({.name = "networks", .required_learners = {LearnerKind::kNetworks}}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    return NetworkProposer(context).ProposeNetworks();
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    const double weight_fraction = context.ComputeWeightFraction(traits().name);
    return 0.002 + (0.03 * weight_fraction * weight_fraction);
  }

  [[nodiscard]] bool JoinsFirstIteration(
      std::span<const std::string_view> /*joined_families*/) const override {
    return true;
  }
};

/// A small network that learns the residual of the ensemble's best boosted trees.
class NetworkOnTreesFamily final : public ModelFamily {
 public:
  NetworkOnTreesFamily()
      : ModelFamily({.name = "network_on_trees",
                     .required_learners = {LearnerKind::kBoosting, LearnerKind::kNetworks},
                     .offset_family = "boosting"}) {}

  [[nodiscard]] Builders ProposeCandidates(const FamilyContext& context) const override {
    return NetworkProposer(context).ProposeResidualNetwork(traits().name, context.offset);
  }

  [[nodiscard]] double EstimatePriorGain(const FamilyContext& context) const override {
    return 0.001 + (0.005 * context.ComputeWeightFraction(traits().offset_family));
  }
};

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): registry.cc declares them.
std::unique_ptr<ModelFamily> MakeNetworkFamily() { return std::make_unique<NetworkFamily>(); }

std::unique_ptr<ModelFamily> MakeNetworkOnTreesFamily() {
  return std::make_unique<NetworkOnTreesFamily>();
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace adagrow
