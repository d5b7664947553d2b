#include <LightGBM/c_api.h>

#include <numeric>
#include <utility>

#include "features/target_encoding.h"
#include "tests/unit/helpers.h"
#include "trees/flat_forest.h"
#include "trees/lightgbm.h"
#include "trees/tree_shap.h"

namespace adagrow {
namespace {

/// Returns LightGBM's `pred_contrib`: for each output, one value per column and then the mean.
Array2D<double> ComputeLightGbmContributions(const Booster& booster, const Matrix& rows,
                                             size_t output_count) {
  void* loaded = nullptr;
  int round_count = 0;
  int64_t length = 0;
  Array2D<double> values(rows.rows(), output_count * (rows.columns() + 1));
  EXPECT_EQ(LGBM_BoosterLoadModelFromString(
                booster.SerializeRounds(0, booster.GetRoundCount()).c_str(), &round_count, &loaded),
            0);
  EXPECT_EQ(LGBM_BoosterPredictForMat(
                loaded, rows.AsSpan().data(), C_API_DTYPE_FLOAT32,
                static_cast<int32_t>(rows.rows()), static_cast<int32_t>(rows.columns()), 1,
                C_API_PREDICT_CONTRIB, 0, -1, "num_threads=1", &length, values.AsSpan().data()),
            0);
  LGBM_BoosterFree(loaded);
  return values;
}

void ExpectContributions(const ForestView& forest, const Matrix& rows,
                         const Array2D<double>& expected) {
  ASSERT_TRUE(TreeShap::CanExplain(forest));
  const TreeShap shap(forest);
  for (size_t r = 0; r < rows.rows(); ++r) {
    Array2D<double> actual(3, 5);
    shap.AddContributions(rows.AsView().GetRow(r), std::array{1.F, 1.F, 1.F}, actual);
    for (size_t o = 0; o < 3; ++o) actual(o, 4) = shap.expected_values()[o];
    for (size_t i = 0; i < 15; ++i) ASSERT_NEAR(actual.AsSpan()[i], expected(r, i), 1e-6) << i;
  }
}

void CompareWithLightGbm(size_t rows_per_block) {
  Random random(1);
  Matrix x = MakeRandomMatrix(600, 4, random);
  for (size_t r = 0; r < x.rows(); ++r) x(r, 0) = std::round(x(r, 0));  // Many zeros and ties.
  const Matrix unseen = MakeRandomMatrix(200, 4, random);
  Matrix ones(600, 3);
  std::ranges::fill(ones.AsSpan(), 1.F);
  std::vector<size_t> row_indices(800);
  std::ranges::iota(row_indices, 0);
  const auto read_rows = [&](std::span<const size_t> rows) {
    Matrix block(rows.size(), 4);
    for (size_t i = 0; const size_t row : rows) {
      CopyRows(row < 600 ? std::as_const(x).AsView().SliceRows(row, 1)
                         : unseen.AsView().SliceRows(row - 600, 1),
               block.AsView().SliceRows(i++, 1));
    }
    return block;
  };
  const auto make_booster = [&](bool should_continue) {
    return Booster({read_rows, rows_per_block, [=] { return should_continue; }},
                   std::span(row_indices).first(600), std::span(row_indices).last(200), 3,
                   "num_leaves=9 min_data_in_leaf=3");
  };
  ASSERT_FALSE(make_booster(false).is_ready());
  Booster booster = make_booster(true);
  for (int round = 0; round < 70; ++round) {
    Matrix gradient = MakeRandomMatrix(600, 3, random);
    // With a zero gradient, the trees of output 2 have no split.
    for (size_t r = 0; r < 600; ++r) gradient(r, 2) = 0;
    booster.TrainRound(gradient, ones);
  }
  ForestWriter writer(std::array{0.F, 0.F, 0.F}, 1);
  booster.WriteTrees(booster.GetRoundCount(), writer);
  const std::vector<float> forest = writer.Finish();
  ASSERT_EQ(writer.node_count(), 70 * 2 * 8);
  ValidateForest(forest, 4, 3);
  for (const bool is_held_out : {false, true}) {
    const Matrix& rows = is_held_out ? unseen : x;
    Matrix expected(rows.rows(), 3);
    Matrix actual = expected;
    booster.Predict(is_held_out, actual, expected);
    PredictForest(forest, rows, actual);
    ExpectMatrixNear(actual, 1e-5, expected);
  }
  ExpectContributions({forest, 3}, unseen, ComputeLightGbmContributions(booster, unseen, 3));
}

TEST(FlatForest, PredictionsAndShapValuesMatchLightGbm) {
  CompareWithLightGbm(1000);
  CompareWithLightGbm(130);
}

TEST(FlatForest, RejectsOutOfRangeIndicesAndCycles) {
  ForestWriter writer(std::array{0.F}, 1);
  const int root = writer.AddNode(1, 0.5F);
  const int left = writer.AddLeaf(std::array{1.F});
  writer.SetChildren(root, left, writer.AddLeaf(std::array{2.F}));
  writer.AddTree(root, 0);
  const std::vector<float> forest = writer.Finish();
  ValidateForest(forest, 2, 1);
  // The offsets are those of the node count, root, output index, split feature and both children.
  for (const auto& [offset, value] : std::vector<std::pair<size_t, float>>{
           {1, 2}, {5, 1}, {6, 1}, {7, 2}, {7, NAN}, {9, 0}, {10, -3}}) {
    std::vector<float> corrupt = forest;
    corrupt.at(offset) = value;
    EXPECT_THAT([&] { ValidateForest(corrupt, 2, 1); }, ThrowsInputError("corrupt tree data: "))
        << offset;
  }
}

class TargetEncoderTest : public testing::Test {
 protected:
  TargetEncoderTest() { std::ranges::iota(source_rows, 0); }

  [[nodiscard]] TargetEncoder MakeEncoder() const { return {layout, head, examples, 7}; }

  FeatureLayout layout{.cardinalities = {6, 40, 2}};
  Head head{{.task = Task::kBinary}};
  Random random{1};
  Examples examples = MakeRandomExamples(layout, 400, 2, random);
  std::vector<size_t> source_rows = std::vector<size_t>(300);
};

TEST_F(TargetEncoderTest, EncodingsAreSmoothedMeansOfTheSourceRows) {
  const Matrix encodings =
      MakeEncoder().EncodeOutOfFold(source_rows, MakeEncoder().BuildTables().GetWidth());
  const auto& [labels, weights] = examples.labels;
  const Array2D<int32_t>& codes = examples.features.categorical;
  const double mean = SumTerms(300, [&](size_t r) { return weights(r, 0) * labels(r, 0); }) /
                      SumTerms(300, [&](size_t r) { return weights(r, 0); });
  // Column 0 encodes the feature with the highest cardinality. Column 2, the first after the
  // single-feature encodings, encodes its cross with the second highest.
  for (const size_t column : {0, 2}) {
    ExpectMatrixNear(
        encodings.AsView().SliceRows(300, 100).SliceColumns(column, 1), 1e-5,
        [&](size_t row, size_t) {
          const auto weight = [&](size_t r) {
            const bool is_same_category = codes(r, 1) == codes(300 + row, 1) &&
                                          (column == 0 || codes(r, 0) == codes(300 + row, 0));
            return is_same_category ? weights(r, 0) : 0;
          };
          return SumTerms(300, [&](size_t r) { return weight(r) * (labels(r, 0) - mean); }) /
                 (SumTerms(300, weight) + 3);
        });
  }
}

TEST_F(TargetEncoderTest, EncodingExcludesOwnAndHeldOutLabels) {
  const size_t width = MakeEncoder().BuildTables().GetWidth();
  const Matrix before = MakeEncoder().EncodeOutOfFold(source_rows, width);
  for (size_t r = 300; r < 400; ++r)
    examples.labels.values(r, 0) = 1 - examples.labels.values(r, 0);
  EXPECT_EQ(MakeEncoder().EncodeOutOfFold(source_rows, width), before);
  examples.labels.values(5, 0) = 1 - examples.labels.values(5, 0);
  const Matrix after = MakeEncoder().EncodeOutOfFold(source_rows, width);
  EXPECT_NE(after, before);
  ExpectMatrixNear(after.AsView().SliceRows(5, 1), 1e-6, before.AsView().SliceRows(5, 1));
}

TEST_F(TargetEncoderTest, LookupIsUnchangedAfterSaveAndLoad) {
  const TargetEncodingTables tables = MakeEncoder().BuildTables();
  const Examples new_examples = MakeRandomExamples(layout, 100, 2, random);
  Matrix direct(100, tables.GetWidth());
  Matrix stored = direct;
  tables.LookUp(new_examples.features.categorical, 1, direct);
  TargetEncodingTables(tables.Save(), layout.cardinalities)
      .LookUp(new_examples.features.categorical, 2, stored);
  EXPECT_EQ(stored, direct);
  EXPECT_NE(direct, Matrix(100, tables.GetWidth()));
  EXPECT_THAT([&] { TargetEncodingTables(tables.Save(), {6, 4, 2}); },
              ThrowsInputError("corrupt target encoding: table 0 has the value 4 in codes"));
}

}  // namespace
}  // namespace adagrow
