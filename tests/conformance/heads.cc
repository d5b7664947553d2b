// Replays Estimator's heads: every loss, prediction, metric and signature that was recorded.
#include <numeric>

#include "adagrow/error.h"
#include "adagrow/head.h"
#include "tests/conformance/case_checker.h"

namespace adagrow::conformance {
namespace {

constexpr size_t kEstimatorAucThresholdCount = 200;

HeadSpec ParseEstimatorHeadSpec(const Json& head, size_t auc_thresholds) {
  std::string kind = head.at("kind");
  std::erase(kind, '_');
  HeadSpec spec{.task = ParseEnum<Task>(kind),
                .name = head.value("name", ""),
                .dimension = head.value("n_classes", head.value("label_dimension", size_t{1})),
                .label_vocabulary = head.value("label_vocabulary", std::vector<std::string>()),
                .loss_reduction = head.contains("loss_reduction")
                                      ? ParseRecordedEnum<LossReduction>(head.at("loss_reduction"))
                                      : LossReduction::kSumOverBatchSize,
                .thresholds = head.value("thresholds", std::vector<double>()),
                .compute_full_loss = head.value("compute_full_loss", true)};
  if (kind == "binary" || kind == "multilabel") spec.auc_thresholds = auc_thresholds;
  const auto& names = spec.label_vocabulary;
  for (const Json& entry : head.value("classes_for_class_based_metrics", Json::array())) {
    spec.classes_for_class_based_metrics.push_back(
        entry.is_string() ? std::ranges::find(names, entry.get<std::string>()) - names.begin()
                          : entry.get<size_t>());
  }
  return spec;
}

Head ParseEstimatorHead(const Json& head, size_t auc_thresholds) {
  if (head.at("kind") != "multi") return Head(ParseEstimatorHeadSpec(head, auc_thresholds));
  std::vector<HeadSpec> specs;
  for (const Json& part : head.at("heads")) {
    specs.push_back(ParseEstimatorHeadSpec(part, auc_thresholds));
    if (head.contains("head_weights")) {
      specs.back().head_weight = head["head_weights"].at(specs.size() - 1);
    }
  }
  return Head(std::move(specs));
}

/// Pads rows that are shorter than the longest row.
template <class T>
Array2D<T> ParseArray2D(const Json& rows) {
  size_t columns = 0;
  for (const Json& row : rows) columns = std::max(columns, row.size());
  Array2D<T> array(rows.size(), columns);
  for (size_t r = 0; r < rows.size(); ++r) {
    for (size_t c = 0; c < rows[r].size(); ++c) rows[r][c].get_to(array(r, c));
  }
  return array;
}

Tensor ParseTensor(const Json& rows) {
  const Json& first = rows.at(0).at(0);
  if (first.is_string()) return ParseArray2D<std::string>(rows);
  return first.is_number_integer() ? Tensor(ParseArray2D<int64_t>(rows))
                                   : ParseArray2D<double>(rows);
}

Labels ParseBatchLabels(const Head& head, const Json& batch) {
  NamedTensors labels;
  NamedTensors weights;
  for (const HeadPart& part : head.parts()) {
    const Json& batch_labels = batch.at("labels");
    labels[part.name] = ParseTensor(head.is_multi() ? batch_labels.at(part.name) : batch_labels);
    if (batch.contains("weights")) weights[part.name] = ParseTensor(batch["weights"]);
  }
  return head.EncodeLabels(labels, weights);
}

Json TensorsToJson(const NamedTensors& tensors) {
  Json json = Json::object();
  for (const auto& [key, tensor] : tensors) {
    Json& rows = json[key];
    std::visit(
        [&](const auto& array) {
          for (size_t r = 0; r < array.rows(); ++r) rows[r] = array.AsView().GetRow(r);
        },
        tensor);
  }
  return json;
}

Matrix ConcatRows(const Matrix& top, const Matrix& bottom) {
  Matrix result(top.rows() + bottom.rows(), bottom.columns());
  std::ranges::copy(top.AsSpan(), result.AsSpan().begin());
  std::ranges::copy(bottom.AsSpan(), result.AsSpan().subspan(top.AsSpan().size()).begin());
  return result;
}

/// Returns the expected outputs of `signature`, derived from its head's recorded `predictions`.
Json GetExpectedOutputs(const Head& head, const std::string& signature, ExportKind kind,
                        const Json& predictions) {
  if (signature == "predict") return predictions;
  std::string prefix;
  if (head.is_multi()) {
    prefix = signature == "serving_default" ? head.parts()[0].name
                                            : signature.substr(0, signature.find('/'));
    prefix += "/";
  }
  Json head_predictions = Json::object();
  for (const auto& [key, value] : predictions.items()) {
    if (key.starts_with(prefix)) head_predictions[key.substr(prefix.size())] = value;
  }
  if (kind == ExportKind::kPredict) return head_predictions;
  if (kind == ExportKind::kRegression) {
    return {{"value",
             head_predictions.value("logistic", head_predictions.value("predictions", Json()))}};
  }
  return {{"scores", head_predictions.at("probabilities")},
          {"classes", head_predictions.value("all_classes", head_predictions.at("classes"))}};
}

void CheckOutputs(const Head& head, const Matrix& logits, const Json& expected,
                  CaseChecker& checker) {
  const Json& predictions = expected.at("predictions");
  checker.ExpectNear("predictions", TensorsToJson(head.Predict(logits)), predictions);
  Json kinds = Json::object();
  for (const auto& [name, output] : head.Export(logits)) {
    kinds[name] = GetEnumName(output.kind);
    checker.ExpectNear(name, TensorsToJson(output.outputs),
                       GetExpectedOutputs(head, name, output.kind, predictions));
  }
  checker.ExpectEqual("signatures", kinds, expected.at("signatures"));
}

/// `bucketed` was computed with Estimator's AUC thresholds, and `exact` with adagrow's default.
void CheckMetrics(Metrics bucketed, const Metrics& exact, const std::string& auc_key,
                  const Json& test_case, CaseChecker& checker) {
  Json recorded = test_case.at("expect").at("metrics");
  if (test_case.contains("exact_auc") && test_case["exact_auc"].is_null()) {
    checker.ExpectTrue(!exact.contains(auc_key), "auc is defined although a class is absent");
    recorded.erase("auc");  // Estimator reports both as 0.
    recorded.erase("auc_precision_recall");
  } else if (test_case.contains("exact_auc")) {
    checker.ExpectNear("the exact auc", exact.at(auc_key), test_case["exact_auc"]);
  }
  std::erase_if(bucketed, [](const auto& metric) {  // Estimator lacks these.
    const std::string stem = metric.first.substr(0, metric.first.find('/'));
    return stem == "rmse" || stem == "mae" || stem == "r2" || stem == "f1" ||
           stem == "average_precision";
  });
  checker.ExpectNear("metrics", bucketed, recorded);
}

void ReplayHead(const Json& test_case, CaseChecker& checker) {
  const Head head = ParseEstimatorHead(test_case.at("head"), 0);
  const Json& expected = test_case.at("expect");
  const auto regularization = test_case.value("regularization_losses", std::vector<double>());
  Matrix all_logits;
  Labels all_labels;
  std::vector<size_t> batch_sizes;
  std::vector<double> losses;
  for (const Json& batch : test_case.at("batches")) {
    const Matrix logits = ParseArray2D<float>(batch.at("logits"));
    const Labels labels = ParseBatchLabels(head, batch);
    if (batch_sizes.empty()) CheckOutputs(head, logits, expected, checker);
    batch_sizes.push_back(logits.rows());
    losses.push_back(std::accumulate(regularization.begin(), regularization.end(),
                                     head.ComputeLoss(logits, labels.AsView())));
    all_logits = ConcatRows(all_logits, logits);
    all_labels = {ConcatRows(all_labels.values, labels.values),
                  ConcatRows(all_labels.weights, labels.weights)};
  }
  checker.ExpectNear("loss", losses, expected.at("loss"));
  const auto compute_metrics = [&](const Head& metrics_head) {
    return metrics_head.ComputeMetrics(all_logits, all_labels.AsView(), batch_sizes,
                                       regularization);
  };
  CheckMetrics(
      compute_metrics(ParseEstimatorHead(test_case.at("head"), kEstimatorAucThresholdCount)),
      compute_metrics(head), head.name().empty() ? "auc" : "auc/" + head.name(), test_case,
      checker);
}

bool IsRejected(const Json& test_case) try {
  const Head head = ParseEstimatorHead(test_case.at("head"), 0);
  for (const Json& batch : test_case.at("batches")) {
    head.ComputeLoss(ParseArray2D<float>(batch.at("logits")),
                     ParseBatchLabels(head, batch).AsView());
  }
  return false;
} catch (const InputError&) {
  return true;
}

}  // namespace

CaseGroups GetHeadGroups() {
  return {{"heads", [](const Json& test_case, CaseChecker& checker) {
             if (test_case.contains("error")) {
               checker.ExpectTrue(IsRejected(test_case),
                                  "the case was accepted; expected an InputError");
             } else {
               ReplayHead(test_case, checker);
             }
           }}};
}

}  // namespace adagrow::conformance
