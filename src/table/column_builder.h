// Builds a column from values that arrive one by one, each with its own type.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "adagrow/table.h"

namespace adagrow {

/// Returns the double nearest to the shortest decimal representation of `number`: 0.1, where a cast
/// yields 0.10000000149. A float thus equals its text in a CSV file.
[[nodiscard]] double WidenFloat(float number);
/// Returns WidenFloat of each of `numbers`.
[[nodiscard]] std::vector<double> WidenFloats(std::span<const float> numbers);

/// The column is numeric until a value is added that a double cannot hold. Then it is text.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t row_count() const { return has_lists_ ? list_ends_.size() : GetItemCount(); }

  /// NaN is a missing value.
  void AddNumber(double number) {
    if (text_ || has_lists_) {
      AddNumberSlowPath(number);
    } else {
      numbers_.push_back(number);
    }
  }
  void AddInteger(std::integral auto integer) {
    const auto number = static_cast<double>(integer);
    number > -0x1p53 && number < 0x1p53 ? AddNumber(number) : AddText(std::to_string(integer));
  }
  /// `text` must be UTF-8, and is trimmed.
  void AddText(std::string_view text);

  /// The values between these calls form one cell. Nested lists are flattened.
  void BeginList();
  void EndList();

  void Reserve(size_t row_count) { numbers_.reserve(row_count); }
  [[nodiscard]] Column Finish() &&;

 private:
  [[nodiscard]] size_t GetItemCount() const { return text_ ? text_->size() : numbers_.size(); }
  void AddNumberSlowPath(double number);
  void EndRowOutsideList();

  std::string name_;
  std::vector<double> numbers_;
  std::optional<Column> text_;
  bool has_lists_ = false;
  size_t list_depth_ = 0;
  std::vector<uint32_t> list_ends_;  ///< If `has_lists_`: the item count at the end of each row.
};

}  // namespace adagrow
