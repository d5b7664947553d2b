#include "estimator/monotone_constraints.h"

#include <algorithm>

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

void ValidateMonotoneHead(const Head& head) {
  const HeadSpec& spec = head.parts().front().spec;
  if (head.parts().size() > 1)
    ThrowInputError("--monotone requires exactly 1 label; got {}", head.parts().size());
  if (spec.loss_fn) ThrowInputError("--monotone is not supported with a custom loss_fn");
  if (spec.inverse_link_fn)
    ThrowInputError("--monotone is not supported with a custom inverse_link_fn");
  if (head.dimension() > 1) {
    ThrowInputError(
        "--monotone requires 1 prediction per row, as in binary and regression tasks; this {} task "
        "has {}",
        GetEnumName(spec.task), head.dimension());
  }
}

/// Returns the index in `columns` of the numeric column `name`. An exact match takes precedence
/// over a case-insensitive one.
size_t FindConstrainedColumn(const std::vector<ColumnSpec>& columns, const std::string& name) {
  auto column = std::ranges::find(columns, name, &ColumnSpec::name);
  if (column == columns.end()) {
    column =
        std::ranges::find(columns, FoldCase(name), [](auto& spec) { return FoldCase(spec.name); });
  }
  if (column == columns.end()) {
    std::vector<std::string> names(columns.size());
    std::ranges::transform(columns, names.begin(), &ColumnSpec::name);
    ThrowInputError("--monotone: there is no feature {}{}", Quote(name),
                    FormatSuggestion(name, names));
  }
  if (column->kind != ColumnKind::kNumeric) {
    ThrowInputError(
        "--monotone: the column {} is {}, not numeric; add it to --numeric, or remove the "
        "constraint",
        Quote(name), GetEnumName(column->kind));
  }
  return static_cast<size_t>(column - columns.begin());
}

}  // namespace

std::vector<int> ParseMonotoneConstraints(const std::vector<std::string>& constraints,
                                          const InferenceModel& model) {
  if (constraints.empty()) return {};
  ValidateMonotoneHead(model.label.head());
  std::vector<int> signs(model.pipeline.layout().numeric_feature_count);
  for (const std::string& constraint : constraints) {
    if (!constraint.ends_with("=+") && !constraint.ends_with("=-")) {
      ThrowInputError("--monotone: expected COLUMN=+ or COLUMN=-; got {}", Quote(constraint));
    }
    const std::string name = constraint.substr(0, constraint.size() - 2);
    int& sign = signs[model.pipeline.GetNumericFeatureIndex(
        FindConstrainedColumn(model.pipeline.columns(), name))];
    if (sign != 0) ThrowInputError("--monotone names the column {} twice", Quote(name));
    sign = constraint.back() == '+' ? 1 : -1;
  }
  return signs;
}

}  // namespace adagrow
