// The module's entry point, and bindings for errors, options and the estimator.
#include <cstring>

#include "adagrow/estimator.h"
#include "estimator/trainer.h"
#include "features/label_copies.h"
#include "heads/single_head.h"
#include "options/option_schema.h"
#include "python/bindings/bindings.h"
#include "python/bindings/warnings.h"
#include "runtime/checkpoint_list.h"
#include "runtime/runtime_factories.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/version.h"

namespace adagrow::python {
namespace {

/// Replaces invalid UTF-8 sequences, because error messages quote raw bytes of user data.
nb::object DecodeUtf8Lossy(const char* text) {
  return nb::bytes(text, std::strlen(text)).attr("decode")("utf-8", "replace");
}

/// Paths are returned as strings, because pathlib would remove a slash from a URI.
nb::str ToPathString(const Path& path) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefault(path.c_str()));
}

/// Sets the Python exception. `adagrow._options` creates it, and rewrites flags as keywords.
void SetPythonError(const InputError& error, const char* kind) {
  try {
    const nb::object exception =
        nb::module_::import_("adagrow._options")
            .attr("make_engine_error")(DecodeUtf8Lossy(error.what()), kind);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (nb::python_error& python_error) {
    python_error.restore();
  }
}

void TranslateException(const std::exception_ptr& exception, void* /*payload*/) try {
  std::rethrow_exception(exception);
} catch (const ConfigError& error) {
  SetPythonError(error, error.kind().c_str());
} catch (const InputError& error) {
  SetPythonError(error, "");
} catch (const std::system_error& error) {
  PyErr_SetObject(PyExc_OSError,
                  nb::make_tuple(error.code().value(), DecodeUtf8Lossy(error.what())).ptr());
}

using FloatRow = std::vector<float>;
using RowLossFn = std::function<std::pair<double, FloatRow>(FloatRow labels, FloatRow logits)>;

void SetHeadFunctions(TrainOptions& options, size_t section_index, RowLossFn loss_fn,
                      InverseLinkFn inverse_link_fn) {
  HeadOptions& head = options.head.at(section_index);
  head.inverse_link_fn = std::move(inverse_link_fn);
  if (!loss_fn) return;
  head.loss_fn = [loss_fn = std::move(loss_fn)](auto labels, auto logits, std::span<float> out) {
    const auto [loss, gradient] =
        loss_fn({labels.begin(), labels.end()}, {logits.begin(), logits.end()});
    if (gradient.size() != logits.size()) {
      ThrowInputError("loss_fn returned a gradient of {}; expected {}, one per logit",
                      FormatCount(gradient.size(), "value"), logits.size());
    }
    if (!out.empty()) std::ranges::copy(gradient, out.begin());
    return loss;
  };
}

void BindOptions(nb::module_& core) {
  nb::class_<OptionSpec>(core, "OptionSpec")
      .def_ro("key", &OptionSpec::key)
      .def_ro("help", &OptionSpec::help)
      .def_prop_ro("flag", &OptionSpec::GetFlag)
      .def_prop_ro("is_read_option",
                   [](const OptionSpec& spec) { return spec.role == OptionSpec::Role::kReading; })
      .def(
          "set",
          [](const OptionSpec& spec, TrainOptions& options, const std::vector<std::string>& values,
             const std::string& origin,
             size_t section_index) { spec.SetValues(options, values, origin, section_index); },
          "options"_a, "values"_a, "origin"_a, "section_index"_a);
  nb::class_<TrainOptions>(core, "Options")
      .def(nb::init<>())
      .def(
          "read_config", [](TrainOptions& options, const Path& file) { ReadConfig(file, options); },
          "file"_a)
      .def("get_eval_dir",
           [](const TrainOptions& options, const Path& model_dir) {
             return ToPathString(GetEvalDirectory(options.eval, model_dir));
           })
      .def("set_head_functions", SetHeadFunctions, "section_index"_a, "loss_fn"_a.none(),
           "inverse_link_fn"_a.none());
  core.def("get_option_schema",
           [] { return std::vector(GetOptionSchema().begin(), GetOptionSchema().end()); });
  core.def(
      "format_suggestion",
      [](const std::string& text, const std::vector<std::string>& candidates) {
        return FormatSuggestion(text, candidates);
      },
      "text"_a, "candidates"_a);
}

using PythonMetricFn =
    std::function<Metrics(nb::dict features, NumpyArray<double> labels, nb::dict predictions)>;

/// Converts the engine's standardized labels back to the units of the predictions.
Array2D<double> UnstandardizeLabels(const Head& head, Targets targets) {
  Array2D<double> labels(targets.row_count(), head.label_width());
  for (const HeadPart& part : head.parts()) {
    for (size_t c = 0; c < part.label_width; ++c) {
      const LabelScaler scaler = GetLabelScaler(part.spec, c);
      for (size_t r = 0; r < labels.rows(); ++r)
        labels(r, part.label_offset + c) =
            scaler.Unstandardize(targets.labels(r, part.label_offset + c));
    }
  }
  return labels;
}

MetricFn MakeMetricFn(PythonMetricFn metric_fn, std::shared_ptr<const Head> head) {
  return [metric_fn = std::move(metric_fn), head = std::move(head)](
             const FeatureView& features, Targets targets, const NamedTensors& predictions) {
    Array2D<int32_t> categories(features.row_count(), features.categorical.columns);
    for (size_t r = 0; r < features.row_count(); ++r)
      std::ranges::copy(features.categorical.GetRow(r), categories.AsView().GetRow(r).begin());
    const nb::gil_scoped_acquire gil;
    const nb::dict encoded;
    encoded["numbers"] = ToNumpyArray(ToMatrix(features.numeric));
    encoded["categories"] = ToNumpyArray(std::move(categories));
    encoded["weights"] = ToNumpyArray(ToMatrix(targets.weights));
    return metric_fn(encoded, ToNumpyArray(UnstandardizeLabels(*head, targets)),
                     ToDict(predictions));
  };
}

/// An `Estimator`, plus the head that `metric_fn` needs. The head is set by `Train` or `Evaluate`.
class BoundEstimator {
 public:
  BoundEstimator(const Path& model_dir, const TrainOptions& options, SearchParts parts,
                 PythonMetricFn metric_fn, const LayerKind& layer_kind,
                 std::optional<RunConfig> config)
      : estimator_(model_dir, options,
                   {.search = AttachMetricFn(std::move(parts), std::move(metric_fn)),
                    .layers = {layer_kind},
                    .config = std::move(config)}) {}

  /// If `label_source_names` is set, a table must have no feature that copies a label. It lists the
  /// names that the labels had in Python.
  [[nodiscard]] TrainResult Train(
      const DataSource& input, TrainSpec spec, const std::optional<DataSource>& eval_input,
      const EvalSpec& eval_spec,
      const std::optional<std::vector<std::string>>& label_source_names) const {
    const TrainOptions& options = estimator_.options();
    const bool is_chief = estimator_.config().is_chief();
    spec.callbacks.on_start = [&,
                               user_on_start = spec.callbacks.on_start](const ModelReport& report) {
      *head_ = report.head;
      if (user_on_start) user_on_start(report);
      if (is_chief) WarnAboutTrainingData(report, options);
    };
    Data data = TakeData(input, options);
    if (const auto* table = std::get_if<Table>(&data.source);
        table != nullptr && label_source_names)
      ValidateNoLabelCopies(*table, GetDataOptions(options), *label_source_names);
    EvalSpec resolved_eval_spec = eval_spec;
    if (eval_input) resolved_eval_spec.input = TakeData(*eval_input, options);
    TrainResult result = eval_input ? estimator_.TrainAndEvaluate(std::move(data), spec,
                                                                  std::move(resolved_eval_spec))
                                    : estimator_.Train(std::move(data), spec);
    if (is_chief) WarnIfConstant(result.model.Report());
    return result;
  }

  [[nodiscard]] Metrics Evaluate(const DataSource& input, const CallOptions& call_options) const {
    if (estimator_.setup().search.metric_fn) {
      const Path& checkpoint = call_options.checkpoint_path;
      *head_ =
          InspectModel(checkpoint.empty() ? GetDefaultCheckpointPath(estimator_) : checkpoint).head;
    }
    return estimator_.Evaluate(TakeData(input, estimator_.options()), call_options);
  }

  [[nodiscard]] nb::dict Predict(const DataSource& input, const CallOptions& call_options) const {
    NamedTensors predictions;
    {
      const nb::gil_scoped_release release;
      predictions = estimator_.Predict(TakeData(input, estimator_.options()), call_options);
    }
    return ToDict(std::move(predictions));
  }

  [[nodiscard]] nb::str model_dir() const { return ToPathString(estimator_.model_dir()); }

  [[nodiscard]] nb::str GetDefaultCheckpoint() const {
    return ToPathString(GetDefaultCheckpointPath(estimator_));
  }

  [[nodiscard]] std::optional<nb::str> GetLatestCheckpoint() const {
    const Path& directory = estimator_.model_dir();
    const std::vector<int64_t> steps = CheckpointList(directory, estimator_.config()).GetSteps();
    if (steps.empty()) return {};
    return ToPathString(directory / GetCheckpointName(steps.front()));
  }

  [[nodiscard]] nb::str ExportSavedModel(const Path& export_dir_base,
                                         const std::optional<Path>& checkpoint) const {
    Path export_directory;
    {
      const nb::gil_scoped_release release;
      export_directory = estimator_.ExportSavedModel(export_dir_base, checkpoint.value_or(""));
    }
    return ToPathString(export_directory);
  }

 private:
  [[nodiscard]] SearchParts AttachMetricFn(SearchParts parts, PythonMetricFn metric_fn) const {
    if (metric_fn) parts.metric_fn = MakeMetricFn(std::move(metric_fn), head_);
    return parts;
  }

  std::shared_ptr<Head> head_ = std::make_shared<Head>();
  Estimator estimator_;
};

using MessageCallback = std::function<void(const std::string&)>;
using ReportCallback = std::function<void(ModelReport)>;

void BindSpecs(nb::module_& core) {
  nb::class_<TrainCallbacks>(core, "Callbacks")
      .def(
          "__init__",
          [](TrainCallbacks* self, ReportCallback on_start, ReportCallback on_commit,
             MessageCallback on_log, MessageCallback on_warning) {
            new (self) TrainCallbacks{.on_start = std::move(on_start),
                                      .on_commit = std::move(on_commit),
                                      .on_log = std::move(on_log),
                                      .on_warning = std::move(on_warning)};
          },
          "on_start"_a, "on_commit"_a, "on_log"_a, "on_warning"_a);
  nb::class_<TrainSpec>(core, "TrainSpec")
      .def(nb::init<>())
      .def_rw("steps", &TrainSpec::steps)
      .def_rw("max_steps", &TrainSpec::max_steps)
      .def_rw("hooks", &TrainSpec::hooks)
      .def_rw("saving_listeners", &TrainSpec::saving_listeners)
      .def_rw("callbacks", &TrainSpec::callbacks);
  nb::class_<EvalSpec>(core, "EvalSpec")
      .def("__init__", [](EvalSpec* spec) { new (spec) EvalSpec{.input = std::vector<Path>{}}; })
      .def_rw("steps", &EvalSpec::steps)
      .def_rw("name", &EvalSpec::name)
      .def_rw("hooks", &EvalSpec::hooks)
      .def_rw("exporters", &EvalSpec::exporters)
      .def_rw("start_delay_secs", &EvalSpec::start_delay_secs)
      .def_rw("throttle_secs", &EvalSpec::throttle_secs);
  nb::class_<CallOptions>(core, "CallOptions")
      .def(nb::init<>())
      .def_rw("checkpoint_path", &CallOptions::checkpoint_path)
      .def_rw("hooks", &CallOptions::hooks)
      .def_rw("steps", &CallOptions::steps)
      .def_rw("name", &CallOptions::name)
      .def_rw("predict_keys", &CallOptions::predict_keys);
  nb::class_<TrainResult>(core, "TrainResult")
      .def_prop_ro("model", [](const TrainResult& result) { return result.model; })
      .def_ro("metrics", &TrainResult::metrics)
      .def_prop_ro("exports", [](const TrainResult& result) {
        std::map<std::string, nb::str> exports;
        for (const auto& [name, path] : result.exports) exports[name] = ToPathString(path);
        return exports;
      });
}

}  // namespace

void BindEstimator(nb::module_& core) {
  BindSpecs(core);
  nb::class_<BoundEstimator>(core, "Estimator")
      .def(nb::init<const Path&, const TrainOptions&, SearchParts, PythonMetricFn, const LayerKind&,
                    std::optional<RunConfig>>(),
           "model_dir"_a, "options"_a, "parts"_a, "metric_fn"_a.none(), "layer_kind"_a,
           "config"_a.none())
      .def_prop_ro("model_dir", &BoundEstimator::model_dir)
      .def("get_default_checkpoint", &BoundEstimator::GetDefaultCheckpoint)
      .def("get_latest_checkpoint", &BoundEstimator::GetLatestCheckpoint)
      .def("train", &BoundEstimator::Train, "input"_a, "spec"_a, "eval_input"_a.none(),
           "eval_spec"_a, "label_source_names"_a.none(), ReleaseGil())
      .def("evaluate", &BoundEstimator::Evaluate, "input"_a, "call_options"_a, ReleaseGil())
      .def("predict", &BoundEstimator::Predict, "input"_a, "call_options"_a)
      .def("export_saved_model", &BoundEstimator::ExportSavedModel, "export_dir_base"_a,
           "checkpoint"_a.none());
}

}  // namespace adagrow::python

NB_MODULE(_core, core) {  // NOLINT(performance-unnecessary-value-param)
  using namespace adagrow::python;
  nb::set_leak_warnings(false);  // The warnings would list every model still alive at exit.
  nb::register_exception_translator(TranslateException);
  core.attr("version") = adagrow::GetVersion();
  BindOptions(core);
  BindFrames(core);
  BindRuntime(core);
  BindSearch(core);
  BindModel(core);
  BindEstimator(core);
  BindServer(core);
}
