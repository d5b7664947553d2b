#include "explain/explainer.h"

#include <numeric>

#include "kernels/random.h"

namespace adagrow {
namespace {

constexpr size_t kMaxSamplingBatchCells = size_t{1} << 20;

bool HasExactShapleyValues(const EnsembleTerm& term) {
  return std::ranges::all_of(term.member->weights, [&](const auto& weights) {
    const StoredTrees trees = GetStoredTrees(term.layer(), weights);
    return trees.link == TreeLink::kIdentity && TreeShap::CanExplain(trees.forest);
  });
}

std::vector<EnsembleTerm> FilterTreeTerms(bool is_exact, std::vector<EnsembleTerm> trees) {
  std::erase_if(trees,
                [&](const EnsembleTerm& term) { return HasExactShapleyValues(term) != is_exact; });
  return trees;
}

/// Returns the feature groups of each tree input column, in the order of `AddColumnsLayer`. The
/// target encodings of a feature cross belong to both of its categorical columns.
std::vector<std::vector<size_t>> MapColumnsToGroups(const FeatureLayout& layout,
                                                    const std::vector<FeatureGroup>& feature_groups,
                                                    const TargetEncodingTables* target_encodings) {
  std::vector<std::vector<size_t>> column_groups(layout.numeric_feature_count +
                                                 layout.cardinalities.size());
  for (size_t group_index = 0; group_index < feature_groups.size(); ++group_index) {
    for (const size_t i : feature_groups[group_index].numeric_indices)
      column_groups[i] = {group_index};
    for (const size_t i : feature_groups[group_index].categorical_indices)
      column_groups[layout.numeric_feature_count + i] = {group_index};
  }
  if (target_encodings == nullptr) return column_groups;
  for (const TargetEncodingTables::Table& table : target_encodings->tables()) {
    std::vector<size_t> table_groups;
    table_groups.reserve(table.column_indices.size());
    for (const size_t i : table.column_indices)
      table_groups.push_back(column_groups[layout.numeric_feature_count + i].front());
    column_groups.insert(column_groups.end(), table.values.columns(), table_groups);
  }
  return column_groups;
}

}  // namespace

Explainer::Explainer(const FlattenedEnsemble& terms, const FeaturePipeline& pipeline,
                     const TargetEncodingTables* target_encodings, Features reference)
    : layout_(pipeline.layout()),
      feature_groups_(BuildFeatureGroups(pipeline)),
      target_encodings_(target_encodings),
      baseline_(terms.bias.begin(), terms.bias.end()),
      trees_(FilterTreeTerms(true, terms.tree_terms), {}),
      column_groups_(MapColumnsToGroups(layout_, feature_groups_, target_encodings)),
      reference_(std::move(reference)) {
  for (const ScaledForest& part : trees_.forests) {
    const TreeShap& shap = tree_shaps_.emplace_back(part.trees.forest);
    for (size_t c = 0; c < baseline_.size(); ++c)
      baseline_[c] += part.factors[c] * shap.expected_values()[c];
  }
  FlattenedEnsemble sampled_terms = terms;
  std::ranges::fill(sampled_terms.bias, 0.F);
  sampled_terms.tree_terms = FilterTreeTerms(false, terms.tree_terms);
  if (sampled_terms.tree_terms.empty() && sampled_terms.other_terms.empty()) return;
  const size_t permutation_count = reference_.numeric.rows();
  RecomputeTargetEncodings(target_encodings_, permutation_count, reference_);
  reference_logits_ =
      sampled_predictor_.emplace(sampled_terms).ComputeLogits(reference_.AsView(), 1);
  std::vector<size_t> permutation(feature_groups_.size());
  std::ranges::iota(permutation, 0);
  Random random(0);
  for (size_t permutation_index = 0; permutation_index < permutation_count; ++permutation_index) {
    // Antithetic sampling: a permutation and its reverse split pairwise interactions equally.
    if (permutation_index % 2 == 0) {
      random.Shuffle(permutation);
    } else {
      std::ranges::reverse(permutation);
    }
    permutations_.push_back(permutation);
    for (size_t c = 0; c < baseline_.size(); ++c)
      baseline_[c] +=
          reference_logits_(permutation_index, c) / static_cast<double>(permutation_count);
  }
}

void Explainer::Explain(const Features& features, size_t row, Array2DView<double> out) const {
  std::ranges::fill(out.AsSpan(), 0);
  if (!tree_shaps_.empty()) AddTreeContributions(features.AsView().SliceRows(row, 1), out);
  if (sampled_predictor_) AddSampledContributions(*sampled_predictor_, features, row, out);
}

void Explainer::AddTreeContributions(const FeatureView& row, Array2DView<double> out) const {
  Matrix columns(1, trees_.column_count);
  trees_.ReadColumns(row, columns);
  Array2D<double> column_contributions(out.rows, trees_.column_count);
  for (size_t i = 0; i < tree_shaps_.size(); ++i)
    tree_shaps_[i].AddContributions(columns.AsSpan(), trees_.forests[i].factors,
                                    column_contributions);
  for (size_t o = 0; o < out.rows; ++o) {
    for (size_t c = 0; c < trees_.column_count; ++c) {
      for (const size_t group_index : column_groups_[c])
        out(o, group_index) +=
            column_contributions(o, c) / static_cast<double>(column_groups_[c].size());
    }
  }
}

void Explainer::AddSampledContributions(const Predictor& sampled_predictor,
                                        const Features& features, size_t row,
                                        Array2DView<double> out) const {
  struct Step {
    size_t permutation_index;
    size_t group_index;
  };
  std::vector<Step> steps;
  for (size_t permutation_index = 0; permutation_index < permutations_.size();
       ++permutation_index) {
    for (const size_t group_index : permutations_[permutation_index]) {
      if (!feature_groups_[group_index].AreRowsEqual(features, row, reference_, permutation_index))
        steps.emplace_back(permutation_index, group_index);
    }
  }
  const size_t cells_per_row = layout_.numeric_feature_count + layout_.cardinalities.size() +
                               layout_.target_encoding_count + layout_.id_lists.size();
  const size_t batch_rows = std::min(steps.size(), 1 + (kMaxSamplingBatchCells / cells_per_row));
  Features batch(layout_, batch_rows);
  Features current_row(layout_, 1);
  std::vector<double> previous_logits(out.rows);
  const auto starts_permutation = [&](size_t i) {
    return i == 0 || steps[i - 1].permutation_index != steps[i].permutation_index;
  };
  for (size_t first_step = 0; first_step < steps.size(); first_step += batch_rows) {
    const size_t step_count = std::min(batch_rows, steps.size() - first_step);
    for (size_t i = 0; i < step_count; ++i) {
      if (starts_permutation(first_step + i))
        CopyFeatureRow(reference_, steps[first_step + i].permutation_index, current_row, 0);
      feature_groups_[steps[first_step + i].group_index].CopyFeatures(features, row, current_row,
                                                                      0);
      CopyFeatureRow(current_row, 0, batch, i);
    }
    RecomputeTargetEncodings(target_encodings_, step_count, batch);
    const Matrix logits =
        sampled_predictor.ComputeLogits(batch.AsView().SliceRows(0, step_count), 1);
    for (size_t i = 0; i < step_count; ++i) {
      const auto [permutation_index, group_index] = steps[first_step + i];
      for (size_t o = 0; o < out.rows; ++o) {
        if (starts_permutation(first_step + i))
          previous_logits[o] = reference_logits_(permutation_index, o);
        out(o, group_index) +=
            (logits(i, o) - previous_logits[o]) / static_cast<double>(permutations_.size());
        previous_logits[o] = logits(i, o);
      }
    }
  }
}

}  // namespace adagrow
