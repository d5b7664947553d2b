#include <fmt/format.h>

#include <functional>

#include "features/column_inference.h"
#include "features/pipeline.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using enum ColumnKind;
using testing::ElementsAre;
using testing::HasSubstr;
using CellGenerator = std::function<std::string(int)>;

Column GenerateColumn(const std::string& name, const CellGenerator& generate_cell,
                      int row_count = 100) {
  Column column(name);
  for (int row = 0; row < row_count; ++row) column.Append(generate_cell(row));
  return column;
}

CellGenerator CycleCells(std::vector<std::string> cells) {
  return [cells = std::move(cells)](int row) {
    return cells[static_cast<size_t>(row) % cells.size()];
  };
}

std::string FormatRowIndex(int row) { return std::to_string(row); }

ColumnSpec InferGeneratedColumn(const CellGenerator& generate_cell, const std::string& name = "x",
                                std::optional<ColumnKind> kind_override = {}) {
  const Table table({GenerateColumn(name, generate_cell)});
  return InferColumn(table, table.columns()[0], kind_override, {});
}

TEST(InferColumn, InfersColumnKinds) {
  EXPECT_EQ(InferGeneratedColumn(FormatRowIndex).kind, kNumeric);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"1", "NA", "2.5", "?", ""})).kind, kNumeric);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"red", "green"})).kind, kCategorical);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"1", "2", "3+"})).kind, kCategorical);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"02134", "90210"})).kind, kCategorical);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"2024-01-31", "", "2024-02-01"})).kind, kDate);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"1", "2"}), "x", kCategorical).kind, kCategorical);
  EXPECT_EQ(InferGeneratedColumn(FormatRowIndex, "id", kNumeric).kind, kNumeric);
}

TEST(InferColumn, NotesWhyAColumnIsIgnored) {
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"7"})).note, "constant");
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"", "NA"})).note, "no values");
  EXPECT_THAT(InferGeneratedColumn([](int row) { return "user" + FormatRowIndex(row); }).note,
              HasSubstr("identifier"));
  for (const char* name :
       {"id", "Id", "customer_id", "customerID", "EmployeeNumber", "Unnamed: 0", "", "index"}) {
    EXPECT_EQ(InferGeneratedColumn(FormatRowIndex, name).kind, kIgnored) << name;
  }
  for (const char* name : {"paid", "PAID", "year", "price_index"})
    EXPECT_EQ(InferGeneratedColumn(FormatRowIndex, name).kind, kNumeric) << name;
}

TEST(InferColumn, ReportsOrRejectsTextInNumericColumns) {
  const ColumnSpec spec =
      InferGeneratedColumn([](int row) { return row % 10 == 0 ? "unknown" : FormatRowIndex(row); });
  EXPECT_EQ(spec.kind, kNumeric);
  EXPECT_EQ(spec.note, "'unknown' read as missing in 10 rows");
  const CellGenerator mixed_units = [](int row) {
    return FormatRowIndex(row) + (row > 90 ? " kg" : ".5");
  };
  EXPECT_THAT([&] { InferGeneratedColumn(mixed_units); },
              ThrowsInputError("row 92, column 'x': '91 kg' is not a number"));
  EXPECT_EQ(InferGeneratedColumn(mixed_units, "x", kNumeric).kind, kNumeric);
}

TEST(InferColumn, InfersDateOrderOrRejectsAmbiguousDates) {
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"01/02/2024", "13/02/2024"})).date_order,
            DateOrder::kDayFirst);
  EXPECT_EQ(InferGeneratedColumn(CycleCells({"01/02/2024", "02/13/2024"})).date_order,
            DateOrder::kMonthFirst);
  EXPECT_THAT([] { InferGeneratedColumn(CycleCells({"01/01/2024", "01/02/2024"})); },
              ThrowsInputError("row 2, column 'x': the date '01/02/2024'"));
}

TEST(Vocabulary, MergesOnlyEquivalentValues) {
  const auto merged = MergeEquivalentValues(FindDistinctCells(
      Column("x", {"yes", "Yes", "Yes", "NO", "no", "a", "A", "1", "1.0", "1.10", "1.1"})));
  EXPECT_THAT(merged.values, ElementsAre("Yes", "NO", "a", "A", "1", "1.10", "1.1"));
  const Vocabulary vocabulary({"\u00c9t\u00e9", "a", "A", "b", "007", "", "9007199254740993"});
  EXPECT_EQ(vocabulary.Find("\u00c9T\u00c9"), 0);
  EXPECT_EQ(vocabulary.Find("e\u0301te\u0301"), 0);
  EXPECT_EQ(vocabulary.Find("A"), 2);
  EXPECT_EQ(vocabulary.Find("B"), 3);
  EXPECT_EQ(vocabulary.Find("7"), 4);
  EXPECT_EQ(vocabulary.Find("NA"), 5);
  EXPECT_EQ(vocabulary.Find("9007199254740992"), std::nullopt);
}

TEST(Vocabulary, CodesAreCaseSensitive) {
  const Column column("x", {"aB3x", "Ab3X", "Oslo", "OSLO", "iPhone12", "IPHONE12", "p", "q", "r"});
  EXPECT_THAT(MergeEquivalentValues(FindDistinctCells(column)).counts,
              ElementsAre(1, 1, 2, 2, 1, 1, 1));
  const Vocabulary vocabulary({"aB3x", "Polish", "polish"});
  EXPECT_EQ(vocabulary.Find("AB3X"), std::nullopt);
  EXPECT_EQ(vocabulary.Find("polish"), 2);
  EXPECT_EQ(vocabulary.Find("POLISH"), 1);
  EXPECT_EQ(Vocabulary({"aB3x"}, CaseMatching::kAll).Find("Ab3X"), 0);
}

RC_GTEST_PROP(RobustScaler, IsBoundedAndMonotonic,
              (std::vector<double> values, double a, double b)) {
  values.insert(values.end(), {-1, 0, 1, NAN, *rc::gen::element(2.0, 1.7e308, -HUGE_VAL)});
  const RobustScaler scale = RobustScaler::Fit(values);
  const std::vector<double> probes = {-HUGE_VAL, std::min(a, b), std::max(a, b), HUGE_VAL};
  RC_ASSERT(std::ranges::is_sorted(probes, {}, [&](double x) { return scale.Transform(x); }));
  RC_ASSERT(
      std::ranges::is_sorted(probes, {}, [&](double x) { return scale.ComputeBinCoordinate(x); }));
  RC_ASSERT(scale.Transform(HUGE_VAL) <= RobustScaler::kClipBound);
  RC_ASSERT(scale.ComputeBinCoordinate(-HUGE_VAL) == 0.F);
  RC_ASSERT(scale.ComputeBinCoordinate(HUGE_VAL) == static_cast<float>(scale.bin_edges.size() - 1));
}

TEST(RobustScaler, PreservesSmallDifferencesBetweenLargeValues) {
  const RobustScaler scale =
      RobustScaler::Fit(std::vector{1e12, 1e12 + 1, 1e12 + 2, 1e12 + 3, 1e12 + 4});
  EXPECT_GT(scale.Transform(1e12 + 3) - scale.Transform(1e12 + 2), 0.3);
  EXPECT_FLOAT_EQ(scale.ComputeBinCoordinate(1e12 + 2.5), 2.5F);
}

TEST(DateFeatures, ExpansionMatchesTheCalendar) {
  const auto parts = ExpandNumericFeatures(
      {.kind = kDate}, Column("x"), {.values = {19'782.25}});  // Thursday 2024-02-29, at 6:00
  EXPECT_THAT(parts, ElementsAre(ElementsAre(19'782.25), ElementsAre(59), ElementsAre(29),
                                 ElementsAre(4), ElementsAre(21'600)));
}

TEST(FeaturePipeline, AppliesTheFittedTransformToNewTables) {
  const Table training({GenerateColumn("n", CycleCells({"1", "2", "3", "oops", "5"}), 1000),
                        GenerateColumn("c", CycleCells({"007", "red", "red"}), 1000),
                        GenerateColumn("d", CycleCells({"13/01/2024", "02/03/2024"}), 1000),
                        GenerateColumn("y", FormatRowIndex, 1000)});
  const auto pipeline = FeaturePipeline::Fit(training, {.label = "y", .numeric = {"n"}});
  const auto transform = [&](const Table& table) { return pipeline.Transform(table, {}, 1); };
  const Features expected = transform(Table(
      {Column("n", {"2", "oops"}), Column("c", {"007", "blue"}), Column("d", {"02/03/2024", ""})}));
  const Features actual =
      transform(Table({Column("extra", {"a", "b"}), Column("D", {"2024-03-02", "NaT"}),
                       Column("c", {7.0, 8.0}), Column("n", {2.0, NAN})}));
  EXPECT_EQ(actual.numeric, expected.numeric);
  EXPECT_EQ(actual.bin_coordinates, expected.bin_coordinates);
  EXPECT_THAT(actual.categorical.AsSpan(), ElementsAre(2, 0));
  EXPECT_THAT([&] { transform(Table({Column("n", {"1"})})); },
              ThrowsInputError("has no column 'c'"));
  EXPECT_THAT([&] { transform(Table({Column("n", {"ten"})})); },
              ThrowsInputError("row 1, column 'n': 'ten' is not a number"));
}

}  // namespace
}  // namespace adagrow
