#include "adagrow/table.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/cell_type.h"

namespace adagrow {

Table::Table(std::vector<Column> columns, std::string source_name, DecimalMark decimal_mark)
    : Table(std::move(columns),
            Source{.name = std::move(source_name), .decimal_mark = decimal_mark}) {}

Table::Table(std::vector<Column> columns, Source source) : columns_(std::move(columns)) {
  sources_.emplace_back(std::move(source)).row_count = row_count();
  std::unordered_set<std::string> original_names;
  for (const Column& column : columns_) original_names.emplace(Trim(column.name_));
  std::unordered_set<std::string> assigned_names;
  std::unordered_map<std::string, size_t> duplicate_counts;
  for (Column& column : columns_) {
    if (column.size() != row_count()) {
      ThrowInputError("{}: column {} has {}; expected {}, the length of the first column",
                      DescribeSources(), Quote(column.name()), FormatCount(column.size(), "cell"),
                      row_count());
    }
    std::string original_name(Trim(column.name_));
    if (original_name.empty()) original_name = fmt::format("unnamed_{}", assigned_names.size() + 1);
    column.name_ = original_name;
    while ((column.name_ != original_name && original_names.contains(column.name_)) ||
           !assigned_names.insert(column.name_).second) {
      column.name_ = fmt::format("{}.{}", original_name, ++duplicate_counts[original_name]);
      column.duplicate_name_ = original_name;
    }
  }
}

std::vector<std::string> Table::GetColumnNames() const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const Column& column : columns_) names.push_back(column.name());
  return names;
}

std::vector<const Column*> Table::FindColumns(std::span<const std::string> names) const {
  // A column that matches one name exactly is not a case-insensitive candidate for another.
  const std::unordered_set<std::string_view> requested_names(names.begin(), names.end());
  std::unordered_map<std::string_view, const Column*> exact_matches;
  std::unordered_map<std::string, const Column*> case_folded_columns;
  for (const Column& column : columns_) {
    if (requested_names.contains(column.name())) {
      exact_matches[column.name()] = &column;
    } else if (const auto [entry, inserted] =
                   case_folded_columns.emplace(FoldCase(column.name()), &column);
               !inserted) {
      entry->second = nullptr;
    }
  }
  std::vector<const Column*> matches;
  matches.reserve(names.size());
  for (const std::string& name : names) {
    matches.push_back(exact_matches.contains(name) ? exact_matches[name]
                                                   : case_folded_columns[FoldCase(Trim(name))]);
  }
  return matches;
}

const Column& Table::RequireColumn(const std::string& name, std::string_view role) const {
  if (const Column* column = FindColumns({&name, 1}).front()) return *column;
  ThrowMissingColumn(name, role);
}

void Table::ThrowMissingColumn(const std::string& name, std::string_view role) const {
  const std::vector<std::string> names = GetColumnNames();
  std::string hint = FormatSuggestion(name, names);
  if (row_count() == 1 && std::ranges::contains(names, name + ".0")) {
    hint = "; JSON input requires one object per row, as pandas writes with orient='records'";
  } else if (hint.empty() && std::ranges::contains(names, CellType::kNumberOrDate, ClassifyCell)) {
    hint =
        "; if these names are data, add a header row, set --header-row N if the header is on a "
        "later line, or set --header-row 0 to use the names column_1, column_2 and so on";
  } else if (hint.empty() &&
             (names.size() == 1 || (!names.empty() && names.back().starts_with("unnamed_")))) {
    hint = "; if the header is on another line, set --header-row";
  }
  ThrowInputError("{} has no column {} ({}); its columns are {}{}", DescribeSources(), Quote(name),
                  role, QuoteList(names), hint);
}

std::string Table::DescribeSources() const {
  const std::string first_name = MakePrintable(sources_.front().name);
  size_t other_file_count = 0;
  for (size_t i = 1; i < sources_.size(); ++i)
    other_file_count +=
        sources_[i].first_row == 0 || sources_[i].name != sources_[i - 1].name ? 1 : 0;
  return other_file_count == 0
             ? first_name
             : fmt::format("{} (with {})", first_name, FormatCount(other_file_count, "other file"));
}

std::string Table::FormatCellLocation(size_t row, const Column& column) const {
  auto source = sources_.begin();
  for (; row >= source->row_count; ++source) row -= source->row_count;
  const size_t original_row =
      source->original_row_indices.empty() ? row : source->original_row_indices[row];
  return fmt::format("{}, row {}, column {}", MakePrintable(source->name),
                     source->first_row + original_row + 1, Quote(column.name()));
}

void Table::AddOmittedColumns(std::span<const std::string> names) {
  if (!sources_.front().omits_empty_columns) return;
  const std::vector<const Column*> matches = FindColumns(names);
  for (size_t i = 0; i < names.size(); ++i) {
    if (matches[i] == nullptr)
      columns_.emplace_back(names[i], std::vector<double>(row_count(), NAN));
  }
}

void Table::Extend(const Table& other) {
  AddOmittedColumns(other.GetColumnNames());
  std::vector<const Column*> matches = other.FindColumns(GetColumnNames());
  const bool omits_empty_columns = other.sources_.front().omits_empty_columns;
  const Column missing_column(
      "", std::vector<double>(omits_empty_columns ? other.row_count() : 0, NAN));
  for (size_t i = 0; i < matches.size(); ++i) {
    if (matches[i] == nullptr && omits_empty_columns) matches[i] = &missing_column;
    if (matches[i] == nullptr) {
      ThrowInputError("{} is missing the column {} of {}; all files must have the same columns",
                      other.DescribeSources(), Quote(columns_[i].name()),
                      MakePrintable(sources_.front().name));
    }
  }
  for (const Column& column : other.columns_) {
    if (other.columns_.size() > columns_.size() && !std::ranges::contains(matches, &column)) {
      if (other.sources_.front().name == sources_.front().name) {
        ThrowInputError(
            "{}: key {} does not occur in the first chunk of rows; add it to the first row as "
            "null",
            other.DescribeSources(), Quote(column.name()));
      }
      ThrowInputError("{} has a column {} that is not in {}; all files must have the same columns",
                      other.DescribeSources(), Quote(column.name()),
                      MakePrintable(sources_.front().name));
    }
  }
  for (size_t i = 0; i < matches.size(); ++i) columns_[i].Extend(*matches[i]);
  sources_.insert(sources_.end(), other.sources_.begin(), other.sources_.end());
}

void Table::RetainRows(std::span<const size_t> rows) {
  if (rows.size() == this->row_count()) return;
  for (Column& column : columns_) column = column.SelectRows(rows);
  RetainSourceRows(rows);
}

Table Table::SelectRows(std::span<const size_t> rows) const {
  Table selected;
  for (const Column& column : columns_) selected.columns_.push_back(column.SelectRows(rows));
  selected.sources_ = sources_;
  selected.RetainSourceRows(rows);
  return selected;
}

void Table::RetainSourceRows(std::span<const size_t> rows) {
  auto next_row = rows.begin();
  size_t source_start = 0;
  for (Source& source : sources_) {
    std::vector<size_t> original_rows;
    for (; next_row != rows.end() && *next_row < source_start + source.row_count; ++next_row) {
      const size_t row = *next_row - source_start;
      original_rows.push_back(
          source.original_row_indices.empty() ? row : source.original_row_indices[row]);
    }
    source_start += std::exchange(source.row_count, original_rows.size());
    source.original_row_indices = std::move(original_rows);
  }
  if (!rows.empty())
    std::erase_if(sources_,
                  [](auto& source) { return source.row_count == 0 && source.first_row > 0; });
}

}  // namespace adagrow
