// Parses the cells of one column as labels. NaN represents a missing label.
#pragma once

#include <string>
#include <vector>

#include "adagrow/matrix.h"
#include "adagrow/table.h"
#include "features/vocabulary.h"

namespace adagrow {

/// Whether every cell is a missing-value token or a Boolean: true, false, yes, no, 1 or 0.
[[nodiscard]] bool IsBooleanColumn(const Column& column);

/// Returns the distinct classes of `cells`, each in its most frequent form: numbers by value, then
/// strings alphabetically. A missing-value token such as NA is omitted unless it is likely a class,
/// or is `class_token`.
[[nodiscard]] std::vector<std::string> FindClasses(DistinctCells cells,
                                                   const DistinctnessTest& are_distinct = nullptr,
                                                   std::string_view class_token = {});

/// FindClasses for a label `column`. If the other columns of `table` tell their rows apart, the
/// spellings of a word are distinct classes, and the token null is a class.
[[nodiscard]] std::vector<std::string> InferLabelClasses(const Table& table, const Column& column);

/// Returns the most likely task for a label `column` with `class_count` distinct values.
[[nodiscard]] Task InferTask(const Table& table, const Column& column, size_t class_count);

/// Throws an InputError for a cell that is not a valid label for `task`.
[[nodiscard]] std::vector<double> ParseNumericLabels(const Table& table, const Column& column,
                                                     Task task);

/// Returns each cell's index in `classes`. Throws an InputError for an unknown class.
[[nodiscard]] std::vector<double> ParseClassLabels(const Table& table, const Column& column,
                                                   const std::vector<std::string>& classes);

/// Returns the first of `|`, `;` and `,` that occurs in `column`, or `|` if none does.
[[nodiscard]] char FindClassSeparator(const Column& column);

/// Returns the distinct items of a list column, such as red|blue, with their counts.
[[nodiscard]] DistinctCells FindListItems(const Column& column, char separator);

/// Returns the [rows, classes] multi-hot encoding of a list column. An empty cell is an empty list.
[[nodiscard]] Array2D<double> ParseMultiHotLabels(const Table& table, const Column& column,
                                                  char separator,
                                                  const std::vector<std::string>& classes);

}  // namespace adagrow
