#include <bit>
#include <charconv>
#include <random>

#include "features/cell_parser.h"
#include "table/column_builder.h"
#include "table/timestamps.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using testing::ElementsAre;

std::vector<std::string> FormatAllCells(const Column& column) {
  std::vector<std::string> cells(column.size());
  for (size_t row = 0; row < cells.size(); ++row) cells[row] = column.FormatCell(row);
  return cells;
}

TEST(WidenFloat, EqualsTheShortestDecimal) {
  std::mt19937 engine(0);  // NOLINT(bugprone-random-generator-seed): a test is reproducible.
  std::vector<float> numbers = {0.1F, 19.99F, 1e-7F, 0.5F};
  for (uint32_t i = 0; i < 200'000; ++i)
    numbers.push_back(std::bit_cast<float>(i < 512 ? i << 23 : static_cast<uint32_t>(engine())));
  const std::vector<double> widened = WidenFloats(numbers);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (std::isnan(numbers[i])) continue;
    double expected = numbers[i];
    if (numbers[i] != std::floor(numbers[i])) {
      std::array<char, 32> text{};
      std::from_chars(text.data(), std::to_chars(text.begin(), text.end(), numbers[i]).ptr,
                      expected);
    }
    ASSERT_EQ(widened[i], expected);
    ASSERT_EQ(WidenFloat(numbers[i]), expected);
  }
}

TEST(Column, EveryTypeSurvivesSelectingAndExtending) {
  const std::vector<int64_t> ticks = {-1, INT64_MIN, 86'400'500};
  const std::vector<std::pair<Column, std::vector<std::string>>> cases = {
      {Column::FromBooleans("x", {1, 2, 0}), {"true", "", "false"}},
      {Column::FromDictionary(Column("x", {"unused", "b", "a"}), {2, 9, 1}), {"a", "", "b"}},
      {Column::FromTimestamps("x", ColumnType::kTimestamp, ConvertTicks(ticks, 3), 3),
       {"1969-12-31 23:59:59.999", "", "1970-01-02 00:00:00.500"}},
      {Column::FromLists(Column("x", {1.5, 2, 3}), {2, 2, 3}), {"1.5\0372", "", "3"}}};
  for (const auto& [original, cells] : cases) {
    EXPECT_EQ(FormatAllCells(original), cells);
    Column column = original.SelectRows(std::vector<size_t>{2, 1});
    column.Extend(original);
    EXPECT_EQ(column.type(), original.type());
    EXPECT_THAT(FormatAllCells(column), ElementsAre(cells[2], "", cells[0], "", cells[2]));
    const DistinctCells distinct = FindDistinctCells(column);
    EXPECT_THAT(distinct.values, ElementsAre(cells[2], "", cells[0]));
    EXPECT_THAT(distinct.counts, ElementsAre(2, 2, 1));
    column.Extend(Column("x", std::vector{7.0}));
    EXPECT_EQ(column.GetText(2), cells[0]);
    EXPECT_EQ(column.GetText(5), "7");
  }
}

TEST(ColumnBuilder, ListsOfOneItemAreThatItem) {
  ColumnBuilder builder("x");
  builder.AddNumber(1);
  builder.BeginList();
  builder.EndList();
  builder.BeginList();
  builder.AddInteger(3);
  builder.EndList();
  const Column column = std::move(builder).Finish();
  EXPECT_EQ(column.type(), ColumnType::kNumber);
  EXPECT_THAT(FormatAllCells(column), ElementsAre("1", "", "3"));
}

}  // namespace
}  // namespace adagrow
