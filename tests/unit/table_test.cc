#include "adagrow/table.h"

#include <fmt/format.h>

#include <chrono>

#include "dataset/folds.h"
#include "readers/decimal_mark.h"
#include "readers/file_reader.h"
#include "support/files.h"
#include "support/text.h"
#include "table/date_parser.h"
#include "table/number_parser.h"
#include "tests/unit/helpers.h"

namespace adagrow {
namespace {

using enum DateOrder;
using enum DecimalMark;
using testing::ElementsAre;
using CellRows = std::vector<std::vector<std::string>>;

/// Parses `text` in blocks of a few bytes, so that block boundaries fall inside all kinds of token.
Table ParseCsvText(std::string_view text, const ReadOptions& options = {}) {
  const size_t block_size = std::max<size_t>(3, text.size() / 100);
  const auto read = [&] {
    const std::string_view bytes = text.substr(0, block_size);
    text.remove_prefix(bytes.size());
    return std::string(bytes);
  };
  return OpenCsvReader({read}, {"t.csv", options, ReadMode::kWholeFile})->Next().value();
}

TEST(ChunkedReader, ChunksCoverTheFileAndAreSeekable) {
  const TemporaryDirectory directory;
  const std::string file = directory / "long.csv";
  std::string text = "\ufeffid;note;price\r\n";
  for (size_t row = 0; row < 100'000; ++row)
    text += fmt::format("{};\"a;\nb\";{}\r\n", row, row == 5 ? "1,5" : "1.234");
  WriteAtomically(file, text, Sync::kNo);
  const auto reader = OpenFileReader({file});
  size_t row_count = 0;
  size_t chunk_count = 0;
  for (auto cursor = reader->Tell(); const auto chunk = reader->Next(); cursor = reader->Tell()) {
    const auto seeking_reader = OpenFileReader({file});
    seeking_reader->Seek(cursor.value());
    for (const Table& table : {*chunk, seeking_reader->Next().value()}) {
      EXPECT_EQ(table.columns()[0].GetText(0), std::to_string(row_count));
      EXPECT_EQ(table.sources()[0].decimal_mark, kComma);
      EXPECT_THAT(table.FormatCellLocation(0, table.columns()[1]),
                  testing::HasSubstr(fmt::format("row {},", row_count + 1)));
    }
    row_count += chunk->row_count();
    ++chunk_count;
  }
  EXPECT_EQ(row_count, 100'000);
  EXPECT_GT(chunk_count, 2);
}

std::string RepeatText(std::string_view text, size_t repeat_count) {
  std::string repeated;
  while (repeat_count-- > 0) repeated += text;
  return repeated;
}

CellRows GetTableCells(const Table& table) {
  CellRows rows = {table.GetColumnNames()};
  for (size_t r = 0; r < table.row_count(); ++r) {
    rows.emplace_back();
    for (const Column& column : table.columns()) rows.back().push_back(column.FormatCell(r));
  }
  return rows;
}

TEST(Csv, CellsAndRowNumbersAreIndependentOfThreadCount) {
  constexpr size_t kRowCount = 120'000;
  const TemporaryDirectory directory;
  const std::string file = directory / "long.csv";
  // An unpaired quote and multiline cells that resemble rows make the row boundaries ambiguous.
  const auto get_size_cell = [](size_t row) { return row % 25'000 == 7 ? "5\" disk" : "caf\xe9"; };
  std::string text = "id,size,note\n";
  for (size_t row = 0; row < kRowCount; ++row)
    text +=
        fmt::format("{},{}, \"one\n1,2,3\n4,5,6\n7,8\n9,\"\"{}\"\n", row, get_size_cell(row), row);
  WriteAtomically(file, text, Sync::kNo);
  for (const size_t thread_count : {1, 3}) {
    const Table table = ReadTable({file}, {}, thread_count);
    ASSERT_EQ(table.row_count(), kRowCount);
    for (size_t row = 0; row < kRowCount; ++row) {
      ASSERT_EQ(table.columns()[0].GetText(row), std::to_string(row));
      ASSERT_EQ(table.columns()[1].GetText(row), row % 25'000 == 7 ? "5\" disk" : "caf\u00e9");
      ASSERT_EQ(table.columns()[2].GetText(row),
                fmt::format("one\n1,2,3\n4,5,6\n7,8\n9,\"{}", row));
    }
  }
  WriteAtomically(file, text + "1,2\n" + text, Sync::kNo);
  EXPECT_THAT([&] { std::ignore = ReadTable({file}, {}, 3); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("row 120001 has 2 cells")));
}

TEST(NumberParser, ParsesCommonFormats) {
  const std::vector<std::pair<std::string, double>> cases = {{"-1.5e3", -1500},
                                                             {"+7", 7},
                                                             {".5", 0.5},
                                                             {"1,234", 1234},
                                                             {"$11,000,000", 11e6},
                                                             {"-$5.25", -5.25},
                                                             {"$-5", -5},
                                                             {"(1,200.50)", -1200.5},
                                                             {"63%", 63},
                                                             {"12 345,5 \u20ac", 12345.5},
                                                             {"2,6", 2.6},
                                                             {"0,218", 0.218},
                                                             {"1.234,5", 1234.5},
                                                             {"1'000", 1000},
                                                             {"\u22124", -4},
                                                             {"12,34,567", 1234567},
                                                             {"1,5E+03", 1500},
                                                             {"$(1,234.00)", -1234},
                                                             {"($5)", -5},
                                                             {"$ (5)", -5},
                                                             {"(1.234,5) \u20ac", -1234.5},
                                                             {"$-", 0},
                                                             {"$ -", 0},
                                                             {"- \u20ac", 0},
                                                             {"R$ 900.50", 900.5},
                                                             {"-US$3", -3},
                                                             {"12.5-", -12.5},
                                                             {"\uff0d\uff11\uff0e\uff15", -1.5},
                                                             {"1.234", 1.234}};
  for (const auto& [cell, value] : cases) EXPECT_EQ(ParseNumber(cell, kPoint), value) << cell;
  EXPECT_EQ(ParseNumber("1.234", kComma), 1234);
  EXPECT_EQ(ParseNumber("1,234", kComma), 1.234);
  for (const char* cell : {"", "nan", "12 kg", "1.2.3", "1,2,3", "10.03.2004", "0x10", "--5", "$",
                           "1-2", "5 6", "-", "()", "-5-"}) {
    EXPECT_EQ(ParseNumber(cell, kPoint), std::nullopt) << cell;
  }
}

RC_GTEST_PROP(NumberParser, RoundTripsWithEitherDecimalMark, (double value)) {
  std::string cell = fmt::format("{}", value);
  RC_ASSERT(ParseNumber(cell, kPoint).value_or(NAN) == value);
  std::ranges::replace(cell, '.', ',');
  RC_ASSERT(ParseNumber(cell, kComma).value_or(NAN) == value);
}

TEST(DateParser, ParsesCommonFormats) {
  constexpr double kLeapDay = 19'782;  // 2024-02-29
  for (const char* cell : {"2024-02-29", "2024/2/29", "29.02.2024", "29/2/24", "29-Feb-2024",
                           "Feb 29, 2024", "29th FEBRUARY 2024", "2024-02-29T00:00:00Z",
                           "2024-02-29 12:00 AM", "2024-02-29T00:00:00.000+01:30"}) {
    EXPECT_EQ(ParseDate(cell, kDayFirst), kLeapDay) << cell;
  }
  for (const char* cell : {"2024-02-29T01:30:00.000+01:30", "2024-02-28 19:00:00-0500"})
    EXPECT_EQ(ParseDateTime(cell, kDayFirst).value_or(DateTime{}).ToDays(true), kLeapDay) << cell;
  EXPECT_EQ(ParseDate("2/29/2024 6:00 pm", kMonthFirst), kLeapDay + 0.75);
  EXPECT_EQ(ParseDate("06/15/50", kMonthFirst), ParseDate("1950-06-15", kMonthFirst));
  EXPECT_EQ(ParseDate("06/15/49", kMonthFirst), ParseDate("2049-06-15", kMonthFirst));
  for (const char* cell : {"2023-02-29", "2/29/2024", "1.2.10", "2024", "may", "1-2",
                           "2024-02-29 soon", "555-123-4567"}) {
    EXPECT_EQ(ParseDate(cell, kDayFirst), std::nullopt) << cell;
  }
}

RC_GTEST_PROP(DateParser, MatchesStdChrono, ()) {
  const int days = *rc::gen::inRange(-60'000, 60'000);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  const std::string cell =
      fmt::format("{}/{}/{}", unsigned{date.month()}, unsigned{date.day()}, int{date.year()});
  RC_ASSERT(ParseDate(cell, kMonthFirst).value_or(NAN) == days);
}

TEST(Csv, EveryDialectProducesTheSameTable) {
  const CellRows expected = {{"a", "b", "c"}, {"1", "x", ""}, {"2", "y z", "3"}};
  for (const char* text : {
           "a,b,c\n1,x,\n2,y z,3",
           "\ufeffa;b;c\r\n1;x;\r\n2;y z;3\r\n",
           "a\tb\tc\r1\tx\t\r2\ty z\t3\r",
           "a|b|c\n1|x|\n2|y z|3\n\x1a",
           " a , b , c \n 1,\u00a0x , \n\n  \n2,\"y z\",3\n\n",
           "Sales report\n\na,b,c\n1,x,\n2,y z,3\n",
           "Sales report,,\n,,\na,b,c\n1,x,\n2,y z,3\n",
           "a, \"b\", c\n1, \"x\",\n2,  \"y z\" , 3\n",
           "a,b,c\n1,x,,\n2,y z,3,\n",
           "a,b,c,\n1,x,\n2,y z,3\n",
           "Sales report, Q1, 2024\na,b,c\n1,x,\n2,y z,3\n",
           "Sales, North, South, East\na,b,c\n1,x,\n2,y z,3\n",
           "Report,,date\nExported:,2024-01-31,\na,b,c\n1,x,\n2,y z,3\n",
           "# p, q, r\na,b,c\n1,x,\n2,y z,3\n",
           "Sales, Q1\na;b;c\n1;x;\n2;y z;3\n",
           "sep=;\na;b;c\n1;x;\n2;y z;3\n",
       }) {
    EXPECT_EQ(GetTableCells(ParseCsvText(text)), expected) << text;
  }
}

TEST(Csv, KeepsAHeaderThatLooksLikeATitle) {
  EXPECT_EQ(GetTableCells(ParseCsvText("price\n1,5\n2,25\n")),
            (CellRows{{"price"}, {"1,5"}, {"2,25"}}));
  EXPECT_EQ(GetTableCells(ParseCsvText("code\nA|B\nC|D\n")),
            (CellRows{{"code"}, {"A|B"}, {"C|D"}}));
  EXPECT_EQ(ParseCsvText("code\n" + RepeatText("A|B\nC|D\n", 9)).row_count(), 18);
  EXPECT_EQ(ParseCsvText("city\nOslo\nLima, Peru\n" + RepeatText("Pune\n", 18)).row_count(), 20);
  EXPECT_THAT(ParseCsvText("x,y,,\n1,2,3,4\n5,6,7,8\n").GetColumnNames(),
              ElementsAre("x", "y", "unnamed_3", "unnamed_4"));
  EXPECT_THAT(ParseCsvText(",name\nr1,Ann\n").GetColumnNames(), ElementsAre("unnamed_1", "name"));
  EXPECT_THAT(ParseCsvText("# a,b\n1,2\n3,4\n").GetColumnNames(), ElementsAre("# a", "b"));
  EXPECT_THAT(ParseCsvText("GDP,,\nland,2023,2024\nPeru,1,2\n").GetColumnNames(),
              ElementsAre("land", "2023", "2024"));
}

TEST(Csv, ReadsTheHeaderAtHeaderRow) {
  EXPECT_EQ(GetTableCells(ParseCsvText("p;\"q\n\na,1\nx,y\n", {.header_row = 3})),
            (CellRows{{"a", "1"}, {"x", "y"}}));
  EXPECT_THAT([] { ParseCsvText("a,b\n1,2\n", {.header_row = 3}); },
              ThrowsInputError("ends before line 3"));
}

TEST(Csv, DetectsTheSeparatorAndRowNames) {
  EXPECT_THAT(ParseCsvText("Weight, kg;Height, cm\n70,5;180,2\n").GetColumnNames(),
              ElementsAre("Weight, kg", "Height, cm"));
  EXPECT_THAT(ParseCsvText("a,tags\n1,p|q\n2,r|s\n").GetColumnNames(), ElementsAre("a", "tags"));
  for (const char* text :
       {"a\tb\n1\t5\tx\n2\t6\ty\n", "\"a\" \"b\"\n\"1\" 5 \"x\"\n\"2\" 6 \"y\"\n",
        "\"a\",\"b\"\n\"1\",5,\"x\"\n\"2\",6,\"y\"\n"}) {
    EXPECT_EQ(GetTableCells(ParseCsvText(text)),
              (CellRows{{"unnamed_1", "a", "b"}, {"1", "5", "x"}, {"2", "6", "y"}}));
  }
  EXPECT_THAT([] { ParseCsvText("id,price\n1,2,5\n2,3,5\n"); },
              ThrowsInputError("row 1 has 3 cells"));
}

TEST(Csv, BlankLineIsARowOnlyInSingleColumnFiles) {
  EXPECT_EQ(GetTableCells(ParseCsvText("x\n1\n\n2\n")), (CellRows{{"x"}, {"1"}, {""}, {"2"}}));
  EXPECT_EQ(ParseCsvText("x\r\n" + RepeatText("10\r\n\r\n1\r\n", 200)).row_count(), 600);
  EXPECT_EQ(ParseCsvText("x,y\r\n" + RepeatText("10,2\r\n\r\n \r\n", 200)).row_count(), 200);
}

TEST(Csv, DecodesInvalidUtf8AsWindows1252) {
  EXPECT_EQ(GetTableCells(ParseCsvText("\xb0,n\nZ\xfcrich,\x80\n")),
            (CellRows{{"\u00b0", "n"}, {"Z\u00fcrich", "\u20ac"}}));
  EXPECT_EQ(GetTableCells(ParseCsvText("a,b\nZ\u00fcrich,caf\xe9\n")),
            (CellRows{{"a", "b"}, {"Z\u00fcrich", "caf\u00e9"}}));
}

RC_GTEST_PROP(Csv, QuotedCellsRoundTrip, ()) {
  const auto cell =
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab1,;|\t\"\n ")));
  const char separator = *rc::gen::elementOf(std::string(",;\t|"));
  const auto rows =
      *rc::gen::container<CellRows>(rc::gen::container<std::vector<std::string>>(2, cell));
  const std::string padding(*rc::gen::inRange<size_t>(0, 3), ' ');
  // The first row has a multiline cell in each column, so later ones are not taken for merged rows.
  std::string text = fmt::format("p{0}q\n\"x\ny\"{0}\"x\ny\"\n", separator);
  CellRows expected = {{"p", "q"}, {"x\ny", "x\ny"}};
  for (const auto& row : rows) {
    for (size_t c = 0; c < 2; ++c) {
      text += padding + '"';
      for (const char character : row[c]) text.append(character == '"' ? 2 : 1, character);
      text += {'"', c == 0 ? separator : '\n'};
    }
    expected.push_back({std::string(Trim(row[0])), std::string(Trim(row[1]))});
  }
  RC_ASSERT(GetTableCells(ParseCsvText(text, {.decimal_mark = kPoint})) == expected);
}

TEST(Csv, RenamesEmptyAndDuplicateColumns) {
  EXPECT_THAT(ParseCsvText(",a,a,a.1\n1,2,3,4\n").GetColumnNames(),
              ElementsAre("unnamed_1", "a", "a.2", "a.1"));
}

TEST(Csv, DetectsTheDecimalMarkOrRejectsAmbiguity) {
  const auto get_mark = [](const Table& table) { return table.sources().front().decimal_mark; };
  EXPECT_EQ(get_mark(ParseCsvText("a;b\n1,234;2,5\n")), kComma);
  EXPECT_EQ(get_mark(ParseCsvText("a;b\n1,234;2.5\n")), kPoint);
  EXPECT_EQ(get_mark(ParseCsvText("a,b\n\"1,234\",2\n")), kPoint);
  EXPECT_THAT([] { ParseCsvText("a;b\n7;2\n1,234;2\n"); },
              ThrowsInputError("t.csv, row 2, column 'a': '1,234'"));
  EXPECT_THAT([] { ParseCsvText("a\tb\n7.218\t2\n"); },
              ThrowsInputError("'7.218' is ambiguous, with either a decimal mark"));
  EXPECT_EQ(get_mark(ParseCsvText("a\tb\n7.218\t1.000.000\n")), kComma);
  EXPECT_EQ(get_mark(ParseCsvText("a;b\n1,250 kg;2,5 m\n")), kComma);
  EXPECT_EQ(get_mark(ParseCsvText("a;b\n1,234;2\n", {.decimal_mark = kComma})), kComma);
}

TEST(Csv, AssumesThousandsSeparatorsOnlyIfEarlierFilesHadThem) {
  const auto get_mark_after = [](const char* earlier_text, const char* text) {
    return ParseCsvText(text, {.expected = InferCsvDialect(ParseCsvText(earlier_text), {})})
        .sources()
        .front()
        .decimal_mark;
  };
  const char* const commas = "a;b\n1,5;31.01.2024\n";
  const char* const points = "a,b\n1.5,\"x, y\"\n";
  const char* const grouped_commas = "a;b\n1,5;1.200 kg\n";
  const char* const grouped_points = "a,b\n1.5,\"1,200\"\n";
  EXPECT_EQ(get_mark_after(commas, "a,b\n\"1,234\",2\n"), kComma);
  EXPECT_EQ(get_mark_after(points, "a;b\n1.234;2\n"), kPoint);
  EXPECT_EQ(get_mark_after(points, "a,b\n\"1,234\",2\n"), kPoint);
  EXPECT_EQ(get_mark_after(grouped_commas, "a;b\n1.234;2\n"), kComma);
  EXPECT_EQ(get_mark_after(grouped_commas, "a\n1.234\n"), kComma);
  EXPECT_EQ(get_mark_after(grouped_points, "a\tb\n1,234\t2\n"), kPoint);
  for (const auto& files : {std::pair(commas, "a\tb\n1.234\t2\n"),
                            {commas, "a\n1.234\n"},
                            {points, "a;b\n3.649;1,312\n"},
                            {commas, "a,b\n\"1,312\",3.649\n"},
                            {commas, "a;b\n1.234;2\n"},
                            {points, "a\tb\n1,234\t2\n"},
                            {grouped_commas, "a,b\n1.234,2\n"},
                            {grouped_points, "a;b\n1,234;2\n"}}) {
    EXPECT_THAT([&] { get_mark_after(files.first, files.second); },
                ThrowsInputError("--decimal-mark"))
        << files.first << files.second;
  }
}

TEST(Csv, RejectsMalformedRows) {
  EXPECT_THAT([] { ParseCsvText("a,b\n1,2\n3,4,5\n6,7\n"); },
              ThrowsInputError("t.csv, row 2 has 3 cells, but the header has 2"));
  EXPECT_THAT([] { ParseCsvText("a,b\n1,2\n3,\"4\n5,6\n"); },
              ThrowsInputError("row 2: a double quote is never closed"));
  for (const char* text : {"a,b\n1,2\n3,\"x\n5,6\n\n7,\"y\n8,9\n",
                           "a,b\r\n1,2\r\n3,\"x\r\n7,5\"\r\n", "a,b,c\n1,2,3\n3,\",1\n5,\",1\n"}) {
    EXPECT_THAT([&] { ParseCsvText(text); },
                ThrowsInputError("row 2, column 'b': an unmatched double quote"));
  }
  EXPECT_EQ(ParseCsvText("a,b\n1,\"5 High St\nOslo, Norway\"\n").row_count(), 1);
  EXPECT_THAT([] { ParseCsvText("a,b\n" + RepeatText("1,2,\n", 200) + "3,4,5\n"); },
              ThrowsInputError("row 201 has 3 cells"));
  EXPECT_THAT([] { ParseCsvText("a,b\n" + RepeatText("1,2\n \n", 200) + "3\n"); },
              ThrowsInputError("row 201 has 1 cell"));
  EXPECT_THAT([] { ParseCsvText("\n \n"); }, ThrowsInputError("is empty"));
  EXPECT_THAT([] { ParseCsvText("a,b\n1," + std::string(size_t{20} << 20, 'x') + "\n"); },
              ThrowsInputError("8 MiB"));
}

TEST(Csv, RejectsNonDataRows) {
  EXPECT_THAT([] { ParseCsvText("a,b\n1,x\n\ufeffa,b\n2,y\n"); },
              ThrowsInputError("row 2 repeats the header"));
  EXPECT_THAT([] { ParseCsvText("a,b\nkg,\n1,x\n2,y\n"); },
              ThrowsInputError("row 1, column 'a': 'kg' precedes numbers or dates"));
  EXPECT_THAT([] { ParseCsvText("a,b\np,1\nq,2\nTotal,3\n,\n"); },
              ThrowsInputError("row 3 contains the totals"));
  EXPECT_THAT([] { ParseCsvText("a,b\n1,x\n2,y\nTOTAL:,\n"); },
              ThrowsInputError("row 3 contains the totals"));
  EXPECT_THAT([] { ParseCsvText("a,b\n" + RepeatText("p,2\n", 30) + "Summe,60\n"); },
              ThrowsInputError("row 31 contains the totals"));
  for (const char* data : {"A,B\nA,B\nA,A\nB,B\n", "0,1\n0,1\n2,3\n4,5\n",
                           "a,b\nunknown,x\n1,x\n2,y\n", "a,b\nShell,1\nBP,2\nTotal,4\n"}) {
    EXPECT_EQ(ParseCsvText(data).row_count(), 3) << data;
  }
}

TEST(Table, ConcatenatesByColumnNameAndTracksRowSources) {
  Table table({Column("x", {1.5, NAN}), Column("y", {"p", "q"})}, "first");
  table.Extend(Table({Column("Y", {"r", "s"}), Column("x", {"3", "4"})}, "second"));
  table.RetainRows(std::vector<size_t>{0, 1, 3});
  table.RetainRows(std::vector<size_t>{1, 2});
  EXPECT_EQ(GetTableCells(table), (CellRows{{"x", "y"}, {"", "q"}, {"4", "s"}}));
  EXPECT_EQ(table.FormatCellLocation(1, table.columns()[0]), "second, row 2, column 'x'");
  EXPECT_THAT([&] { table.Extend(Table({Column("x", {"1"})}, "third")); },
              ThrowsInputError("third is missing the column 'y'"));
}

TEST(Table, ColumnMatchesAtMostOneName) {
  const Table table({Column("a", {"1"})});
  EXPECT_THAT(table.FindColumns({{"a", "A"}}), ElementsAre(table.columns().data(), nullptr));
}

RC_GTEST_PROP(Folds, StratifiedFoldsHoldOutEachRowOnce, (uint64_t seed)) {
  const auto fold_count = *rc::gen::inRange<size_t>(2, 9);
  const auto classes = *rc::gen::container<std::vector<int>>(
      *rc::gen::inRange<size_t>(fold_count, 80), rc::gen::inRange(0, 4));
  const std::vector<float> labels(classes.begin(), classes.end());
  std::vector<int> held_out(labels.size());
  for (const Fold& fold : MakeFolds(labels, fold_count, seed)) {
    RC_ASSERT(fold.training.size() + fold.held_out.size() == labels.size());
    RC_ASSERT(std::ranges::find_first_of(fold.training, fold.held_out) == fold.training.end());
    for (const size_t row : fold.held_out) ++held_out[row];
    const double zero_count =
        SumTerms(fold.held_out.size(), [&](size_t i) { return classes[fold.held_out[i]] == 0; });
    RC_ASSERT(std::abs(zero_count - (static_cast<double>(std::ranges::count(classes, 0)) /
                                     static_cast<double>(fold_count))) < 1);
  }
  RC_ASSERT(held_out == std::vector<int>(labels.size(), 1));
}

}  // namespace
}  // namespace adagrow
