#include "server/served_model.h"

#include <set>

#include "adagrow/limits.h"
#include "heads/single_head.h"
#include "model/inference_model.h"
#include "server/response_writer.h"
#include "support/json.h"
#include "support/text.h"

namespace adagrow {
namespace {

constexpr const char* kDefaultSignature = "serving_default";

std::string_view GetRestMethodName(ExportKind kind) {
  if (kind == ExportKind::kPredict) return "predict";
  return kind == ExportKind::kRegression ? "regress" : "classify";
}

void CollectInputColumns(const InferenceModel& model, std::set<std::string>& seen,
                         std::vector<RequestColumn>& columns) {
  for (const ColumnSpec& spec : model.pipeline.columns()) {
    const ColumnKind kind = model.pipeline.GetEffectiveKind(spec);
    if (kind == ColumnKind::kIgnored || !seen.insert(spec.name).second) continue;
    columns.push_back(
        {.name = spec.name,
         .is_numeric = kind == ColumnKind::kNumeric,
         .accepts_lists = model.pipeline.feature_columns().GetColumnKind(spec.name).has_value()});
  }
  for (const auto& pretrained : model.pretrained) CollectInputColumns(*pretrained, seen, columns);
}

size_t GetTensorWidth(const Tensor& tensor) {
  return std::visit([](const auto& array) { return array.columns(); }, tensor);
}

/// Returns a MakeTensorInfo in Protobuf's JSON mapping. The shape is [-1] if `width` is unset.
Json MakeTensorInfo(const std::string& name, std::string_view type, std::optional<size_t> width) {
  Json dims = Json::array({{{"size", "-1"}, {"name", ""}}});
  if (width) dims.push_back({{"size", std::to_string(*width)}, {"name", ""}});
  return {{"dtype", type},
          {"tensor_shape", {{"dim", dims}, {"unknown_rank", false}}},
          {"name", name + ":0"}};
}

/// Adds the predicted class to the default signature: scores do not reflect a tuned threshold.
void AddPredictedClass(const Head& head, ExportOutputs& exports) {
  const HeadPart& part = head.parts().front();
  if (!HasClasses(part.spec.task) || part.spec.task == Task::kMultilabel) return;
  exports.at(kDefaultSignature).outputs[kPredictedClassOutput] =
      exports.at("predict").outputs.at(head.is_multi() ? part.name + "/classes" : "classes");
}

}  // namespace

ServedModel::ServedModel(Model model, int64_t version, const PredictOptions& options)
    : model_(std::move(model)),
      version_(version),
      options_(options),
      head_(model_.inference_model().GetHead(options)) {
  std::set<std::string> seen;
  CollectInputColumns(model_.inference_model(), seen, columns_);
  std::vector<Column> missing_row;
  missing_row.reserve(columns_.size());
  for (const RequestColumn& column : columns_) missing_row.emplace_back(column.name).Append("");
  sample_outputs_ = model_.PredictSignatures(Table(std::move(missing_row)), options_);
  AddPredictedClass(head_, sample_outputs_);
  head_sample_outputs_ = head_.Export(Matrix(1, head_.dimension()));
  const FeatureLayout& layout = model_.inference_model().pipeline.layout();
  values_per_row_ =
      std::max(columns_.size(), layout.numeric_feature_count + layout.cardinalities.size()) +
      head_.dimension();
}

std::string ServedModel::FormatMetadata(const std::string& name) const {
  nlohmann::json inputs;
  for (const RequestColumn& column : columns_) {
    inputs[column.name] =
        MakeTensorInfo(column.name, column.is_numeric ? "DT_DOUBLE" : "DT_STRING", {});
  }
  Json signatures;
  for (const auto& [signature, sample] : sample_outputs_) {
    Json outputs;
    for (const auto& [output, tensor] : sample.outputs) {
      constexpr std::array kTypes = {"DT_DOUBLE", "DT_INT64", "DT_STRING"};
      outputs[output] = MakeTensorInfo(
          output, kTypes.at(tensor.index()),
          output == kPredictedClassOutput ? std::nullopt : std::optional(GetTensorWidth(tensor)));
    }
    signatures[signature] = {
        {"inputs", inputs},
        {"outputs", outputs},
        {"method_name", fmt::format("tensorflow/serving/{}", GetRestMethodName(sample.kind))}};
  }
  const Json metadata = {
      {"model_spec",
       {{"name", name}, {"signature_name", ""}, {"version", std::to_string(version_)}}},
      {"metadata", {{"signature_def", {{"signature_def", signatures}}}}}};
  return FormatIndentedJson(metadata, 1);
}

std::string ServedModel::ResolveSignature(ExportKind method, const std::string& requested) const {
  const auto supports_method = [&](const std::string& signature) {
    const auto found = sample_outputs_.find(signature);
    if (found == sample_outputs_.end()) return false;
    const auto& [kind, outputs] = found->second;
    return method == ExportKind::kPredict ||
           (kind == method &&
            (kind != ExportKind::kRegression || GetTensorWidth(outputs.at("value")) == 1));
  };
  std::string signature = requested.empty() ? kDefaultSignature : requested;
  if (supports_method(signature)) return signature;
  std::vector<std::string> supported;
  for (const auto& sample : sample_outputs_) {
    if (supports_method(sample.first)) supported.push_back(sample.first);
  }
  if (requested.empty() && supported.size() == 1) return supported.front();
  if (supported.empty())
    ThrowInputError("the model has no signature_name that supports :{}; use :predict",
                    GetRestMethodName(method));
  ThrowInputError("signature_name {} is not valid for :{}; expected one of {}", Quote(signature),
                  GetRestMethodName(method), QuoteList(supported));
}

ExportOutput ServedModel::RunSignature(const Table& table, const std::string& signature) const {
  // Subnetwork signatures are slower: they run every member again for its individual outputs.
  if (!head_sample_outputs_.contains(signature))
    return std::move(model_.PredictSignatures(table, options_).at(signature));
  const InferenceModel& stored = model_.inference_model();
  ExportOutputs exports = head_.Export(
      stored.ComputeLogits(stored.Transform(table, options_).AsView(), options_.threads));
  AddPredictedClass(head_, exports);
  return std::move(exports.at(signature));
}

ServedModel::Response ServedModel::HandleRequest(ExportKind method, std::string_view body) const {
  const ParsedRequest request = ParseRequest(body, method != ExportKind::kPredict, columns_,
                                             limits::kMaxRequestValues / values_per_row_);
  const ExportOutput output =
      RunSignature(request.table, ResolveSignature(method, request.signature));
  return {SerializeResponse(request.format, output), request.table.row_count()};
}

}  // namespace adagrow
