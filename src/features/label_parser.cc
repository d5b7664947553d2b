#include "features/label_parser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <unordered_map>

#include "adagrow/limits.h"
#include "features/count_detection.h"
#include "features/feature_columns.h"
#include "features/identifier_detection.h"
#include "features/value_association.h"
#include "features/vocabulary.h"
#include "heads/single_head.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// Integer labels are classes if there are at most this many values, with enough rows per value.
constexpr size_t kMaxIntegerClasses = 30;
constexpr size_t kMinRowsPerIntegerClass = 10;

/// Sales regions. In a column that contains one, NA means North America.
constexpr auto kSalesRegions = std::to_array<std::string_view>(
    {"emea", "apac", "apj", "japac", "latam", "anz", "mea", "mena", "eu", "europe", "asia"});

bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }

bool AreAllBooleans(const std::vector<std::string>& values) {
  // Single letters are Booleans only as one pair, T/F or Y/N: N, T and Y together are codes.
  const auto has_letter = [&](std::string_view letters) {
    return std::ranges::any_of(values,
                               [&](auto& v) { return v.size() == 1 && letters.contains(v[0]); });
  };
  return !(has_letter("TtFf") && has_letter("YyNn")) &&
         std::ranges::all_of(values, [](auto& v) { return IsMissingToken(v) || ParseBoolean(v); });
}

/// Whether the missing-value `token` is more likely a class, given `other_classes`: None with Mild
/// and Severe, - with +, NA with EU and AS, or Na with K and Ca.
bool IsLikelyClassName(std::string_view token, const std::vector<std::string>& other_classes) {
  const auto all_classes_match = [&](auto predicate) {
    return std::ranges::all_of(other_classes, predicate);
  };
  if (AreAllBooleans(other_classes) ||
      all_classes_match([](auto& v) { return ParseNumber(v, DecimalMark::kPoint).has_value(); })) {
    return false;
  }
  if (token == "NA") {
    return all_classes_match(
               [](auto& v) { return v.size() == 2 && std::ranges::all_of(v, IsUpper); }) ||
           std::ranges::any_of(other_classes, [](auto& v) {
             return std::ranges::count(kSalesRegions, FoldCase(v));
           });
  }
  if (token == "Na")
    return all_classes_match([](auto& v) { return v.size() <= 2 && IsUpper(v[0]); });
  return FoldCase(token) == "none" || token == "-" || token == "--";
}

/// Maps a cell to its class index, accepting equivalent representations of a class.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& classes) : classes_(classes) {
    for (size_t i = 0; i < classes.size(); ++i) exact_indices_.emplace(classes[i], i);
    for (size_t i = 0; i < classes.size(); ++i) {
      exact_indices_.emplace(MakeExactKey(classes[i]), i);
      if (const auto boolean = ParseBoolean(classes[i]); boolean && AreAllBooleans(classes)) {
        boolean_indices_.emplace(*boolean, i);
      }
    }
  }

  /// Returns nullopt for a missing-value token that is not a class. Throws an InputError for any
  /// other unknown cell.
  [[nodiscard]] std::optional<size_t> Find(std::string_view cell, const Table& table,
                                           const Column& column, size_t row) const {
    for (const std::string& key : {std::string(cell), MakeExactKey(cell)}) {
      if (const auto found = exact_indices_.find(key); found != exact_indices_.end())
        return found->second;
    }
    if (IsMissingToken(cell)) return {};
    if (const auto index = classes_.Find(cell)) return index;
    if (const auto boolean = ParseBoolean(cell); boolean && boolean_indices_.contains(*boolean)) {
      return boolean_indices_.at(*boolean);
    }
    ThrowInputError("{}: unknown class {} (expected one of {}); fix or remove the row",
                    table.FormatCellLocation(row, column), Quote(cell),
                    QuoteList(classes_.entries()));
  }

 private:
  /// None and none are one class, but NA and Na differ, consistent with MergeEquivalentValues.
  static std::string MakeExactKey(std::string_view cell) {
    return cell.size() > 2 && IsMissingToken(cell) ? FoldCase(cell) : std::string(cell);
  }

  Vocabulary classes_;
  std::unordered_map<std::string, size_t> exact_indices_;
  std::map<bool, size_t> boolean_indices_;
};

std::vector<std::string_view> SplitClassList(std::string_view cell, char separator) {
  std::vector<std::string_view> items;
  SplitListItems(cell, separator, items);
  std::erase(items, "");
  return items;
}

/// Merges equal Booleans, such as True and 1, into one class named by the most frequent form.
std::vector<std::string> MergeBooleanClasses(const DistinctCells& cells) {
  std::map<bool, size_t> most_frequent;
  for (size_t i = 0; i < cells.values.size(); ++i) {
    if (const auto boolean = ParseBoolean(cells.values[i])) {
      size_t& best = most_frequent.try_emplace(*boolean, i).first->second;
      if (cells.counts[i] > cells.counts[best]) best = i;
    }
  }
  std::vector<std::string> names;
  names.reserve(most_frequent.size());
  for (const auto& [boolean, index] : most_frequent) names.push_back(cells.values[index]);
  return names;
}

/// Whether the letter case of the labels changes far more rarely than the labels do, as it does
/// where files with different conventions were concatenated.
bool DoesCaseFollowRowRanges(const DistinctCells& cells) {
  std::vector<std::pair<bool, bool>>
      styles;  // Whether a value starts with a capital; is all capitals.
  styles.reserve(cells.values.size());
  for (const std::string& value : cells.values) {
    styles.emplace_back(!value.empty() && IsUpper(value[0]),
                        std::ranges::none_of(value, [](char c) { return c >= 'a' && c <= 'z'; }));
  }
  size_t value_change_count = 0;
  size_t style_change_count = 0;
  std::optional<uint32_t> previous;
  for (const uint32_t code : cells.codes) {
    if (IsMissingToken(cells.values[code])) continue;
    value_change_count += previous && code != *previous ? 1 : 0;
    style_change_count += previous && styles[code] != styles[*previous] ? 1 : 0;
    previous = code;
  }
  return style_change_count > 0 && style_change_count * 20 < value_change_count;
}

/// Returns the index of the value null or Null if it may be a class, as in the null hypothesis or a
/// null result: two or more other classes are words, and no other column uses it as a marker.
std::optional<size_t> FindPossibleNullClass(const DistinctCells& cells,
                                            std::span<const Column* const> other_columns) {
  const auto token =
      std::ranges::find_if(cells.values, [](auto& v) { return v == "null" || v == "Null"; });
  const auto word_count = std::ranges::count_if(cells.values, [](auto& v) {
    return !IsMissingToken(v) && !ParseBoolean(v) && !ParseNumber(v, DecimalMark::kPoint);
  });
  if (token == cells.values.end() || word_count < 2 ||
      std::ranges::any_of(
          other_columns,
          [&](const Column* column) {
            return column->string_data().contains(*token) &&
                   std::ranges::contains(FindDistinctCells(*column).values, *token);
          }))
    return {};
  return token - cells.values.begin();
}

}  // namespace

bool IsBooleanColumn(const Column& column) {
  return AreAllBooleans(FindDistinctCells(column).values);
}

std::vector<std::string> FindClasses(DistinctCells cells, const DistinctnessTest& are_distinct,
                                     std::string_view class_token) {
  cells = MergeEquivalentValues(std::move(cells), {}, are_distinct);
  if (AreAllBooleans(cells.values)) return MergeBooleanClasses(cells);
  std::vector<std::string> other_classes = cells.values;
  std::erase_if(other_classes, IsMissingToken);
  std::vector<std::string> names = std::move(cells.values);
  std::erase_if(names, [&](auto& v) {
    return IsMissingToken(v) && !IsLikelyClassName(v, other_classes) &&
           (v.empty() || v != class_token);
  });
  if (names.size() > limits::kMaxClasses)
    return names;  // Above the class limit: skip the slow sort.
  std::ranges::sort(names, {}, [](const std::string& name) {
    const auto number = ParseNumber(name, DecimalMark::kPoint);
    return std::tuple(!number, number.value_or(0), FoldCase(name), name);
  });
  return names;
}

std::vector<std::string> InferLabelClasses(const Table& table, const Column& column) {
  const DistinctCells cells = FindDistinctCells(column);
  if (cells.values.size() > 4 * limits::kMaxClasses) return FindClasses(cells);
  const std::vector<const Column*> other_columns = GetOtherColumns(table, column.name());
  std::optional<ValueAssociation> association;  // Few labels need it.
  const auto get_association = [&]() -> const ValueAssociation& {
    return association ? *association : association.emplace(cells, other_columns);
  };
  std::string_view class_token;
  if (const auto null_index = FindPossibleNullClass(cells, other_columns)) {
    std::vector<size_t> labelled_values;
    for (size_t i = 0; i < cells.values.size(); ++i) {
      if (!IsMissingToken(cells.values[i])) labelled_values.push_back(i);
    }
    if (get_association().IsSeparableFrom(*null_index, labelled_values))
      class_token = cells.values[*null_index];
  }
  const bool is_case_a_convention = DoesCaseFollowRowRanges(cells);
  const std::vector<std::string> classes = FindClasses(
      cells,
      [&](size_t a, size_t b) {
        return column.type() == ColumnType::kDictionary ||
               (!is_case_a_convention && get_association().AreSeparable(a, b));
      },
      class_token);
  // A label is not constant, so the spellings of its only word are its classes.
  return classes.size() > 1 ? classes : FindClasses(cells, [](size_t, size_t) { return true; });
}

Task InferTask(const Table& table, const Column& column, size_t class_count) {
  const ParsedCells numbers = ParseNumbers(table, column);
  const size_t distinct_count = CountDistinctValues(numbers.values, class_count);
  if (DetectCategoricalCodes(column, numbers)) return Task::kMulticlass;
  if (distinct_count == 1 && numbers.invalid_rows.empty())
    return Task::kRegression;  // 1.5 and 1.50.
  if (class_count == 2) return Task::kBinary;
  const bool has_many_values = distinct_count > kMaxIntegerClasses;
  const bool has_fractions = !AreAllIntegers(numbers.values);
  const bool are_values_repeated = distinct_count * kMinRowsPerIntegerClass <= numbers.valid_count;
  if (numbers.invalid_rows.empty()) {
    const bool may_be_classes = !has_many_values && !has_fractions && are_values_repeated;
    return may_be_classes && !AreOrderedNumbers(table, column.name(), numbers.values)
               ? Task::kMulticlass
               : Task::kRegression;
  }
  // Strings among measurements are data errors, which ParseNumericLabels reports.
  const bool has_few_strings = numbers.invalid_rows.size() * 4 <= numbers.valid_count;
  const bool is_continuous = distinct_count * 4 >= class_count &&
                             (has_many_values || (has_fractions && !are_values_repeated));
  return is_continuous || (has_few_strings && (has_many_values || has_fractions))
             ? Task::kRegression
             : Task::kMulticlass;
}

std::vector<double> ParseNumericLabels(const Table& table, const Column& column, Task task) {
  ParsedCells cells = ParseNumbers(table, column);
  const bool is_multilabel = task == Task::kMultilabel;
  const LabelRange range = GetLabelRange(task);
  const auto throw_invalid_label = [&](size_t row) {
    ThrowInputError(
        "{}: {} is not a valid {} label (expected: {}); fix or clear the cell, or train with {}",
        table.FormatCellLocation(row, column), Quote(column.FormatCell(row)), GetEnumName(task),
        is_multilabel ? "0, 1, true or false" : range.description,
        task == Task::kRegression ? "--task multiclass" : "another --task");
  };
  if (!cells.invalid_rows.empty() && !IsBooleanColumn(column))
    throw_invalid_label(cells.invalid_rows.front());
  for (const size_t row : cells.invalid_rows) {
    cells.values[row] = ParseBoolean(column.FormatCell(row)) == true ? 1 : 0;
  }
  for (size_t row = 0; row < cells.values.size(); ++row) {
    const double value = cells.values[row];
    if (!std::isnan(value) &&
        (!range.Contains(value) || (is_multilabel && value != std::floor(value)))) {
      throw_invalid_label(row);
    }
  }
  return std::move(cells.values);
}

std::vector<double> ParseClassLabels(const Table& table, const Column& column,
                                     const std::vector<std::string>& classes) {
  const ClassIndex index(classes);
  const DistinctCells distinct = FindDistinctCells(column);
  std::vector<double> ids;  // One per distinct cell, in order of first appearance.
  std::vector<double> labels;
  labels.reserve(column.size());
  for (const uint32_t code : distinct.codes) {
    if (code == ids.size()) {
      const auto id = index.Find(distinct.values[code], table, column, labels.size());
      ids.push_back(id ? static_cast<double>(*id) : NAN);
    }
    labels.push_back(ids[code]);
  }
  return labels;
}

char FindClassSeparator(const Column& column) {
  const std::vector<std::string> cells = FindDistinctCells(column).values;
  for (const char separator : {'|', ';', ','}) {
    if (std::ranges::any_of(cells, [&](auto& v) { return v.contains(separator); })) {
      return separator;
    }
  }
  return '|';
}

DistinctCells FindListItems(const Column& column, char separator) {
  Column items(column.name());
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string cell = column.FormatCell(row);
    for (const std::string_view item : SplitClassList(cell, separator)) items.Append(item);
  }
  return FindDistinctCells(items);
}

Array2D<double> ParseMultiHotLabels(const Table& table, const Column& column, char separator,
                                    const std::vector<std::string>& classes) {
  if (table.row_count() * classes.size() > limits::kMaxCells) {
    ThrowInputError(
        "{}: {} times {} classes exceeds the limit of {} labels; use fewer rows or classes",
        table.DescribeSources(), FormatCount(table.row_count(), "row"), classes.size(),
        limits::kMaxCells);
  }
  const ClassIndex index(classes);
  Array2D<double> labels(table.row_count(), classes.size());
  for (size_t row = 0; row < table.row_count(); ++row) {
    const std::string cell = column.FormatCell(row);
    const std::vector<std::string_view> items = SplitClassList(cell, separator);
    for (const std::string_view item : items) {
      if (const auto id = index.Find(item, table, column, row)) {
        labels(row, *id) = 1;
      } else if (items.size() == 1) {
        std::ranges::fill(labels.AsView().GetRow(row), NAN);
      }
    }
  }
  return labels;
}

}  // namespace adagrow
