#include "adagrow/predictions.h"

#include "heads/decision_rule.h"
#include "heads/single_head.h"
#include "model/inference_model.h"
#include "model/prediction_writer.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::vector<std::string> GetPredictionColumnNames(const HeadSpec& spec) {
  if (HasClasses(spec.task)) return GetClassNames(spec);
  if ((spec.task != Task::kQuantile || IsMedian(spec)) && !spec.label_names.empty())
    return spec.label_names;
  std::vector<std::string> names(spec.dimension);
  for (size_t c = 0; c < names.size(); ++c) {
    names[c] = spec.quantiles.empty() ? std::to_string(c) : fmt::format("{}", spec.quantiles[c]);
  }
  return names;
}

void AppendHeadColumnNames(const HeadPredictions& head, std::vector<std::string>& names) {
  const auto append = [&](const std::string& name) {
    names.push_back(head.name.empty() ? name : head.name + "/" + name);
  };
  if (HasClasses(head.task)) append("prediction");
  for (const std::string& column : head.columns) {
    if (HasClasses(head.task)) {
      append("probability_" + column);
    } else if (head.task == Task::kQuantile) {
      append("quantile_" + column);
    } else {
      append(head.columns.size() == 1 ? "prediction" : "prediction_" + column);
    }
  }
}

void AppendExplanationColumnNames(const Explanation& explanation, std::vector<std::string>& names) {
  for (const auto& [name, is_logit] : explanation.outputs) {
    const std::string prefix = name.empty() ? "" : name + "/";
    if (is_logit) names.push_back(prefix + "logit");
    names.push_back(prefix + "baseline");
    for (const std::string& column : explanation.columns)
      names.push_back(fmt::format("{}contribution_{}", prefix, column));
  }
}

}  // namespace

size_t HeadPredictions::GetPredictedClass(size_t row) const {
  return ArgMax(decisions.AsView().GetRow(row));
}

Predictions MakePredictions(const Head& head, ConstMatrixView logits) {
  ValidateHeadShapes(head, logits);
  Predictions predictions;
  for (const HeadPart& part : head.parts()) {
    predictions.heads.push_back({.name = head.is_multi() ? part.name : "",
                                 .task = IsMedian(part.spec) ? Task::kRegression : part.spec.task,
                                 .columns = GetPredictionColumnNames(part.spec),
                                 .values = PredictValues(part.spec, part.Slice(logits))});
    if (HasClasses(part.spec.task))
      predictions.heads.back().decisions = ApplyDecisionRule(part.spec, part.Slice(logits));
  }
  return predictions;
}

std::vector<std::string> GetOutputColumnNames(const PredictionBatch& batch) {
  std::vector<std::string> names(batch.keys.size());
  std::ranges::transform(batch.keys, names.begin(), &KeyColumn::name);
  if (batch.held_out_rows) names.emplace_back("fold");
  for (const HeadPredictions& head : batch.predictions.heads) AppendHeadColumnNames(head, names);
  if (batch.explanation != nullptr) AppendExplanationColumnNames(*batch.explanation, names);
  for (const KeyColumn& key : batch.keys) {
    if (std::ranges::count(names, key.name) > 1) {
      ThrowInputError(
          "{} would create two output columns named {}; list the key once, or rename it",
          batch.held_out_rows ? "--out-of-fold-keys" : "--keys", Quote(key.name));
    }
  }
  return names;
}

}  // namespace adagrow
