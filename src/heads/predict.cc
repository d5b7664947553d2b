// A head's predictions and export signatures.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "heads/decision_rule.h"
#include "heads/single_head.h"
#include "kernels/loss.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

std::vector<std::string> GetPredictionKeysForSpec(const HeadSpec& spec) {
  if (spec.task == Task::kMultilabel) return {"logits", "probabilities", "classes"};
  if (HasClasses(spec.task)) {
    std::vector<std::string> keys = {"logits",  "probabilities", "class_ids",
                                     "classes", "all_class_ids", "all_classes"};
    if (spec.task == Task::kBinary) keys.emplace_back("logistic");
    return keys;
  }
  if (IsStandardized(spec.task) && !spec.inverse_link_fn) return {"predictions"};
  return {"predictions", "logits"};
}

Array2D<double> ComputeProbabilities(Task task, ConstMatrixView logits) {
  Matrix values(logits.rows, task == Task::kBinary ? 2 : logits.columns);
  if (task == Task::kMulticlass) {
    ComputeSoftmax(logits, values);
    return CopyMatrixAs<double>(values.AsView());
  }
  if (task == Task::kBinary) {
    // Each probability is a separate sigmoid, since 1 - p would lose precision for p near 1.
    for (size_t r = 0; r < logits.rows; ++r) {
      values(r, 0) = -logits(r, 0);
      values(r, 1) = logits(r, 0);
    }
  } else {
    values = CopyMatrixAs<float>(logits);
  }
  ComputeSigmoid(values.AsSpan(), values.AsSpan());
  return CopyMatrixAs<double>(values.AsView());
}

/// Converts standardized `logits` to the label's units.
Array2D<double> UnstandardizeLogits(const HeadSpec& spec, ConstMatrixView logits) {
  Array2D<double> values(logits.rows, logits.columns);
  for (size_t c = 0; c < logits.columns; ++c) {
    for (size_t r = 0; r < logits.rows; ++r)
      values(r, c) = ConvertToLabelUnits(spec, c, logits(r, c));
  }
  return values;
}

template <class T>
Array2D<T> TileRow(const std::vector<T>& row, size_t row_count) {
  return CopyMatrixAs<T>(Array2DView<const T>{row.data(), row_count, row.size(), 0});
}

Array2D<int64_t> PredictClassIds(const HeadSpec& spec, ConstMatrixView logits) {
  const Array2D<uint8_t> decisions = ApplyDecisionRule(spec, logits);
  Array2D<int64_t> ids(logits.rows, 1);
  for (size_t r = 0; r < logits.rows; ++r) {
    ids(r, 0) = static_cast<int64_t>(ArgMax(decisions.AsView().GetRow(r)));
  }
  return ids;
}

/// `key` must be one of `GetPredictionKeysForSpec(spec)`.
Tensor ComputePrediction(const HeadSpec& spec, ConstMatrixView logits, std::string_view key) {
  if (key == "logits") return UnstandardizeLogits(spec, logits);
  if (key == "predictions" || key == "probabilities") return PredictValues(spec, logits);
  if (key == "logistic") return ComputeProbabilities(Task::kLogistic, logits);
  if (key == "class_ids") return PredictClassIds(spec, logits);
  const std::vector<std::string> names = GetClassNames(spec);
  if (key == "all_class_ids") {
    std::vector<int64_t> ids(names.size());
    std::ranges::iota(ids, 0);
    return TileRow(ids, logits.rows);
  }
  if (key == "all_classes" || spec.task == Task::kMultilabel) return TileRow(names, logits.rows);
  Array2D<std::string> predicted_names(logits.rows, 1);
  const Array2D<int64_t> ids = PredictClassIds(spec, logits);
  for (size_t r = 0; r < logits.rows; ++r)
    predicted_names(r, 0) = names[static_cast<size_t>(ids(r, 0))];
  return predicted_names;
}

ExportOutputs MakeExportOutputs(const HeadSpec& spec, ConstMatrixView logits) {
  NamedTensors predictions;
  for (const std::string& key : GetPredictionKeysForSpec(spec))
    predictions[key] = ComputePrediction(spec, logits, key);
  ExportOutputs exports;
  const char* const value_key = spec.task == Task::kBinary ? "logistic" : "predictions";
  if (predictions.contains(value_key)) {
    exports["regression"] = {ExportKind::kRegression, {{"value", predictions[value_key]}}};
  }
  if (HasClasses(spec.task)) {
    exports["classification"] = {ExportKind::kClassification,
                                 {{"scores", predictions["probabilities"]},
                                  {"classes", ComputePrediction(spec, logits, "all_classes")}}};
  }
  exports["serving_default"] = exports.at(HasClasses(spec.task) ? "classification" : "regression");
  exports["predict"] = {ExportKind::kPredict, std::move(predictions)};
  return exports;
}

}  // namespace

double ConvertToLabelUnits(const HeadSpec& spec, size_t index, double logit) {
  const auto [mean, scale] = GetLabelScaler(spec, index);
  const double value = mean + (scale * (spec.has_log_link ? std::exp(logit) : logit));
  return value < 0 && IsNonNegative(spec, index) ? 0 : value;
}

Matrix SortQuantiles(ConstMatrixView logits) {
  Matrix sorted = CopyMatrixAs<float>(logits);
  for (size_t r = 0; r < logits.rows; ++r) {
    std::ranges::sort(sorted.AsView().GetRow(r),
                      [](float a, float b) { return std::is_lt(std::strong_order(a, b)); });
  }
  return sorted;
}

Array2D<double> PredictValues(const HeadSpec& spec, ConstMatrixView logits) {
  if (HasClasses(spec.task) || spec.task == Task::kLogistic) {
    return ComputeProbabilities(spec.task, logits);
  }
  if (spec.task == Task::kQuantile) return UnstandardizeLogits(spec, SortQuantiles(logits));
  Array2D<double> values = UnstandardizeLogits(spec, logits);
  if (spec.task == Task::kPoisson) {
    for (double& value : values.AsSpan()) value = std::exp(value);
  } else if (spec.inverse_link_fn) {
    for (double& value : values.AsSpan()) value = spec.inverse_link_fn(value);
  }
  return values;
}

std::vector<std::string> Head::GetPredictionKeys() const {
  std::vector<std::string> keys;
  for (const HeadPart& part : parts()) {
    for (const std::string& key : GetPredictionKeysForSpec(part.spec)) {
      keys.push_back(is_multi_ ? part.name + "/" + key : key);
    }
  }
  return keys;
}

NamedTensors Head::Predict(ConstMatrixView logits, std::span<const std::string> keys) const {
  ValidateHeadShapes(*this, logits);
  const std::vector<std::string> available_keys = GetPredictionKeys();
  for (const std::string& key : keys) {
    if (!std::ranges::contains(available_keys, key)) {
      ThrowInputError("unknown prediction key {}; expected one of {}", Quote(key),
                      QuoteList(available_keys));
    }
  }
  NamedTensors predictions;
  for (auto name = available_keys.begin(); const HeadPart& part : parts()) {
    for (const std::string& key : GetPredictionKeysForSpec(part.spec)) {
      if (keys.empty() || std::ranges::contains(keys, *name)) {
        predictions[*name] = ComputePrediction(part.spec, part.Slice(logits), key);
      }
      ++name;
    }
  }
  return predictions;
}

ExportOutputs Head::Export(ConstMatrixView logits) const {
  ValidateHeadShapes(*this, logits);
  ExportOutputs merged;
  for (const HeadPart& part : parts()) {
    ExportOutputs part_exports = MakeExportOutputs(part.spec, part.Slice(logits));
    if (!is_multi_) return part_exports;
    merged.try_emplace("serving_default", part_exports.at("serving_default"));
    for (const auto& [key, tensor] : part_exports.at("predict").outputs) {
      merged["predict"].outputs[part.name + "/" + key] = tensor;
    }
    for (auto& [key, output] : part_exports) {
      merged[key == "serving_default" ? part.name : part.name + "/" + key] = std::move(output);
    }
  }
  return merged;
}

}  // namespace adagrow
