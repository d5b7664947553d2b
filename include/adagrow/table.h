// In-memory columnar tables, and `ReadTable`, which loads them from files.
//
//   const Table table = ReadTable({"january.csv", "february.parquet"});
//   const Table built({Column("age", {31.0, 58.0}), Column("city", {"Oslo", "Lima"})});
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "adagrow/choices.h"

namespace adagrow {

/// Delimiter (ASCII 0x1F) between the elements of a list value that is stored as a text cell.
inline constexpr char kListSeparator = '\x1f';

/// The type in which a column's values are stored.
enum class ColumnType : uint8_t {
  kText,
  kDictionary,  ///< Text, of which each row holds a code.
  kBoolean,     ///< A dictionary of "false", "true" and "".
  kNumber,
  kDate,
  kTime,  ///< A time of day, stored as a timestamp on 1970-01-01.
  kTimestamp,
  kList,
};

/// A local date and time. The default value is missing.
struct Timestamp {
  int64_t second = INT64_MIN;  ///< Since 1970-01-01 00:00, in local time.
  int32_t nanosecond = 0;
  int32_t utc_offset = INT32_MIN;  ///< In seconds east of Greenwich; unknown by default.

  [[nodiscard]] bool is_missing() const { return second == INT64_MIN; }
  [[nodiscard]] bool has_offset() const { return utc_offset != INT32_MIN; }
};

/// A named column of values of one type. How a model reads them (as categories, dates and so on) is
/// inferred at training time.
class Column {
 public:
  /// The first index of a list's items, and the index after its last.
  using ItemRange = std::pair<size_t, size_t>;

  /// Creates an empty text column.
  explicit Column(std::string name);
  /// Creates a text column. An empty cell is a missing value.
  Column(std::string name, std::initializer_list<std::string_view> cells);
  /// Creates a text column from concatenated, already trimmed cells. Cell i ends at byte
  /// `end_offsets[i]` of `string_data`.
  Column(std::string name, std::string string_data, std::vector<uint32_t> end_offsets);
  /// Creates a numeric column. NaN is a missing value.
  Column(std::string name, std::vector<double> numbers);

  /// Creates a dictionary column, named as `values` is, whose row i is `values` at `codes[i]`. A
  /// code past the end of `values` is a missing value.
  [[nodiscard]] static Column FromDictionary(const Column& values, std::vector<uint32_t> codes);
  /// Creates a Boolean column. Any of `values` but 0 and 1 is missing.
  [[nodiscard]] static Column FromBooleans(std::string name, std::vector<uint32_t> values);
  /// `type` is kDate, kTime or kTimestamp. FormatCell prints `fraction_digit_count` decimals.
  [[nodiscard]] static Column FromTimestamps(std::string name, ColumnType type,
                                             std::vector<Timestamp> timestamps,
                                             uint8_t fraction_digit_count = 0);
  /// Creates a list column, named as `items` is. List i ends at item `end_offsets[i]`, and the last
  /// at the end of `items`. If no list has two items, the result has the type of `items`.
  [[nodiscard]] static Column FromLists(Column items, std::vector<uint32_t> end_offsets);

  [[nodiscard]] const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  /// The original name, if `Table` renamed this column as a duplicate; otherwise empty.
  [[nodiscard]] const std::string& duplicate_name() const { return duplicate_name_; }
  [[nodiscard]] ColumnType type() const { return type_; }
  [[nodiscard]] bool is_dictionary_encoded() const {
    return type_ == ColumnType::kDictionary || type_ == ColumnType::kBoolean;
  }
  /// Whether GetText is valid.
  [[nodiscard]] bool is_text() const {
    return type_ == ColumnType::kText || is_dictionary_encoded();
  }
  [[nodiscard]] bool is_temporal() const {
    return type_ >= ColumnType::kDate && type_ <= ColumnType::kTimestamp;
  }
  [[nodiscard]] size_t size() const;
  /// The precision of a temporal column: 3 for milliseconds, for example.
  [[nodiscard]] uint8_t fraction_digit_count() const { return fraction_digit_count_; }

  // Each of these is empty for a column of another type.
  [[nodiscard]] std::span<const double> numbers() const { return numbers_; }
  [[nodiscard]] std::span<const Timestamp> timestamps() const { return timestamps_; }
  /// The cells of a text column, or a dictionary's values, concatenated without delimiters.
  [[nodiscard]] std::string_view string_data() const { return string_data_; }
  /// Each row's index in GetDictionary().
  [[nodiscard]] std::span<const uint32_t> codes() const { return codes_; }

  /// Returns the values of a dictionary-encoded column as a text column. They may repeat.
  [[nodiscard]] Column GetDictionary() const { return {name_, string_data_, end_offsets_}; }
  /// The items of all rows of a list column.
  [[nodiscard]] const Column& list_items() const { return list_items_.front(); }
  /// Returns the indices in `list_items()` of the list at `row`.
  [[nodiscard]] ItemRange GetItemRange(size_t row) const {
    return {row == 0 ? 0 : end_offsets_[row - 1], end_offsets_[row]};
  }
  /// Returns the cell at `row`. Requires `is_text()`.
  [[nodiscard]] std::string_view GetText(size_t row) const {
    const auto [start, end] = GetItemRange(codes_.empty() ? row : codes_[row]);
    return {string_data_.data() + start, end - start};
  }
  /// Returns the cell at `row` as a string, for any column type. A missing value becomes "".
  [[nodiscard]] std::string FormatCell(size_t row) const;
  /// Returns a kText column of the formatted cells.
  [[nodiscard]] Column ToText() const;

  /// Trims whitespace from `cell` and appends it. The result is a kText column.
  void Append(std::string_view cell);
  /// Appends the cells of `other`. The result is a kText column if the two types differ.
  void Extend(const Column& other);
  /// Returns a copy of the cells at the indices `rows`. An index past the end is a missing value.
  [[nodiscard]] Column SelectRows(std::span<const size_t> rows) const;

 private:
  friend class Table;

  void AppendString(std::string_view text);

  std::string name_;
  std::string duplicate_name_;
  ColumnType type_ = ColumnType::kText;
  uint8_t fraction_digit_count_ = 0;
  std::vector<double> numbers_;
  std::vector<Timestamp> timestamps_;
  std::string string_data_;
  std::vector<uint32_t> end_offsets_;  ///< Into `string_data_`, or into `list_items()`.
  std::vector<uint32_t> codes_;
  std::vector<Column> list_items_;  ///< One element in a list column; otherwise empty.
};

/// Columns of equal length, with the source file of each row for error messages.
class Table {
 public:
  /// A contiguous range of rows that came from one file or in-memory source.
  struct Source {
    std::string name;
    size_t row_count = 0;
    DecimalMark decimal_mark = DecimalMark::kPoint;  ///< Disambiguates 1,234 and 1.234.
    size_t first_row = 0;  ///< Zero-based index of the range's first row within its file.
    /// Original index of each row, relative to `first_row`. Empty until rows are removed.
    std::vector<size_t> original_row_indices;
    /// If true, an absent column is treated as all missing values, as in a TFRecord file.
    bool omits_empty_columns = false;
  };

  /// Throws an InputError if the columns differ in length. A column with no name becomes
  /// `unnamed_<position>`, and a duplicate name gets the suffix `.1`, `.2` and so on.
  explicit Table(std::vector<Column> columns, std::string source_name = "the table",
                 DecimalMark decimal_mark = DecimalMark::kPoint);
  /// As above. Overwrites `source.row_count` with the length of the columns.
  Table(std::vector<Column> columns, Source source);

  [[nodiscard]] size_t row_count() const { return columns_.empty() ? 0 : columns_.front().size(); }
  [[nodiscard]] std::span<const Column> columns() const { return columns_; }
  [[nodiscard]] std::span<const Source> sources() const { return sources_; }
  [[nodiscard]] std::vector<std::string> GetColumnNames() const;

  /// Returns, for each of `names`, the exact match, else the unique case-insensitive match, else
  /// null.
  [[nodiscard]] std::vector<const Column*> FindColumns(std::span<const std::string> names) const;
  /// Like `FindColumns`, but throws an InputError if there is no match. `role` states the column's
  /// purpose in the message.
  [[nodiscard]] const Column& RequireColumn(const std::string& name, std::string_view role) const;
  [[noreturn]] void ThrowMissingColumn(const std::string& name, std::string_view role) const;

  /// Returns the first source's name and the number of other files, for messages.
  [[nodiscard]] std::string DescribeSources() const;
  /// Returns "data.csv, row 7, column 'age'", for messages. Row 1 is the first after the header.
  [[nodiscard]] std::string FormatCellLocation(size_t row, const Column& column) const;

  /// If the first source has `omits_empty_columns`, adds each absent column of `names` as NaNs.
  void AddOmittedColumns(std::span<const std::string> names);
  /// Returns a copy of the rows at the indices `rows`, which must be in ascending order.
  [[nodiscard]] Table SelectRows(std::span<const size_t> rows) const;
  /// Appends the rows of `other`, which must have the same columns in any order.
  void Extend(const Table& other);
  /// Removes all rows except those at the indices `rows`, which must be in ascending order.
  void RetainRows(std::span<const size_t> rows);

 private:
  Table() = default;
  void RetainSourceRows(std::span<const size_t> rows);

  std::vector<Column> columns_;
  std::vector<Source> sources_;
};

/// The delimiter and number format of earlier files, such as the training data. Used as a hint,
/// only where the content of a file is ambiguous.
struct CsvDialect {
  std::optional<char> separator;
  std::optional<DecimalMark> decimal_mark;
  bool has_thousands_separators = false;
};

/// Overrides format detection. Each unset field is inferred from the file.
struct ReadOptions {
  std::optional<char> separator;
  std::optional<DecimalMark> decimal_mark;
  std::optional<DateOrder> date_order;
  std::optional<size_t> header_row;     ///< One-based line number of a CSV header; 0 for no header.
  CsvDialect expected;                  ///< Hint for ambiguous files.
  std::optional<std::string> encoding;  ///< Of CSV and JSON files without a byte order mark.
};

/// Reads CSV, JSON, Parquet, xlsx or TFRecord files into one table, detecting each format by
/// content. A path may be a directory, or a glob pattern such as `logs/**/*.csv.gz`. Hive
/// partitions become columns. A `thread_count` of 0 means one thread per core.
[[nodiscard]] Table ReadTable(const std::vector<std::filesystem::path>& paths,
                              const ReadOptions& options = {}, size_t thread_count = 0);

}  // namespace adagrow
