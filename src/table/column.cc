#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "adagrow/limits.h"
#include "adagrow/table.h"
#include "support/text.h"
#include "table/column_size_limit.h"
#include "table/timestamps.h"

namespace adagrow {
namespace {

/// Returns the elements of `values` at `rows`. An index past the end yields `missing_value`.
template <class T>
std::vector<T> GatherValues(const std::vector<T>& values, std::span<const size_t> rows,
                            T missing_value) {
  std::vector<T> gathered(rows.size());
  std::ranges::transform(rows, gathered.begin(), [&](size_t row) {
    return row < values.size() ? values[row] : missing_value;
  });
  return gathered;
}

void AppendShifted(std::span<const uint32_t> source, size_t shift, std::vector<uint32_t>& target) {
  const size_t old_size = target.size();
  target.resize(old_size + source.size());
  std::ranges::transform(source, target.begin() + static_cast<ptrdiff_t>(old_size),
                         [&](uint32_t value) { return static_cast<uint32_t>(value + shift); });
}

}  // namespace

Column::Column(std::string name) : name_(std::move(name)) {}

Column::Column(std::string name, std::initializer_list<std::string_view> cells)
    : name_(std::move(name)) {
  for (const std::string_view cell : cells) Append(cell);
}

Column::Column(std::string name, std::string string_data, std::vector<uint32_t> end_offsets)
    : name_(std::move(name)),
      string_data_(std::move(string_data)),
      end_offsets_(std::move(end_offsets)) {}

Column::Column(std::string name, std::vector<double> numbers)
    : name_(std::move(name)), type_(ColumnType::kNumber), numbers_(std::move(numbers)) {}

Column Column::FromDictionary(const Column& values, std::vector<uint32_t> codes) {
  constexpr uint32_t kUnused = UINT32_MAX;
  Column column(values.name_);
  column.type_ = ColumnType::kDictionary;
  const size_t value_count = values.size();
  std::vector<uint32_t> new_codes(value_count + 1, kUnused);
  for (uint32_t& code : codes) {
    uint32_t& new_code = new_codes[std::min<size_t>(code, value_count)];
    if (new_code == kUnused) {
      new_code = static_cast<uint32_t>(column.end_offsets_.size());
      column.AppendString(code < value_count ? values.FormatCell(code) : "");
    }
    code = new_code;
  }
  column.codes_ = std::move(codes);
  return column;
}

Column Column::FromBooleans(std::string name, std::vector<uint32_t> values) {
  Column column = FromDictionary(Column(std::move(name), {"false", "true"}), std::move(values));
  column.type_ = ColumnType::kBoolean;
  return column;
}

Column Column::FromTimestamps(std::string name, ColumnType type, std::vector<Timestamp> timestamps,
                              uint8_t fraction_digit_count) {
  Column column(std::move(name));
  column.type_ = type;
  column.timestamps_ = std::move(timestamps);
  column.fraction_digit_count_ = std::min<uint8_t>(fraction_digit_count, 9);
  return column;
}

Column Column::FromLists(Column items, std::vector<uint32_t> end_offsets) {
  std::vector<size_t> single_items;
  for (size_t start = 0; const size_t end : end_offsets) {
    if (end > start + 1) break;
    single_items.push_back(end > start ? start : SIZE_MAX);
    start = end;
  }
  if (single_items.size() == end_offsets.size()) return items.SelectRows(single_items);
  Column column(items.name_);
  column.type_ = ColumnType::kList;
  column.end_offsets_ = std::move(end_offsets);
  column.list_items_.push_back(std::move(items));
  return column;
}

size_t Column::size() const {
  if (type_ == ColumnType::kNumber) return numbers_.size();
  if (is_temporal()) return timestamps_.size();
  return is_dictionary_encoded() ? codes_.size() : end_offsets_.size();
}

std::string Column::FormatCell(size_t row) const {
  if (is_text()) return std::string(GetText(row));
  if (is_temporal()) return FormatTimestamp(timestamps_[row], type_, fraction_digit_count_);
  if (type_ == ColumnType::kNumber)
    return std::isnan(numbers_[row]) ? "" : fmt::format("{}", numbers_[row]);
  std::string cell;
  const auto [first_item, end_item] = GetItemRange(row);
  for (size_t item = first_item; item < end_item; ++item)
    cell.append(item > first_item ? 1 : 0, kListSeparator) += list_items().FormatCell(item);
  return cell;
}

Column Column::ToText() const {
  if (type_ == ColumnType::kText) return *this;
  Column text(name_);
  text.duplicate_name_ = duplicate_name_;
  for (size_t row = 0; row < size(); ++row) text.AppendString(FormatCell(row));
  return text;
}

void Column::AppendString(std::string_view text) {
  string_data_ += text;
  ValidateColumnByteCount(string_data_.size(), name_);
  end_offsets_.push_back(static_cast<uint32_t>(string_data_.size()));
}

void Column::Append(std::string_view cell) {
  if (type_ != ColumnType::kText) *this = ToText();
  AppendString(Trim(cell));
}

void Column::Extend(const Column& other) {
  if (type_ != other.type_) {
    if (type_ != ColumnType::kText) *this = ToText();
    for (size_t row = 0; row < other.size(); ++row) AppendString(other.FormatCell(row));
    return;
  }
  const size_t old_end = end_offsets_.empty() ? 0 : end_offsets_.back();
  ValidateColumnByteCount(old_end + (other.end_offsets_.empty() ? 0 : other.end_offsets_.back()),
                          name_);
  AppendShifted(other.codes_, end_offsets_.size(), codes_);
  AppendShifted(other.end_offsets_, old_end, end_offsets_);
  string_data_ += other.string_data_;
  numbers_.append_range(other.numbers_);
  timestamps_.append_range(other.timestamps_);
  fraction_digit_count_ = std::max(fraction_digit_count_, other.fraction_digit_count_);
  if (type_ == ColumnType::kList) list_items_.front().Extend(other.list_items());
}

Column Column::SelectRows(std::span<const size_t> rows) const {
  Column selected(name_);
  if (type_ == ColumnType::kNumber) {
    selected.numbers_ = GatherValues<double>(numbers_, rows, NAN);
  } else if (is_temporal()) {
    selected.timestamps_ = GatherValues(timestamps_, rows, {});
  } else if (is_dictionary_encoded()) {
    selected = FromDictionary(GetDictionary(), GatherValues<uint32_t>(codes_, rows, UINT32_MAX));
  } else if (type_ == ColumnType::kText) {
    for (const size_t row : rows) selected.AppendString(row < size() ? GetText(row) : "");
  } else {
    std::vector<size_t> items;
    for (const size_t row : rows) {
      const auto [first_item, end_item] = row < size() ? GetItemRange(row) : ItemRange{};
      for (size_t item = first_item; item < end_item; ++item) items.push_back(item);
      selected.end_offsets_.push_back(static_cast<uint32_t>(items.size()));
    }
    selected.list_items_.push_back(list_items().SelectRows(items));
  }
  selected.duplicate_name_ = duplicate_name_;
  selected.type_ = type_;
  selected.fraction_digit_count_ = fraction_digit_count_;
  return selected;
}

}  // namespace adagrow
