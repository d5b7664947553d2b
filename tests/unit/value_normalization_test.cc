// Tests that equivalent text formats of a value give the same features, in training and inference.
#include <fmt/format.h>

#include <map>

#include "features/column_inference.h"
#include "features/pipeline.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using enum ColumnKind;
using testing::ElementsAre;
using testing::HasSubstr;
using Cells = std::vector<std::string>;

template <class CellFn>
Cells GenerateCells(int row_count, CellFn generate_cell) {
  Cells cells;
  cells.reserve(static_cast<size_t>(row_count));
  for (int row = 0; row < row_count; ++row) cells.push_back(generate_cell(row));
  return cells;
}

Column MakeColumnFromCells(const Cells& cells, const std::string& name = "x",
                           int repeat_count = 1) {
  Column column(name);
  while (repeat_count-- > 0) {
    for (const std::string& cell : cells) column.Append(cell);
  }
  return column;
}

ColumnSpec InferTestColumn(const Column& column) {
  const Table table({column, column, column});
  return InferColumn(table, table.columns()[0], {}, {});
}

/// Fits a pipeline on two copies of `training`, and returns its features for `cells`.
std::vector<float> TransformCells(const Cells& training, const Cells& cells) {
  const Features features =
      FeaturePipeline({InferTestColumn(MakeColumnFromCells(training, "x", 2))})
          .Transform(Table({MakeColumnFromCells(cells)}), {}, 1);
  std::vector<float> inputs(features.numeric.AsSpan().begin(), features.numeric.AsSpan().end());
  for (const int32_t code : features.categorical.AsSpan())
    inputs.push_back(static_cast<float>(code));
  return inputs;
}

TEST(ValueNormalization, BooleanFormatsAreEquivalent) {
  const std::vector<Cells> pairs = {{"True", "False"}, {"1", "0"}, {"T", "F"}, {"yes", "no"}};
  for (const Cells& training : pairs) {
    for (const Cells& cells : pairs)
      EXPECT_EQ(TransformCells(training, cells), TransformCells(training, training));
  }
  EXPECT_EQ(Vocabulary({"M", "F"}).Find("0"), std::nullopt);
  EXPECT_THAT([] { TransformCells({"1", "2"}, {"true"}); },
              ThrowsInputError("'true' is not a number"));
  EXPECT_THAT(MergeEquivalentValues(
                  FindDistinctCells(MakeColumnFromCells({"true", "1", "0.0", "FALSE", ""})))
                  .counts,
              ElementsAre(2, 2, 1));
}

TEST(ValueNormalization, IntegersWithTrailingDecimalZerosAreMerged) {
  const Column column =
      MakeColumnFromCells({"0", "-0.0", "0.000", "1", "1.00", "1,0", "-1", "1.000", "01"});
  EXPECT_THAT(MergeEquivalentValues(FindDistinctCells(column)).values,
              ElementsAre("0", "1", "-1", "1.000", "01"));
}

TEST(ValueNormalization, CategoriesMatchAcrossDecimalMarksAndMissingValueTokens) {
  EXPECT_EQ(Vocabulary({"0,5", "1,125"}).Find("1.125"), 1);
  EXPECT_EQ(Vocabulary({"0.5", "1.125"}).Find("1,125"), 1);
  EXPECT_EQ(Vocabulary({"500", "1.250"}).Find("1250"), 1);
  EXPECT_EQ(Vocabulary({"None", "-", "NA"}).Find(""), 2);
  EXPECT_EQ(Vocabulary({"Mild", "None"}).Find(""), 1);
}

TEST(ValueNormalization, OneInconsistentDateDoesNotChangeTheDateOrder) {
  const Cells training = {"13/01/2024", "02/03/2024", "25/06/2024"};
  EXPECT_THAT([&] { TransformCells(training, {"01/02/2024", "03/04/2024", "02/13/2024"}); },
              ThrowsInputError("row 3, column 'x': the date '02/13/2024'"));
  EXPECT_EQ(TransformCells(training, {"01/13/2024", "03/02/2024", "06/25/2024"}),
            TransformCells(training, training));
}

TEST(ValueNormalization, TwoDigitYearsMapToAContiguousRange) {
  const std::map<int, int> year_ranges = {{1925, 80}, {1950, 20}, {2015, 10}, {2024, 30}};
  for (const auto& year_range : year_ranges) {
    const int first_year = year_range.first;
    const auto make_dates = [&](int modulus) {
      return GenerateCells(year_range.second, [&](int i) {
        return fmt::format("6/15/{:02}", (first_year + i) % modulus);
      });
    };
    const Cells two_digit_dates = make_dates(100);
    const Cells four_digit_dates = make_dates(10'000);
    EXPECT_EQ(TransformCells(two_digit_dates, two_digit_dates),
              TransformCells(four_digit_dates, four_digit_dates))
        << first_year;
    EXPECT_EQ(TransformCells(four_digit_dates, two_digit_dates),
              TransformCells(four_digit_dates, four_digit_dates))
        << first_year;
  }
}

TEST(ValueNormalization, CommonUnitIsStripped) {
  const Cells plain = GenerateCells(30, [](int i) { return fmt::format("{}.25", i); });
  for (const char* format : {"{}.25 kg", "{}.25m\u00b2", "R$ {}.25", "CHF {}.25"}) {
    const Cells units =
        GenerateCells(30, [&](int i) { return fmt::format(fmt::runtime(format), i); });
    EXPECT_EQ(TransformCells(units, units), TransformCells(plain, plain)) << format;
    EXPECT_EQ(TransformCells(units, plain), TransformCells(plain, plain)) << format;
  }
  EXPECT_THAT([] { TransformCells({"1.5 kg", "2.5 kg"}, {"3 lb"}); },
              ThrowsInputError("'3 lb' is not a number in units of 'kg'"));
  const Cells codes = GenerateCells(30, [](int i) { return fmt::format("INV {}", i); });
  EXPECT_EQ(InferTestColumn(MakeColumnFromCells(codes, "x", 2)).kind, kCategorical);
}

TEST(ValueNormalization, CategoricalFallbackHasANote) {
  Cells numbers = GenerateCells(50, [](int i) { return std::to_string(i * 37); });
  numbers[7] = "0500";
  EXPECT_EQ(InferTestColumn(MakeColumnFromCells(numbers)).kind, kNumeric);
  EXPECT_THAT(InferTestColumn(MakeColumnFromCells({"02134", "90210"}, "x", 9)).note,
              HasSubstr("leading zeros"));
  const Cells weights =
      GenerateCells(30, [](int i) { return fmt::format("{} {}", i, i % 2 == 0 ? "kg" : "lb"); });
  EXPECT_THAT(InferTestColumn(MakeColumnFromCells(weights, "x", 2)).note,
              HasSubstr("'kg' and 'lb'"));
  EXPECT_THAT(
      [] {
        InferTestColumn(MakeColumnFromCells({"13/01/2024", "14/01/2024", "01/15/2024"}, "x", 9));
      },
      ThrowsInputError("row 3, column 'x': the date '01/15/2024' is not day-first"));
}

TEST(IdentifierColumns, CommonIndexColumnNamesAreIgnored) {
  const Cells counter = GenerateCells(100, [](int i) { return std::to_string(i); });
  for (const char* name : {"X", "...1", "level_0", "rowid", "userid", "CUSTOMERID", "jobid"}) {
    EXPECT_EQ(InferTestColumn(MakeColumnFromCells(counter, name)).kind, kIgnored) << name;
  }
  for (const char* name : {"", "Unnamed: 0", "index", "__index_level_0__"}) {
    EXPECT_EQ(InferTestColumn(MakeColumnFromCells(counter, name, 3)).kind, kIgnored) << name;
  }
  EXPECT_EQ(InferTestColumn(MakeColumnFromCells(counter, "storeid", 3)).kind, kNumeric);
  for (const char* name : {"x", "unpaid", "uric acid", "bid"}) {
    EXPECT_EQ(InferTestColumn(MakeColumnFromCells(counter, name)).kind, kNumeric) << name;
  }
  const Table coordinates({MakeColumnFromCells(counter, "X"), MakeColumnFromCells(counter, "Y"),
                           MakeColumnFromCells(counter, "z")});
  EXPECT_EQ(InferColumn(coordinates, coordinates.columns()[0], {}, {}).kind, kNumeric);
}

}  // namespace
}  // namespace adagrow
