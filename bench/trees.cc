// Times prediction and SHAP values for a model's trees, in adagrow and in LightGBM with the same
// trees and rows, and prints one JSON line.
//
//   bench_trees MODEL DATA
#include <LightGBM/c_api.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ctime>
#include <iostream>

#include "inference/predictor.h"
#include "model/inference_model.h"
#include "trees/tree_shap.h"

namespace adagrow {
namespace {

void ValidateLightGbmCall(int status) {
  if (status != 0) throw std::runtime_error(LGBM_GetLastError());
}

/// Serializes `tree` in LightGBM's text format. Only the ratios of the row counts are meaningful.
std::string SerializeTree(const ForestView& forest, size_t tree) {
  const int32_t root = forest.GetRoot(tree);
  const size_t node_count = root < 0 ? 0 : static_cast<size_t>(forest.GetNodeEnd(tree) - root);
  std::vector<int64_t> columns;
  std::vector<double> thresholds;
  std::array<std::vector<int64_t>, 2> children;
  std::vector<int64_t> node_row_counts(node_count, 2'000'000'000);
  std::vector<int64_t> leaf_row_counts;
  std::vector<double> leaf_values;
  if (root < 0) leaf_values = {forest.leaves(static_cast<size_t>(-1 - root), 0)};
  for (size_t i = 0; i < node_count; ++i) {
    const size_t node_index = static_cast<size_t>(root) + i;
    columns.push_back(std::lround(forest.nodes(node_index, 0)));
    thresholds.push_back(forest.nodes(node_index, 1));
    const int64_t left_row_count =
        std::llround(static_cast<double>(node_row_counts[i]) *
                     (forest.left_fractions.empty() ? 0.5 : forest.left_fractions[node_index]));
    for (size_t side = 0; side < 2; ++side) {
      const int64_t child = std::lround(forest.nodes(node_index, 2 + side));
      const int64_t row_count = side == 0 ? left_row_count : node_row_counts[i] - left_row_count;
      children[side].push_back(child >= 0 ? child - root : -1 - std::ssize(leaf_values));
      if (child >= 0) {
        node_row_counts[static_cast<size_t>(child - root)] = row_count;
      } else {
        leaf_values.push_back(forest.leaves(static_cast<size_t>(-1 - child), 0));
        leaf_row_counts.push_back(row_count);
      }
    }
  }
  return fmt::format(
      "Tree={}\nnum_leaves={}\nnum_cat=0\nsplit_feature={}\nthreshold={}\nleft_child={}\n"
      "right_child={}\nleaf_value={}\nleaf_count={}\ninternal_count={}\n\n\n",
      tree, leaf_values.size(), fmt::join(columns, " "), fmt::join(thresholds, " "),
      fmt::join(children[0], " "), fmt::join(children[1], " "), fmt::join(leaf_values, " "),
      fmt::join(root < 0 ? std::vector<int64_t>{1} : leaf_row_counts, " "),
      fmt::join(node_row_counts, " "));
}

/// A LightGBM booster that contains the trees of all `forests`.
class LightGbmModel {
 public:
  LightGbmModel(std::span<const ForestView> forests, size_t column_count) {
    std::vector<std::string> names(column_count);
    for (size_t c = 0; c < column_count; ++c) names[c] = fmt::format("c{}", c);
    std::string text = fmt::format(
        "tree\nversion=v4\nnum_class={0}\nnum_tree_per_iteration={0}\nlabel_index=0\n"
        "max_feature_idx={1}\nfeature_names={2}\nfeature_infos={2}\n\n",
        forests.front().bias.size(), column_count - 1, fmt::join(names, " "));
    for (const ForestView& forest : forests) {
      for (size_t t = 0; t < forest.trees.rows; ++t) text += SerializeTree(forest, t);
    }
    int round_count = 0;
    ValidateLightGbmCall(LGBM_BoosterLoadModelFromString((text + "end of trees\n").c_str(),
                                                         &round_count, &booster_));
  }
  LightGbmModel(const LightGbmModel&) = delete;
  LightGbmModel& operator=(const LightGbmModel&) = delete;
  ~LightGbmModel() { LGBM_BoosterFree(booster_); }

  void Predict(ConstMatrixView rows, int predict_type, Array2D<double>& out) const {
    int64_t length = 0;
    ValidateLightGbmCall(LGBM_BoosterPredictForMat(
        booster_, rows.data, C_API_DTYPE_FLOAT32, static_cast<int32_t>(rows.rows),
        static_cast<int32_t>(rows.columns), 1, predict_type, 0, -1, "num_threads=1", &length,
        out.AsSpan().data()));
  }

 private:
  void* booster_ = nullptr;
};

/// Returns the minimum CPU time of 3 calls of `run`, in microseconds per row.
double MeasureMicrosecondsPerRow(size_t row_count, const std::function<void()>& run) {
  double min_microseconds = HUGE_VAL;
  for (int i = 0; i < 3; ++i) {
    const std::clock_t start = std::clock();
    run();
    const double time = 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    min_microseconds = std::min(min_microseconds, time / static_cast<double>(row_count));
  }
  return min_microseconds;
}

void PredictForests(std::span<const ForestView> forests, ConstMatrixView rows,
                    Array2D<double>& out) {
  AlignedVector<float> buffer(GetTransposedBufferSize(rows.rows, rows.columns));
  const MatrixView transposed = MakeTransposedView(rows.rows, rows.columns, buffer);
  Transpose(rows, transposed);
  Matrix sums(rows.rows, out.columns());
  std::ranges::fill(out.AsSpan(), 0);
  for (const ForestView& forest : forests) {
    PredictTransposed(forest, transposed, sums);
    for (size_t r = 0; r < rows.rows; ++r) {  // LightGBM's model has no bias.
      for (size_t c = 0; c < out.columns(); ++c) out(r, c) += sums(r, c) - forest.bias[c];
    }
  }
}

/// Uses LightGBM's layout: for each output, one contribution per column and then the expected
/// value.
void ExplainForests(std::span<const ForestView> forests, ConstMatrixView rows,
                    Array2D<double>& out) {
  std::ranges::fill(out.AsSpan(), 0);
  for (const ForestView& forest : forests) {
    const TreeShap shap(forest);
    const std::vector<float> ones(forest.bias.size(), 1);
    for (size_t r = 0; r < rows.rows; ++r) {
      const Array2DView<double> contributions{&out(r, 0), ones.size(), rows.columns + 1};
      shap.AddContributions(rows.GetRow(r), ones, contributions);
      for (size_t c = 0; c < contributions.rows; ++c)
        contributions(c, rows.columns) += shap.expected_values()[c] - forest.bias[c];
    }
  }
}

std::string CompareWithLightGbm(const LightGbmModel& lightgbm, std::span<const ForestView> forests,
                                ConstMatrixView rows, bool explain) {
  Array2D<double> adagrow_output(rows.rows,
                                 forests.front().bias.size() * (explain ? rows.columns + 1 : 1));
  Array2D<double> lightgbm_output = adagrow_output;
  const double adagrow_time = MeasureMicrosecondsPerRow(rows.rows, [&] {
    (explain ? ExplainForests : PredictForests)(forests, rows, adagrow_output);
  });
  const double lightgbm_time = MeasureMicrosecondsPerRow(rows.rows, [&] {
    lightgbm.Predict(rows, explain ? C_API_PREDICT_CONTRIB : C_API_PREDICT_RAW_SCORE,
                     lightgbm_output);
  });
  size_t tree_count = 0;
  for (const ForestView& forest : forests) tree_count += forest.trees.rows;
  double max_difference = 0;
  for (size_t i = 0; i < adagrow_output.AsSpan().size(); ++i) {
    max_difference = std::max(max_difference,
                              std::abs(adagrow_output.AsSpan()[i] - lightgbm_output.AsSpan()[i]));
  }
  return fmt::format(
      R"({{"trees": {}, "us": {:.2f}, "lightgbm_us": {:.2f}, "times_as_fast": {:.1f}, "difference": {:.1e}}})",
      tree_count, adagrow_time, lightgbm_time, lightgbm_time / adagrow_time, max_difference);
}

void RunBenchmark(const char* model_dir, const char* data) {
  const Model model = Model::Load(model_dir);
  const ScaledForestSet parts(
      FlattenedEnsemble(model.inference_model().ensemble.mixture).tree_terms, {});
  std::vector<ForestView> boosted;
  std::vector<ForestView> random_forests;
  for (const ScaledForest& part : parts.forests) {
    const ForestView& forest = part.trees.forest;
    if (forest.leaves.columns > 1) continue;  // LightGBM has no vector-valued leaves.
    (forest.left_fractions.size() < forest.nodes.rows ? random_forests : boosted).push_back(forest);
  }
  const Features features = model.inference_model().Transform(model.Read({data}), {});
  Matrix rows(std::min<size_t>(features.numeric.rows(), 1024), parts.column_count);
  if (!parts.forests.empty()) parts.ReadColumns(features.AsView().SliceRows(0, rows.rows()), rows);
  std::vector<std::string> entries;
  if (!boosted.empty()) {
    const LightGbmModel lightgbm(boosted, parts.column_count);
    const ConstMatrixView explained_rows =
        rows.AsView().SliceRows(0, std::min<size_t>(rows.rows(), 8));
    entries.push_back("\"boosted\": " + CompareWithLightGbm(lightgbm, boosted, rows, false));
    entries.push_back("\"explained\": " +
                      CompareWithLightGbm(lightgbm, boosted, explained_rows, true));
  }
  if (!random_forests.empty()) {
    entries.push_back("\"forests\": " +
                      CompareWithLightGbm(LightGbmModel(random_forests, parts.column_count),
                                          random_forests, rows, false));
  }
  fmt::print("{{{}}}\n", fmt::join(entries, ", "));
}

}  // namespace
}  // namespace adagrow

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: bench_trees MODEL DATA");
  adagrow::RunBenchmark(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
