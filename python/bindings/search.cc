// Bindings for networks, builders, generators, strategies and ensemblers.
#include "adagrow/search.h"

#include "adagrow/hooks.h"
#include "adagrow/search_spaces.h"
#include "estimator/training_inputs.h"
#include "python/bindings/bindings.h"
#include "python/bindings/callback_adapters.h"
#include "python/bindings/external.h"
#include "support/parse_enum.h"

namespace adagrow::python {
namespace {

using StringRef = const std::string&;

/// Binds the enum `field` as a string property that holds the enumerator's name.
template <class Class, NamedEnum Enum>
void BindEnumProperty(nb::class_<Class>& type, const char* name, Enum Class::* field) {
  type.def_prop_rw(
      name, [field](const Class& self) { return std::string(GetEnumName(self.*field)); },
      [field](Class& self, StringRef enum_name) { self.*field = ParseEnum<Enum>(enum_name); });
}

/// An input table, or the training rows if default-constructed.
struct BoundInput {
  BoundInput() = default;
  BoundInput(const DataSource& source, const TrainOptions& options)
      : input(std::make_shared<const Table>(
            ReadInputTable(TakeData(source, options), options.read, options.threads))) {}

  Input input = InputRows::kTraining;
};

void BindNetwork(nb::module_& core) {
  const nb::class_<Value> value(core, "Value");
  nb::class_<InputOptions> inputs(core, "InputOptions");
  inputs.def(nb::init<>())
      .def_rw("scale_numbers", &InputOptions::scale_numbers)
      .def_rw("embedding_width", &InputOptions::embedding_width)
      .def_rw("category_width", &InputOptions::category_width)
      .def_rw("category_dropout", &InputOptions::category_dropout);
  BindEnumProperty(inputs, "embedding", &InputOptions::embedding);
  nb::class_<DenseOptions> dense(core, "DenseOptions");
  dense.def(nb::init<>())
      .def_rw("dropout", &DenseOptions::dropout)
      .def_rw("gain", &DenseOptions::gain);
  BindEnumProperty(dense, "activation", &DenseOptions::activation);
  nb::class_<Network>(core, "Network")
      .def("add_inputs", &Network::Inputs)
      .def("add_field_embeddings",
           [](Network& network, StringRef name, size_t width, float dropout) {
             return network.AddFieldEmbeddings(name, {width, dropout});
           })
      .def("add_wide_linear", &Network::AddWideLinear)
      .def("add_factorization_machine", &Network::AddFactorizationMachine)
      .def("add_product", &Network::AddProduct)
      .def("add_gate", &Network::AddGate)
      .def("add_dense", &Network::Dense)
      .def("add_concat", &Network::Concat)
      .def("add_sum", &Network::Sum);
  nb::class_<Member>(core, "Member")
      .def_ro("name", &Member::name)
      .def_ro("builder_name", &Member::builder_name)
      .def_ro("iteration", &Member::iteration)
      .def_ro("complexity", &Member::complexity)
      .def_ro("shared", &Member::shared)
      .def("link_into", &Member::LinkInto);
  nb::class_<Ensemble>(core, "Ensemble")
      .def_ro("name", &Ensemble::name)
      .def_ro("members", &Ensemble::members)
      .def_ro("mixture", &Ensemble::mixture)
      .def_ro("loss", &Ensemble::loss)
      .def_ro("adanet_loss", &Ensemble::adanet_loss)
      .def("get_weight", &Ensemble::WeightOf)
      .def("get_bias", &Ensemble::bias);
}

using ValueOrHeadMap = std::variant<Value, std::map<std::string, Value>>;

PerHead ToPerHead(const ValueOrHeadMap& values) {
  return std::visit([](const auto& value) { return PerHead(value); }, values);
}

void BindSubnetwork(nb::module_& core) {
  using ComplexityFn = std::function<double(NumpyArray<float>)>;
  using SummariesFn = std::function<Metrics(NumpyArray<float>, NumpyArray<float>)>;
  nb::class_<Subnetwork>(core, "Subnetwork")
      .def("__init__",
           [](Subnetwork* self, Network network, const ValueOrHeadMap& logits,
              const ValueOrHeadMap& last_layer) {
             new (self) Subnetwork{std::move(network), ToPerHead(logits), ToPerHead(last_layer)};
           })
      .def_rw("shared", &Subnetwork::shared)
      .def_rw("hparams", &Subnetwork::hparams)
      .def("set_complexity", [](Subnetwork& self, double constant) { self.complexity = constant; })
      .def("set_complexity_fn",
           [](Subnetwork& self, ComplexityFn function) {
             self.complexity = [function = std::move(function)](ConstMatrixView last_layer) {
               const nb::gil_scoped_acquire gil;
               return function(ToNumpyArray(ToMatrix(last_layer)));
             };
           })
      .def("set_summaries",
           [](Subnetwork& self, SummariesFn function) {
             self.summaries = [function = std::move(function)](auto logits, auto last_layer) {
               const nb::gil_scoped_acquire gil;
               return function(ToNumpyArray(ToMatrix(logits)), ToNumpyArray(ToMatrix(last_layer)));
             };
           })
      .def("set_initial_weights", [](Subnetwork& self, StringRef name, const FloatArray& values) {
        self.initial_weights[name] = ToMatrix(ToMatrixView(values));
      });
  nb::class_<Report>(core, "BuilderReport").def(nb::init<Scalars, Scalars, Metrics>());
  nb::class_<MaterializedReport>(core, "MaterializedReport",
                                 "The report of one subnetwork of an earlier iteration.")
      .def_ro("iteration_number", &MaterializedReport::iteration_number)
      .def_ro("name", &MaterializedReport::name)
      .def_ro("hparams", &MaterializedReport::hparams)
      .def_ro("attributes", &MaterializedReport::attributes)
      .def_ro("metrics", &MaterializedReport::metrics)
      .def_ro("included_in_final_ensemble", &MaterializedReport::included_in_final_ensemble);
}

using BatchLossFn = std::function<std::pair<double, FloatArray>(
    NumpyArray<float> logits, NumpyArray<float> labels, NumpyArray<float> weights,
    NumpyArray<float> ensemble_logits)>;

void SetLoss(TrainOpSpec& spec, BatchLossFn function) {
  spec.loss = [function = std::move(function)](ConstMatrixView logits, const Batch& batch,
                                               MatrixView out) {
    const nb::gil_scoped_acquire gil;
    const auto [loss, gradient] =
        function(ToNumpyArray(ToMatrix(logits)), ToNumpyArray(ToMatrix(batch.targets.labels)),
                 ToNumpyArray(ToMatrix(batch.targets.weights)),
                 ToNumpyArray(ToMatrix(batch.ensemble_logits)));
    if (gradient.shape(0) != out.rows || gradient.shape(1) != out.columns) {
      ThrowInputError(
          "loss returned a gradient of shape ({}, {}); expected ({}, {}), the shape of the logits",
          gradient.shape(0), gradient.shape(1), out.rows, out.columns);
    }
    CopyRows(ToMatrixView(gradient), out);
    return loss;
  };
}

void BindTraining(nb::module_& core) {
  nb::class_<OptimizerSpec> optimizer(core, "Optimizer");
  optimizer.def(nb::init<>())
      .def_rw("learning_rate", &OptimizerSpec::learning_rate)
      .def_rw("weight_decay", &OptimizerSpec::weight_decay)
      .def_rw("beta1", &OptimizerSpec::beta1)
      .def_rw("beta2", &OptimizerSpec::beta2)
      .def_rw("epsilon", &OptimizerSpec::epsilon)
      .def_rw("initial_accumulator", &OptimizerSpec::initial_accumulator)
      .def_rw("l1", &OptimizerSpec::l1)
      .def_rw("warmup", &OptimizerSpec::warmup)
      .def_rw("averaging", &OptimizerSpec::averaging);
  BindEnumProperty(optimizer, "kind", &OptimizerSpec::kind);
  BindEnumProperty(optimizer, "schedule", &OptimizerSpec::schedule);
  nb::class_<BoundInput>(core, "Input")
      .def(nb::init<>())
      .def(nb::init<const DataSource&, const TrainOptions&>(), "source"_a, "options"_a);
  nb::class_<TrainOpSpec>(core, "TrainOp")
      .def(nb::init<>())
      .def_rw("optimizer", &TrainOpSpec::optimizer)
      .def_rw("against_ensemble", &TrainOpSpec::against_ensemble)
      .def_rw("hooks", &TrainOpSpec::hooks)
      .def_rw("batch_size", &TrainOpSpec::batch_size)
      .def_rw("epochs", &TrainOpSpec::epochs)
      .def_rw("patience", &TrainOpSpec::patience)
      .def("set_loss", SetLoss);
  nb::class_<DnnStyle> style(core, "DnnStyle");
  style.def(nb::init<>())
      .def_rw("dropout", &DnnStyle::dropout)
      .def_rw("train_op", &DnnStyle::train_op);
  BindEnumProperty(style, "activation", &DnnStyle::activation);
}

void BindExternal(nb::module_& core) {
  using PredictFn = std::function<FloatArray(StringRef, uint64_t, NumpyArray<float>)>;
  nb::class_<ExternalTask>(core, "ExternalTask")
      .def("take_columns",
           [](ExternalTask& task) { return ToNumpyArray(std::exchange(task.columns, {})); })
      .def("get_labels", [](const ExternalTask& task) { return ToNumpyArray(task.labels.values); })
      .def("get_weights",
           [](const ExternalTask& task) { return ToNumpyArray(task.labels.weights); })
      .def("is_cancelled", [](const ExternalTask& task) { return task.is_cancelled(); })
      .def_ro("numeric_feature_count", &ExternalTask::numeric_feature_count)
      .def_ro("cardinalities", &ExternalTask::cardinalities)
      .def_ro("class_count", &ExternalTask::class_count)
      .def_ro("seed", &ExternalTask::seed);
  nb::class_<LayerKind>(core, "LayerKind")
      .def_static("make_external", [](decltype(ExternalModelCallbacks::validate) validate,
                                      PredictFn predict) {
        return MakeExternalLayerKind(
            {std::move(validate),
             [predict = std::move(predict)](StringRef name, uint64_t token, Matrix columns) {
               const nb::gil_scoped_acquire gil;
               return ToMatrix(
                   ToMatrixView(predict(name, token, ToNumpyArray(std::move(columns)))));
             }});
      });
}

void BindBuilders(nb::module_& core) {
  using Callbacks = BuilderCallbacks;
  nb::class_<BuildContextCopy>(core, "BuildContext")
      .def("make_network", [](const BuildContextCopy& context) { return Network(context.layout); })
      .def_ro("logits_dimension", &BuildContextCopy::logits_dimension)
      .def_ro("iteration_number", &BuildContextCopy::iteration_number)
      .def_ro("heads", &BuildContextCopy::heads)
      .def_prop_ro("previous_ensemble",
                   [](const BuildContextCopy& self) { return self.previous_ensemble; });
  nb::class_<Builder>(core, "Builder")
      .def_static(
          "from_callbacks",
          [](std::string name, decltype(Callbacks::build) build,
             decltype(Callbacks::make_train_op) train_op, decltype(Callbacks::make_report) report,
             decltype(Callbacks::make_mixture_train_op) mixture_train_op,
             decltype(Callbacks::prune) prune) {
            return MakeSharedAs<const Builder, CallbackBuilder>(
                Callbacks{std::move(name), std::move(build), std::move(train_op), std::move(report),
                          std::move(mixture_train_op), std::move(prune)});
          },
          "name"_a, "build"_a, "train_op"_a, "report"_a, "mixture_train_op"_a, "prune"_a)
      .def_static("make_dnn",
                  [](std::string name, std::vector<size_t> hidden_units, DnnStyle style) {
                    return MakeSharedAs<const Builder, DnnBuilder>(
                        std::move(name), DnnSpec{std::move(hidden_units), std::move(style)});
                  })
      .def_static("make_external", MakeExternalBuilder);
}

void BindGenerators(nb::module_& core) {
  using Entry = AutoEnsembleSubestimator;
  nb::class_<Entry>(core, "PoolEntry")
      .def(nb::init<std::shared_ptr<const Builder>>())
      .def_rw("prediction_only", &Entry::prediction_only)
      .def_rw("use_last_layer", &Entry::use_last_layer)
      .def_rw("name", &Entry::name)
      .def(
          "set_train_input",
          [](Entry& entry, const BoundInput& input, std::optional<double> sample,
             std::optional<size_t> epochs) { entry.train_input = {input.input, sample, epochs}; },
          "input"_a, "sample"_a.none(), "epochs"_a.none());
  nb::class_<Generator>(core, "Generator")
      .def_static("from_callback",
                  MakeSharedAs<const Generator, CallbackGenerator, CallbackGenerator::GenerateFn>)
      .def_static("make_pool", MakeSharedAs<const Generator, AutoEnsembleGenerator,
                                            std::function<AutoEnsembleGenerator::List(size_t)>>)
      .def_static("make_simple_dnn", [](size_t layer_size, size_t initial_layer_count,
                                        bool learn_mixture_weights, DnnStyle style) {
        return MakeSharedAs<const Generator, SimpleDnnGenerator>(SimpleDnnOptions{
            layer_size, initial_layer_count, learn_mixture_weights, std::move(style)});
      });
}

void BindEnsembles(nb::module_& core) {
  using Regularized = ComplexityRegularizedOptions;
  nb::class_<Proposal>(core, "Proposal")
      .def(nb::init<std::string, std::vector<size_t>, std::vector<size_t>>())
      .def_ro("name", &Proposal::name)
      .def_ro("new_builders", &Proposal::new_builders)
      .def_ro("kept_members", &Proposal::kept_members);
  nb::class_<Strategy>(core, "Strategy")
      .def_static("from_callback",
                  MakeSharedAs<const Strategy, CallbackStrategy, CallbackStrategy::ProposeFn>)
      .def_static("make_solo", MakeSharedAs<const Strategy, SoloStrategy>)
      .def_static("make_grow", MakeSharedAs<const Strategy, GrowStrategy>)
      .def_static("make_all", MakeSharedAs<const Strategy, AllStrategy>)
      .def_static("make_prune", MakeSharedAs<const Strategy, PruneStrategy>)
      .def(
          "propose",
          [](const Strategy& strategy, const std::vector<std::string>& names, size_t member_count) {
            // The count suffices for every strategy but `PruneStrategy`, which reads the weights.
            return strategy.Propose(names, {.members = Members(member_count)});
          },
          "names"_a, "member_count"_a);
  nb::class_<Regularized> options(core, "RegularizedOptions");
  options.def(nb::init<>())
      .def_rw("optimizer", &Regularized::optimizer)
      .def_rw("mixture_weight_initializer", &Regularized::mixture_weight_initializer)
      .def_rw("warm_start_mixture_weights", &Regularized::warm_start_mixture_weights)
      .def_rw("adanet_lambda", &Regularized::adanet_lambda)
      .def_rw("adanet_beta", &Regularized::adanet_beta)
      .def_rw("use_bias", &Regularized::use_bias)
      .def_rw("name", &Regularized::name);
  BindEnumProperty(options, "mixture_weight_type", &Regularized::mixture_weight_type);
  nb::class_<Ensembler>(core, "Ensembler")
      .def_static("make_regularized",
                  MakeSharedAs<const Ensembler, ComplexityRegularizedEnsembler, Regularized>)
      .def_static("make_mean", MakeSharedAs<const Ensembler, MeanEnsembler, bool, std::string>)
      .def_static("make_exact",
                  MakeSharedAs<const Ensembler, ExactEnsembler, double, double, std::string>);
}

void BindSearchParts(nb::module_& core) {
  using StepLimit = std::optional<size_t>;
  nb::class_<SearchParts>(core, "SearchParts")
      .def(nb::init<>())
      .def_rw("subnetwork_generator", &SearchParts::subnetwork_generator)
      .def_rw("external_candidates", &SearchParts::external_candidates)
      .def_rw("ensemble_strategies", &SearchParts::ensemble_strategies)
      .def_rw("ensemblers", &SearchParts::ensemblers)
      .def(
          "set_evaluator",
          [](SearchParts& parts, const BoundInput& input, StringRef metric, StringRef objective,
             StepLimit steps) {
            parts.evaluator = std::make_shared<Evaluator>(input.input, metric,
                                                          ParseEnum<Objective>(objective), steps);
          },
          "input"_a, "metric"_a, "objective"_a, "steps"_a.none())
      .def(
          "set_report_materializer",
          [](SearchParts& parts, const BoundInput& input, StepLimit steps) {
            parts.report_materializer = std::make_shared<ReportMaterializer>(input.input, steps);
          },
          "input"_a, "steps"_a.none())
      .def("set_step_combiner",
           [](SearchParts& parts, std::function<size_t(std::vector<size_t>)> combine) {
             parts.global_step_combiner_fn = [combine = std::move(combine)](auto steps) {
               return combine({steps.begin(), steps.end()});
             };
           });
}

}  // namespace

void BindSearch(nb::module_& core) {
  BindNetwork(core);
  BindSubnetwork(core);
  BindTraining(core);
  BindExternal(core);
  BindBuilders(core);
  BindGenerators(core);
  BindEnsembles(core);
  BindSearchParts(core);
}

}  // namespace adagrow::python
