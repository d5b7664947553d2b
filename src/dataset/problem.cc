#include "adagrow/problem.h"

#include <algorithm>

#include "dataset/folds.h"
#include "dataset/shapes.h"
#include "support/throw_input_error.h"

namespace adagrow {

Labels Problem::MakeOutOfFoldLabels() const {
  Labels labels = training->labels;
  RestrictToScoredRows(FindHeldOutRows(folds, training->row_count()), labels);
  return labels;
}

std::shared_ptr<const Examples> Problem::ResolveInput(const Input& input) const {
  std::shared_ptr<const Examples> examples;
  if (const auto* rows = std::get_if<InputRows>(&input)) {
    examples = *rows == InputRows::kTraining ? training : validation;
    if (!examples)
      ThrowInputError("there are no {} rows; set --valid or --holdout", GetEnumName(*rows));
  } else if (const auto* table = std::get_if<std::shared_ptr<const Table>>(&input)) {
    if (!encode) ThrowInputError("the input is a table, but Problem::encode is not set");
    if (*table) examples = std::make_shared<Examples>(encode(**table));
  } else {
    examples = std::get<std::shared_ptr<const Examples>>(input);
  }
  if (!examples) ThrowInputError("the input is null; expected a table or examples");
  if (examples->row_count() == 0)
    ThrowInputError("the input has 0 labeled rows; expected at least 1");
  ValidateFeatureShapes(examples->features, layout);
  ValidateLabelShapes(*examples, head);
  return examples;
}

}  // namespace adagrow
