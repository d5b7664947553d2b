#include "features/label_copies.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "features/cell_parser.h"
#include "features/label_set.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

/// A label with less information than this, in bits over all rows, may equal a feature by chance.
constexpr double kMinCopiedLabelBits = 20;

/// Returns the number in `cell`, 0 or 1 for a Boolean, and otherwise NaN.
double ParseNumberOrBoolean(std::string_view cell) {
  const std::optional<bool> boolean = ParseBoolean(cell);
  return boolean ? static_cast<double>(*boolean) : ParsePlainNumber(cell);
}

/// Ignores the cells' types and precision: 1, 1.0 and true are equal, as are a double and its
/// float.
bool AreCellsEquivalent(const std::string& a, const std::string& b) {
  constexpr double kFloatPrecision = 0x1p-23;
  if (a == b) return true;
  const double x = ParseNumberOrBoolean(a);
  const double y = ParseNumberOrBoolean(b);
  const bool are_integers = x == std::floor(x) && y == std::floor(y);
  return std::abs(x - y) <= (are_integers ? 0 : kFloatPrecision * std::abs(x));
}

bool AreColumnsEquivalent(const Column& a, const Column& b) {
  return std::ranges::all_of(std::views::iota(size_t{0}, a.size()), [&](size_t row) {
    return AreCellsEquivalent(a.FormatCell(row), b.FormatCell(row));
  });
}

/// Returns the entropy of the values of `column`, times its row count.
double ComputeInformationBits(const Column& column) {
  double bits = 0;
  for (const size_t count : FindDistinctCells(column).counts) {
    bits += static_cast<double>(count) *
            std::log2(static_cast<double>(column.size()) / static_cast<double>(count));
  }
  return bits;
}

}  // namespace

void ValidateNoLabelCopies(const Table& table, const DataOptions& options,
                           std::span<const std::string> label_source_names) {
  std::vector<std::string> excluded_names = GetTargetColumnNames(table, options);
  excluded_names.append_range(options.ignore);
  if (!options.group.empty()) excluded_names.push_back(options.group);
  const std::vector<const Column*> excluded_columns = table.FindColumns(excluded_names);
  std::vector<const Column*> features;
  for (const Column& column : table.columns()) {
    if (!std::ranges::contains(excluded_columns, &column)) features.push_back(&column);
  }
  for (const HeadOptions& head : ResolveHeadOptions(table, options)) {
    for (const Column* label : table.FindColumns(head.label)) {
      for (const Column* feature : features) {
        if (label == nullptr || !AreColumnsEquivalent(*feature, *label)) continue;
        if (!std::ranges::contains(label_source_names, feature->name()) &&
            (features.size() == 1 || ComputeInformationBits(*label) < kMinCopiedLabelBits))
          continue;
        ThrowInputError(
            "the feature column {} equals the label in every row, so the model would only copy it; "
            "remove the column from the features, or list it in --ignore",
            Quote(feature->name()));
      }
    }
  }
}

}  // namespace adagrow
