#include "trees/forest.h"

#include <cmath>
#include <numeric>

#include "kernels/cost_model.h"
#include "kernels/random.h"
#include "trees/flat_forest.h"
#include "trees/forest_link.h"

namespace adagrow {
namespace {

/// A training row, which adds `weighted_target` to the sum of `output`. With several outputs it
/// adds its weight to its class; with one output it adds weight * label.
struct Sample {
  uint32_t row;
  uint32_t output;
  float weighted_target;
  float weight;
};

struct Split {
  double score = -1;  ///< Σ sum² / weight over both children. Higher means lower squared error.
  size_t column = 0;
  float threshold = 0;
};

class TreeGrower {
 public:
  TreeGrower(const ForestSpec& spec, ConstMatrixView features, size_t output_count, uint64_t seed,
             ForestWriter& writer)
      : spec_(spec),
        transposed_features_(features.columns, features.rows),
        random_(seed),
        writer_(writer),
        column_order_(features.columns),
        total_sums_(output_count),
        left_sums_(output_count),
        pure_leaves_(output_count == 1 ? 2 : output_count),
        max_features_(static_cast<size_t>(
            std::ceil(spec.feature_fraction * static_cast<double>(features.columns)))) {
    for (size_t r = 0; r < features.rows; ++r) {
      for (size_t c = 0; c < features.columns; ++c) transposed_features_(c, r) = features(r, c);
    }
    std::ranges::iota(column_order_, 0);
  }

  void AddTree(std::span<const Sample> all_samples) {
    std::vector<Sample> samples(all_samples.begin(), all_samples.end());
    if (!spec_.random_thresholds) {
      std::vector<float> bootstrap_counts(all_samples.size());
      for (size_t i = 0; i < all_samples.size(); ++i)
        ++bootstrap_counts[random_.SampleIndex(all_samples.size())];
      for (size_t i = 0; i < all_samples.size(); ++i) {
        samples[i].weighted_target *= bootstrap_counts[i];
        samples[i].weight *= bootstrap_counts[i];
      }
      std::erase_if(samples, [](const Sample& sample) { return sample.weight == 0; });
    }
    column_values_.resize(samples.size());
    node_row_counts_.clear();
    writer_.AddTree(GrowSubtree(samples, 0), 0);
    writer_.ReorderNodesByFrequency(node_row_counts_);
  }

  [[nodiscard]] double visit_count() const { return static_cast<double>(visit_count_); }

 private:
  static constexpr size_t kMaxDepth = 60;

  int GrowSubtree(std::span<Sample> samples, size_t depth) {
    std::ranges::fill(total_sums_, 0);
    total_weight_ = 0;
    bool is_pure = true;
    for (const Sample& sample : samples) {
      total_sums_[sample.output] += sample.weighted_target;
      total_weight_ += sample.weight;
      is_pure &=
          sample.output == samples[0].output &&
          sample.weighted_target * samples[0].weight == samples[0].weighted_target * sample.weight;
    }
    const bool may_split =
        !is_pure && depth < kMaxDepth && samples.size() >= 2 * spec_.min_samples_leaf;
    const Split split = may_split ? FindBestSplit(samples) : Split{};
    if (split.score < 0) return AddLeaf(samples[0], is_pure);
    const float* const column = &transposed_features_(split.column, 0);
    size_t left_count = 0;
    for (Sample& sample : samples) {  // Branchless partition.
      const bool goes_left = column[sample.row] <= split.threshold;
      std::swap(sample, samples[left_count]);
      left_count += static_cast<size_t>(goes_left);
    }
    const int node = writer_.AddNode(split.column, split.threshold);
    node_row_counts_.push_back(samples.size());
    const int left_child = GrowSubtree(samples.first(left_count), depth + 1);
    writer_.SetChildren(node, left_child, GrowSubtree(samples.subspan(left_count), depth + 1));
    return node;
  }

  /// Most leaves contain a single class, so the forest stores one shared leaf per class.
  int AddLeaf(const Sample& sample, bool is_pure) {
    const bool is_class = sample.weighted_target == sample.weight || sample.weighted_target == 0;
    int unshared_leaf = 0;
    int& leaf = is_pure && is_class ? pure_leaves_[sample.weighted_target == 0 ? 1 : sample.output]
                                    : unshared_leaf;
    if (leaf != 0) return leaf;
    std::vector<float> means;
    means.reserve(total_sums_.size());
    for (const double sum : total_sums_) means.push_back(static_cast<float>(sum / total_weight_));
    return leaf = writer_.AddLeaf(means);
  }

  /// Columns that are constant within `samples` do not count toward `max_features_`.
  Split FindBestSplit(std::span<const Sample> samples) {
    Split best;
    for (size_t i = 0, tried_count = 0; i < column_order_.size() && tried_count < max_features_;
         ++i) {
      std::swap(column_order_[i], column_order_[i + random_.SampleIndex(column_order_.size() - i)]);
      const float* const column = &transposed_features_(column_order_[i], 0);
      float min_value = HUGE_VALF;
      float max_value = -HUGE_VALF;
      for (size_t k = 0; k < samples.size(); ++k) {
        const float value = column_values_[k] = column[samples[k].row];
        min_value = std::min(min_value, value);
        max_value = std::max(max_value, value);
      }
      visit_count_ += samples.size() + total_sums_.size() + 8;
      if (min_value == max_value) continue;
      ++tried_count;
      Split split = spec_.random_thresholds
                        ? EvaluateThreshold(samples, std::min(min_value + (random_.SampleUniform() *
                                                                           (max_value - min_value)),
                                                              std::nextafter(max_value, min_value)))
                        : FindBestThreshold(samples);
      split.column = column_order_[i];
      if (split.score > best.score) best = split;
    }
    return best;
  }

  Split EvaluateThreshold(std::span<const Sample> samples, float threshold) {
    std::ranges::fill(left_sums_, 0);
    double left_weight = 0;
    size_t left_count = 0;
    for (size_t k = 0; k < samples.size(); ++k) {
      const auto goes_left = static_cast<int>(column_values_[k] <= threshold);
      left_sums_[samples[k].output] += static_cast<float>(goes_left) * samples[k].weighted_target;
      left_weight += static_cast<float>(goes_left) * samples[k].weight;
      left_count += static_cast<size_t>(goes_left);
    }
    return {.score = ComputeSplitScore(left_weight, left_count, samples.size()),
            .threshold = threshold};
  }

  Split FindBestThreshold(std::span<const Sample> samples) {
    sorted_values_.clear();
    for (size_t k = 0; k < samples.size(); ++k) sorted_values_.emplace_back(column_values_[k], k);
    std::ranges::sort(sorted_values_);
    visit_count_ += samples.size() * (total_sums_.size() + 12);
    std::ranges::fill(left_sums_, 0);
    double left_weight = 0;
    Split best;
    for (size_t k = 1; k < sorted_values_.size(); ++k) {
      const auto [lower_value, sample_index] = sorted_values_[k - 1];
      left_sums_[samples[sample_index].output] += samples[sample_index].weighted_target;
      left_weight += samples[sample_index].weight;
      const float upper_value = sorted_values_[k].first;
      const double score =
          lower_value < upper_value ? ComputeSplitScore(left_weight, k, samples.size()) : -1;
      if (score > best.score)
        best = {.score = score,
                .threshold = std::min(std::midpoint(lower_value, upper_value),
                                      std::nextafter(upper_value, lower_value))};
    }
    return best;
  }

  [[nodiscard]] double ComputeSplitScore(double left_weight, size_t left_count,
                                         size_t sample_count) const {
    const double right_weight = total_weight_ - left_weight;
    if (std::min(left_count, sample_count - left_count) < spec_.min_samples_leaf ||
        !(right_weight > 0))
      return -1;
    double left_squares = 0;
    double right_squares = 0;
    for (size_t c = 0; c < left_sums_.size(); ++c) {
      left_squares += left_sums_[c] * left_sums_[c];
      right_squares += (total_sums_[c] - left_sums_[c]) * (total_sums_[c] - left_sums_[c]);
    }
    return (left_squares / left_weight) + (right_squares / right_weight);
  }

  const ForestSpec& spec_;
  Matrix transposed_features_;
  Random random_;
  ForestWriter& writer_;
  std::vector<size_t> column_order_;
  std::vector<double> total_sums_;
  double total_weight_ = 0;
  std::vector<double> left_sums_;
  std::vector<int> pure_leaves_;  ///< The shared leaf of each class; 0 until it is created.
  size_t max_features_;
  std::vector<float> column_values_;
  std::vector<std::pair<float, uint32_t>> sorted_values_;
  std::vector<size_t> node_row_counts_;  ///< For each node of the current tree.
  size_t visit_count_ = 0;
};

class ForestFitter final : public Fitter {
 public:
  ForestFitter(const ForestSpec& spec, const Problem& problem, size_t column_count) : spec_(spec) {
    const auto row_count = static_cast<double>(problem.folds.back().training.size());
    const double depth =
        1.4 * std::log2(2 + (row_count / static_cast<double>(spec.min_samples_leaf)));
    expected_visit_count_ = static_cast<double>(spec.tree_count) * row_count * depth *
                            (1 + (spec.feature_fraction * static_cast<double>(column_count))) *
                            (spec.random_thresholds ? 1 : 8);
  }

  [[nodiscard]] double EstimateCostFlops() const override {
    return kFlopsPerVisit * expected_visit_count_;
  }

  [[nodiscard]] FitResult Fit(const FitContext& context) const override {
    const size_t output_count = context.problem.head.dimension();
    const Labels labels = GatherLabels(context.problem.training->labels, context.fold.training);
    std::vector<Sample> samples;
    for (uint32_t row = 0; row < labels.values.rows(); ++row) {
      const float label = labels.values(row, 0);
      const float weight = labels.weights(row, 0);
      if (weight == 0) continue;
      samples.push_back(output_count == 1
                            ? Sample{row, 0, weight * label, weight}
                            : Sample{row, static_cast<uint32_t>(label), weight, weight});
    }
    ForestWriter writer(std::vector<float>(output_count), output_count);
    TreeGrower grower(spec_, context.compute_value(kColumnsValueName, context.fold.training),
                      output_count, context.seed, writer);
    size_t tree_count = 0;
    for (bool should_add_tree = !samples.empty(); should_add_tree;) {
      grower.AddTree(samples);
      ++tree_count;
      should_add_tree = tree_count < spec_.tree_count && writer.byte_count() < kMaxForestBytes &&
                        context.should_continue(static_cast<double>(tree_count) /
                                                static_cast<double>(spec_.tree_count));
    }
    std::vector<float> forest =
        writer.Finish(1 / static_cast<float>(std::max<size_t>(tree_count, 1)));
    Matrix means(context.fold.held_out.size(), output_count);
    PredictForest(forest, context.compute_value(kColumnsValueName, context.fold.held_out), means);
    const LinkParameters shape = FitLinkParameters(
        context.problem, means,
        GatherLabels(context.problem.training->labels, context.fold.held_out).AsView());
    return {.weights = PackTreeWeights(std::move(forest), shape),
            .round_count = tree_count,
            .cost_flops = kFlopsPerVisit * grower.visit_count()};
  }

 private:
  static constexpr double kFlopsPerVisit = 3.3 * kFlopPerNanosecond;
  /// Size limit of one fold's trees, which keeps the model small enough to deploy.
  static constexpr size_t kMaxForestBytes = size_t{6} << 20;

  ForestSpec spec_;
  double expected_visit_count_ = 0;
};

}  // namespace

std::shared_ptr<const Fitter> MakeForestFitter(const ForestSpec& spec, const Problem& problem,
                                               size_t column_count) {
  return std::make_shared<ForestFitter>(spec, problem, column_count);
}

}  // namespace adagrow
