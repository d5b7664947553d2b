// Bindings for trained models and their reports.
#include <numeric>

#include "adagrow/distill.h"
#include "adagrow/evaluate.h"
#include "adagrow/explanation.h"
#include "adagrow/html_report.h"
#include "adagrow/onnx.h"
#include "adagrow/table_reader.h"
#include "cli/describe.h"
#include "estimator/model_input.h"
#include "estimator/training_inputs.h"
#include "model/batch_predictor.h"
#include "model/stored_options.h"
#include "python/bindings/bindings.h"
#include "python/bindings/warnings.h"
#include "storage/load_model.h"
#include "support/uri.h"

namespace adagrow::python {
namespace {

/// Returns options that report data drift as a Python warning.
PredictOptions MakeWarningPredictOptions(const TrainOptions& options) {
  PredictOptions predict_options = MakePythonPredictOptions(options);
  predict_options.warn = [](const std::string& message) { EmitWarning(message, "AdagrowWarning"); };
  return predict_options;
}

/// Converts `source` to a table and calls `function(table, predict_options)` without the GIL.
auto CallWithTable(const Model& model, const DataSource& source, const TrainOptions& options,
                   auto function) {
  const PredictOptions predict_options = MakeWarningPredictOptions(options);
  const nb::gil_scoped_release release;
  return function(ReadModelInput(model, TakeData(source, model), options), predict_options);
}

/// Probabilities are computed in single precision, but scikit-learn checks their sum in double.
void NormalizeProbabilities(Array2D<double>& probabilities) {
  for (size_t r = 0; r < probabilities.rows(); ++r) {
    const std::span<double> row = probabilities.AsView().GetRow(r);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& probability : row) probability /= sum;
  }
}

/// Returns, for each head, the predicted values and the predicted classes, if it has classes.
auto ToHeadArrays(Predictions predictions) {
  std::vector<std::pair<NumpyArray<double>, std::optional<NumpyArray<uint8_t>>>> heads;
  for (HeadPredictions& head : predictions.heads) {
    if (head.task == Task::kBinary || head.task == Task::kMulticlass)
      NormalizeProbabilities(head.values);
    heads.emplace_back(ToNumpyArray(std::move(head.values)), std::nullopt);
    if (head.decisions.columns() > 0) heads.back().second = ToNumpyArray(std::move(head.decisions));
  }
  return heads;
}

void PredictSource(const Model& model, const DataSource& source, const TrainOptions& options,
                   BatchPredictor& predictor) {
  const nb::gil_scoped_release release;
  if (const auto* files = std::get_if<1>(&source)) {
    TableReader reader(*files, model.training_state().provenance.WithDialectHint(options.read));
    while (const std::optional<Table> chunk = reader.Next()) predictor.Predict(*chunk);
  } else {
    predictor.Predict(std::get<Table>(TakeData(source, model).source));
  }
}

auto PredictHeads(const Model& model, const DataSource& source, const TrainOptions& options) {
  BatchPredictor predictor(model.inference_model(), MakeWarningPredictOptions(options));
  PredictSource(model, source, options, predictor);
  return ToHeadArrays(std::move(predictor).Finish());
}

/// Like PredictHeads, for data whose rows [start, stop) are the Frame `convert_rows(start, stop)`.
auto PredictBlocks(const Model& model, const nb::callable& convert_rows, size_t row_count,
                   size_t block_row_count, const TrainOptions& options) {
  BatchPredictor predictor(model.inference_model(), MakeWarningPredictOptions(options));
  for (size_t start = 0; start < row_count; start += block_row_count) {
    const nb::object block = convert_rows(start, std::min(row_count, start + block_row_count));
    auto* const frame = nb::cast<Frame*>(block);
    frame->first_row = start;
    const Table table = std::get<Table>(TakeData(frame, model).source);
    if (start == 0 && predictor.InfersDateOrder(table)) {
      const nb::object all_rows = convert_rows(0, row_count);
      return PredictHeads(model, nb::cast<Frame*>(all_rows), options);
    }
    const nb::gil_scoped_release release;
    predictor.Predict(table);
  }
  return ToHeadArrays(std::move(predictor).Finish());
}

nb::dict PredictTensors(const Model& model, const DataSource& source, const TrainOptions& options,
                        const std::vector<std::string>& keys) {
  return ToDict(
      CallWithTable(model, source, options, [&](const Table& table, const auto& predict_options) {
        return model.PredictTensors(table, keys, predict_options);
      }));
}

nb::dict ComputeSignatures(const Model& model, const DataSource& source,
                           const TrainOptions& options) {
  const nb::dict signatures;
  for (auto& [name, signature] :
       CallWithTable(model, source, options, [&](const Table& table, const auto& predict_options) {
         return model.PredictSignatures(table, predict_options);
       })) {
    signatures[name.c_str()] = ToDict(std::move(signature.outputs));
  }
  return signatures;
}

Metrics EvaluateModel(const Model& model, const DataSource& source, const TrainOptions& options) {
  if (const auto* files = std::get_if<1>(&source)) {
    const nb::gil_scoped_release release;
    return EvaluateFiles(model, *files, {options.read, MakePythonPredictOptions(options)}).metrics;
  }
  return CallWithTable(model, source, options, [&](Table table, const auto& predict_options) {
    return model.Evaluate(std::move(table), predict_options).metrics;
  });
}

/// Returns (columns, output names, is_logit per output, values, baselines, contributions, exact).
nb::tuple ExplainPredictions(const Model& model, const DataSource& source,
                             const TrainOptions& options) {
  Explanation explanation =
      CallWithTable(model, source, options, [&](const Table& table, const auto& predict_options) {
        return model.Explain(table, predict_options);
      });
  std::vector<std::string> names;
  std::vector<bool> are_logits;
  for (const Explanation::Output& output : explanation.outputs) {
    names.push_back(output.name);
    are_logits.push_back(output.is_logit);
  }
  return nb::make_tuple(explanation.columns, names, are_logits,
                        ToNumpyArray(std::move(explanation.values)),
                        ToNumpyArray(std::move(explanation.baselines)),
                        ToNumpyArray(std::move(explanation.contributions)), explanation.exact);
}

/// Returns (name, (permutation importance, standard error)) for each column.
auto ComputeImportance(const Model& model, const DataSource& source, const TrainOptions& options,
                       size_t max_rows) {
  const Importance importance =
      CallWithTable(model, source, options, [&](Table table, const auto& predict_options) {
        return model.MeasureImportance(std::move(table), predict_options, max_rows);
      });
  std::vector<std::pair<std::string, std::pair<double, double>>> columns;
  columns.reserve(importance.columns.size());
  for (const ColumnImportance& column : importance.columns)
    columns.emplace_back(column.name, std::pair(column.increase, column.standard_error));
  return columns;
}

/// Returns the student model, and its comparison with `teacher` as JSON.
std::pair<Model, std::string> DistillModel(const Model& teacher, const DataSource& source,
                                           const Path& directory, const TrainOptions& options,
                                           const TrainSpec& spec) {
  const Distillation result =
      Distill(teacher, TakeData(source, teacher), directory, options, spec.callbacks, spec.hooks);
  return {result.model, ToJson(result)};
}

nb::bytes ToOnnxBytes(const Model& model, const TrainOptions& options) {
  const std::string bytes = [&] {
    const nb::gil_scoped_release release;
    return ToOnnx(model, MakePythonPredictOptions(options));
  }();
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object ToPython(Array2D<std::string> text) {
  nb::list rows;
  for (size_t r = 0; r < text.rows(); ++r) {
    nb::list row;
    for (const std::string& cell : text.AsView().GetRow(r)) row.append(cell);
    rows.append(row);
  }
  return rows;
}

template <class T>
nb::object ToPython(Array2D<T> numbers) {
  return nb::cast(ToNumpyArray(std::move(numbers)));
}

void BindReport(nb::module_& core) {
  constexpr size_t kMaxListedNames = 12;
  nb::class_<ModelReport>(core, "Report")
      .def("to_json", [](const ModelReport& report) { return ToJson(report); })
      .def("to_html", ToHtml, "title"_a)
      .def("describe_data",
           [](const ModelReport& report) { return cli::DescribeData(report, kMaxListedNames); })
      .def("describe_last_iteration", cli::DescribeLastIteration, "seconds"_a)
      .def("describe_result", cli::DescribeResult)
      .def_prop_ro("score_name",
                   [](const ModelReport& report) { return report.head.GetScoreName(); })
      .def(
          "convert_loss_to_score",
          [](const ModelReport& report, double loss) {
            return report.head.ConvertLossToScore(loss);
          },
          "loss"_a);
  core.def("inspect_model", InspectModel, "path"_a, ReleaseGil());
}

}  // namespace

PredictOptions MakePythonPredictOptions(const TrainOptions& options) {
  PredictOptions predict_options = GetPredictOptions(options);
  predict_options.decision_threshold = options.decision_threshold;
  return predict_options;
}

nb::dict ToDict(NamedTensors tensors) {
  const nb::dict dict;
  for (auto& [name, tensor] : tensors)
    dict[name.c_str()] = std::visit([](auto& array) { return ToPython(std::move(array)); }, tensor);
  return dict;
}

void BindModel(nb::module_& core) {
  BindReport(core);
  core.def("is_uri", IsUri, "path"_a);
  core.def("upload_export", UploadExport, "local_directory"_a, "uri"_a, ReleaseGil());
  nb::class_<Model>(core, "Model")
      .def_static(
          "load",
          [](const Path& path, const LayerKind& layer_kind, const TrainOptions& options) {
            return Model::Load(path, {.layers = {layer_kind}, .heads = options.head});
          },
          "path"_a, "layer_kind"_a, "options"_a, ReleaseGil())
      .def(
          "save",
          [](const Model& model, const Path& empty_directory) {
            WriteExport(model.inference_model(), model.training_state(), empty_directory);
          },
          "empty_directory"_a, ReleaseGil())
      .def(
          "copy_with_stored_options",
          [](const Model& model, const TrainOptions& options) {
            return CopyWithStoredOptions(model, options.decision_threshold, options.read);
          },
          "options"_a)
      .def("copy_with_string_classes", CopyWithStringClasses)
      .def("has_string_classes",
           [](const Model& model) {
             return model.inference_model().label.sources().front().has_string_classes;
           })
      .def("get_report", &Model::Report)
      .def("predict", PredictHeads, "data"_a, "options"_a)
      .def("predict_blocks", PredictBlocks, "convert_rows"_a, "row_count"_a, "block_row_count"_a,
           "options"_a)
      .def("predict_tensors", PredictTensors, "data"_a, "options"_a, "keys"_a)
      .def("compute_signatures", ComputeSignatures, "data"_a, "options"_a)
      .def("to_onnx", ToOnnxBytes, "options"_a)
      .def("explain", ExplainPredictions, "data"_a, "options"_a)
      .def("compute_importance", ComputeImportance, "data"_a, "options"_a, "max_rows"_a)
      .def("distill", DistillModel, "data"_a, "directory"_a, "options"_a, "spec"_a, ReleaseGil())
      .def("evaluate", EvaluateModel, "data"_a, "options"_a);
}

}  // namespace adagrow::python
