#include "features/label_set.h"

#include <random>

#include "adagrow/train.h"
#include "storage/transform_json.h"
#include "support/json.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Strings = std::vector<std::string>;

/// Returns a column that contains `cells`, repeated `repeat_count` times.
Column MakeRepeatedColumn(const std::string& name, const Strings& cells, size_t repeat_count = 1) {
  Column column(name);
  for (size_t i = 0; i < repeat_count * cells.size(); ++i) column.Append(cells[i % cells.size()]);
  return column;
}

LabelSet FitLabelCells(const Strings& cells, HeadOptions head = {}, size_t repeat_count = 20) {
  Table table({MakeRepeatedColumn("y", cells, repeat_count)});
  head.label = {"y"};
  return LabelSet::Fit(table, {.head = {head}});
}

Strings InferClasses(const Strings& cells) { return FitLabelCells(cells).MakeReports()[0].classes; }

std::vector<float> EncodeLabelCells(const LabelSet& label_set, const Strings& cells) {
  Table table({MakeRepeatedColumn("y", cells)});
  const Labels labels = label_set.Encode(table);
  EXPECT_EQ(table.row_count(), labels.values.rows());
  return {labels.values.AsSpan().begin(), labels.values.AsSpan().end()};
}

Strings MakeNumberedCells(size_t count, const std::string& prefix = "") {
  Strings cells;
  for (size_t i = 0; i < count; ++i) cells.push_back(prefix + std::to_string(i));
  return cells;
}

TEST(LabelSet, InfersTheTaskAndSortsClasses) {
  const auto get_task = [](const LabelSet& label_set) { return label_set.MakeReports()[0].task; };
  EXPECT_EQ(get_task(FitLabelCells({"yes", "no"})), Task::kBinary);
  EXPECT_EQ(get_task(FitLabelCells({"a", "b"}, {.task = Task::kMulticlass})), Task::kBinary);
  EXPECT_EQ(get_task(FitLabelCells({"0.5", "1.5", "2.5"})), Task::kRegression);
  EXPECT_EQ(get_task(FitLabelCells(MakeNumberedCells(31))), Task::kRegression);
  EXPECT_EQ(get_task(FitLabelCells(MakeNumberedCells(30))), Task::kMulticlass);
  EXPECT_EQ(get_task(FitLabelCells({"1", "1.5", "2", "3+"})), Task::kMulticlass);
  EXPECT_EQ(get_task(FitLabelCells(MakeNumberedCells(5), {.quantiles = {0.5}})), Task::kQuantile);
  EXPECT_THAT(InferClasses({"10", "b", "2", "-1", "A"}), ElementsAre("-1", "2", "10", "A", "b"));
  EXPECT_THAT([] { FitLabelCells({"1.5", "1.50"}); }, ThrowsInputError("only one value"));
}

/// Returns the task of 2,000 seeded rows. `make_row` sets the 4 features and returns the label.
Task InferTaskOfRows(uint64_t seed, auto make_row) {
  std::mt19937_64 engine(seed);
  std::vector<std::vector<double>> values(5);
  for (size_t row = 0; row < 2000; ++row) {
    std::array<double, 4> features{};
    for (double& feature : features) feature = std::normal_distribution()(engine);
    values[4].push_back(make_row(engine, features));
    for (size_t c = 0; c < 4; ++c) values[c].push_back(features[c]);
  }
  Table table(
      {{"a", values[0]}, {"b", values[1]}, {"c", values[2]}, {"d", values[3]}, {"y", values[4]}});
  return LabelSet::Fit(table, {.label = "y"}).sources()[0].spec.task;
}

TEST(LabelSet, CountsAreNumbers) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    for (const double mean : {0.5, 2.0, 6.0}) {
      for (const double slope : {0.0, 0.4}) {
        const auto make_row = [&](auto& engine, auto& x) {
          return std::poisson_distribution(mean * std::exp(slope * x[0]))(engine);
        };
        EXPECT_EQ(InferTaskOfRows(seed, make_row), Task::kRegression) << mean << " " << slope;
      }
    }
  }
}

TEST(LabelSet, UnorderedCodesAndRatingsAreClasses) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    for (const auto& [class_count, decay] : {std::pair(7U, 1.0), {10, 1}, {26, 1}, {14, 0.6}}) {
      std::vector<double> frequencies(class_count);
      for (size_t c = 0; c < class_count; ++c) frequencies[c] = std::pow(decay, c);
      const auto make_row = [&](auto& engine, auto& x) {
        const int code = std::discrete_distribution(frequencies.begin(), frequencies.end())(engine);
        Random center(DeriveSeed(seed, static_cast<uint64_t>(code)));
        for (double& feature : x) feature += 2 * center.SampleNormal();
        return code;
      };
      EXPECT_EQ(InferTaskOfRows(seed, make_row), Task::kMulticlass) << class_count;
    }
    const auto make_rating = [](auto& /*engine*/, auto& x) {
      return std::clamp(std::round(3 + x[0]), 1.0, 5.0);
    };
    EXPECT_EQ(InferTaskOfRows(seed, make_rating), Task::kMulticlass);
  }
}

TEST(LabelSet, SpellingsOfAClassAreMergedUnlessTheFeaturesSeparateThem) {
  EXPECT_THAT(InferClasses({"Cat", "cat", "cat", "dog", "DOG", "dog"}), ElementsAre("cat", "dog"));
  EXPECT_THAT(InferClasses({"Polish", "polish"}), ElementsAre("Polish", "polish"));
  // The year separates the spellings of two concatenated files.
  Column labels = MakeRepeatedColumn("y", {"CAT", "DOG"}, 50);
  labels.Extend(MakeRepeatedColumn("y", {"cat", "dog"}, 60));
  Column years = MakeRepeatedColumn("year", {"2023"}, 100);
  years.Extend(MakeRepeatedColumn("year", {"2024"}, 120));
  Table table({labels, years});
  EXPECT_THAT(LabelSet::Fit(table, {.label = "y"}).MakeReports()[0].classes,
              ElementsAre("cat", "dog"));
}

TEST(LabelSet, RejectsAnyNumberOfTextCellsInNumericLabels) {
  for (const size_t text_cell_count : {1, 30, 900}) {
    Strings cells = MakeNumberedCells(100);
    cells.resize(100 + text_cell_count, "unknown");
    EXPECT_THAT([&] { FitLabelCells(cells); },
                ThrowsInputError("row 101, column 'y': 'unknown' is not a valid regression label "
                                 "(expected: finite number)"));
    EXPECT_EQ(FitLabelCells(cells, {.task = Task::kMulticlass}).head().dimension(), 101);
  }
  EXPECT_THAT([] { FitLabelCells({"1.2", "3.4", "tbd", "5.6", "tbd"}, {}, 1); },
              ThrowsInputError("'tbd'"));
  Strings codes = MakeNumberedCells(200, "code");
  std::ranges::copy(MakeNumberedCells(40), std::back_inserter(codes));
  EXPECT_EQ(FitLabelCells(codes).head().dimension(), 240);
}

TEST(LabelSet, DistinguishesMissingValueTokensFromClasses) {
  EXPECT_THAT(InferClasses({"yes", "NA", "", "no", "?"}), ElementsAre("no", "yes"));
  EXPECT_THAT(InferClasses({"1", "None", "-", "2"}), ElementsAre("1", "2"));
  EXPECT_THAT(InferClasses({"True", "None", "False"}), ElementsAre("False", "True"));
  EXPECT_THAT(InferClasses({"Y", "-", "N", "Na"}), ElementsAre("N", "Y"));
  EXPECT_THAT(InferClasses({"NO", "NA", "YES"}), ElementsAre("NO", "YES"));
  EXPECT_THAT(InferClasses({"cat", ".", "dog", "NA"}), ElementsAre("cat", "dog"));
  EXPECT_THAT(InferClasses({"HIGH", "NA", "LOW"}), ElementsAre("HIGH", "LOW"));
  EXPECT_THAT(InferClasses({"EU", "NA", "AS"}), ElementsAre("AS", "EU", "NA"));
  EXPECT_THAT(InferClasses({"EMEA", "NA", "APAC", ""}), ElementsAre("APAC", "EMEA", "NA"));
  EXPECT_THAT(InferClasses({"K", "Na", "Ca", "NA"}), ElementsAre("Ca", "K", "Na"));
  EXPECT_THAT(InferClasses({"Mild", "None", "Severe"}), ElementsAre("Mild", "None", "Severe"));
  EXPECT_THAT(InferClasses({"+", "-"}), ElementsAre("+", "-"));
}

TEST(LabelSet, NoteListsDroppedMissingValueTokens) {
  Table table({MakeRepeatedColumn("y", {"a", "NA", "", "b", "?", "NA"})});
  EXPECT_EQ(LabelSet::Fit(table, {.label = "y"}).MakeReports()[0].note,
            "missing label in 4 cells (empty, '?', 'NA')");
  EXPECT_EQ(table.row_count(), 2);
  EXPECT_THAT(FitLabelCells({"a", "b"}).MakeReports()[0].note, IsEmpty());
}

TEST(LabelSet, MissingValueTokenIsAClassOnlyIfItWasInTraining) {
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"cat", "dog"}), {"None", "dog", "-", "cat"}),
              ElementsAre(1, 0));
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"K", "Na", "Ca"}), {"NA", "Na", "", "null"}),
              ElementsAre(2));
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"Mild", "None"}), {"none", "NA", "Mild"}),
              ElementsAre(1, 0));
}

TEST(LabelSet, VocabularyDeterminesClassesAndOrder) {
  const Strings cells = {"low", "NA", "Apple", "apple", "None"};
  const LabelSet label_set =
      FitLabelCells(cells, {.label_vocabulary = {"apple", "Apple", "NA", "low", "unused"}});
  EXPECT_THAT(EncodeLabelCells(label_set, cells), ElementsAre(3, 2, 1, 0));
  EXPECT_EQ(label_set.head().dimension(), 5);
}

TEST(LabelSet, BooleanLabelsMatchInAnyFormat) {
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"True", "False"}), {"1", "0", "1.0", "TRUE"}),
              ElementsAre(1, 0, 1, 1));
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"1", "0"}), {"true", "False"}), ElementsAre(1, 0));
  EXPECT_THAT(InferClasses({"True", "False", "1", "0", "True", "False"}),
              ElementsAre("False", "True"));
  EXPECT_THAT(EncodeLabelCells(FitLabelCells({"0", "1"}, {.task = Task::kLogistic}), {"yes", "no"}),
              ElementsAre(1, 0));
  EXPECT_THAT([] { EncodeLabelCells(FitLabelCells({"0", "1", "2"}), {"true"}); },
              ThrowsInputError("unknown class 'true'"));
}

TEST(LabelSet, ParsesClassLists) {
  const LabelSet label_set =
      FitLabelCells({"b, c | a", "", "a", "NA"}, {.task = Task::kMultilabel});
  EXPECT_THAT(label_set.MakeReports()[0].classes, ElementsAre("a", "b, c"));
  EXPECT_THAT(EncodeLabelCells(label_set, {"", "NA", "a|b, c|a"}), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT([&] { EncodeLabelCells(label_set, {"a", "a|z"}); },
              ThrowsInputError("row 2, column 'y': unknown class 'z'"));
  const HeadOptions spaced{.task = Task::kMultilabel, .class_separator = ' '};
  EXPECT_THAT(FitLabelCells({"a b,c", "a"}, spaced).MakeReports()[0].classes,
              ElementsAre("a", "b,c"));
}

TEST(LabelSet, MissingLabelHasZeroWeight) {
  for (const bool standardize : {false, true}) {
    Table table(
        {MakeRepeatedColumn("y", {"10", "", "30", ""}), MakeRepeatedColumn("z", {"4", "8", "", ""}),
         MakeRepeatedColumn("u", {"3", "", "3", ""}), MakeRepeatedColumn("v", {"1", "5", "", ""})});
    const HeadOptions head{.label = {"y", "z"}, .weight = {"u", "v"}, .standardize = standardize};
    const Labels labels = LabelSet::Fit(table, {.head = {head}}).Encode(table);
    const float unit = standardize ? 0.5F : 1;
    EXPECT_THAT(labels.weights.AsSpan(), ElementsAre(3 * unit, unit, 0, 5 * unit, 3 * unit, 0));
    EXPECT_EQ(labels.values(2, 0), standardize ? 1 : 30);
  }
}

TEST(LabelSet, FoldsAreStratifiedByTheRarestClassOfARow) {
  Table table({MakeRepeatedColumn("y", {"a|b", "a", "b", "a", "", "a"})});
  const LabelSet label_set =
      LabelSet::Fit(table, {.label = "y", .head_defaults = {.task = Task::kMultilabel}});
  const std::vector<float> strata = label_set.ComputeStrata(label_set.Encode(table));
  EXPECT_EQ(strata[0], strata[2]);
  EXPECT_NE(strata[0], strata[1]);
  EXPECT_NE(strata[1], strata[4]);
}

/// Gamma deviance under a log link.
HeadOptions MakeGammaHead() {
  return {.label = {"y"},
          .loss_fn =
              [](auto label, auto logit, std::span<float> gradient) {
                const double ratio = label[0] * std::exp(-double{logit[0]});
                if (!gradient.empty()) gradient[0] = static_cast<float>(1 - ratio);
                return ratio - std::log(ratio) - 1;
              },
          .inverse_link_fn = [](double z) { return std::exp(z); }};
}

TEST(LabelSet, DeserializedLabelSetRequiresItsCustomFunctions) {
  Json json;
  JsonArchive::ForWriting(json).Write(FitLabelCells({"1", "2"}, MakeGammaHead()));
  auto loaded = JsonArchive::ForReading(json).Read<LabelSet>();
  const Matrix logits(1, 1);
  Table table({MakeRepeatedColumn("y", {"2"})});
  const Labels labels = loaded.Encode(table);
  EXPECT_THAT([&] { loaded.head().ComputeLoss(logits, labels.AsView()); },
              ThrowsInputError("trained with a custom loss_fn"));
  EXPECT_THAT([&] { std::ignore = loaded.head().Predict(logits); },
              ThrowsInputError("inverse_link_fn"));
  loaded.RestoreCustomFunctions({{MakeGammaHead()}});
  EXPECT_NEAR(loaded.head().ComputeLoss(logits, labels.AsView()), 1 - std::log(2), 1e-6);
  EXPECT_THAT([] { FitLabelCells({"1", "2"}).RestoreCustomFunctions({{MakeGammaHead()}}); },
              ThrowsInputError("trained without"));
}

TEST(LabelSet, SearchTrainsWithCustomLossAndInverseLink) {
  Random random(1);
  std::vector<double> x(600);
  std::vector<double> y(600);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = random.SampleUniform();
    y[i] = std::exp(6 + (4 * x[i]) + (0.1 * random.SampleNormal()));
  }
  const TemporaryDirectory directory;
  const Model model =
      Train(Table({{"x", x}, {"y", y}}), directory / "model",
            {.head = {MakeGammaHead()}, .preset = Preset::kFast, .max_iterations = 1});
  const Predictions predictions = model.Predict(Table({{"x", {0.25, 0.75}}}));
  EXPECT_NEAR(std::log(predictions.heads[0].values(0, 0)), 7, 0.1);
  EXPECT_NEAR(std::log(predictions.heads[0].values(1, 0)), 9, 0.1);
}

}  // namespace
}  // namespace adagrow
