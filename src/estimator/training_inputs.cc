#include "estimator/training_inputs.h"

#include <cmath>

#include "estimator/label_scaling_trial.h"
#include "estimator/monotone_constraints.h"
#include "estimator/option_conflicts.h"
#include "estimator/search_factory.h"
#include "estimator/target_encoding_setup.h"
#include "estimator/warm_start.h"
#include "explain/feature_groups.h"
#include "features/cell_parser.h"
#include "features/data_splitter.h"
#include "features/label_scaling.h"
#include "heads/decision_rule.h"
#include "model/pretrained.h"
#include "readers/decimal_mark.h"
#include "storage/load_model.h"
#include "storage/training_state_json.h"
#include "support/checksum.h"
#include "support/memory.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

void ValidateFiniteFeatures(const Table& table, const FeaturePipeline& pipeline) {
  for (const ColumnSpec& spec : pipeline.columns()) {
    if (spec.kind != ColumnKind::kNumeric) continue;
    const Column& column = table.RequireColumn(spec.name, "a feature");
    const std::vector<double> values = ParseNumbers(table, column, spec.unit).values;
    const auto non_finite =
        std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    if (non_finite == values.end()) continue;
    const auto row = static_cast<size_t>(non_finite - values.begin());
    ThrowInputError("{}: {} is not a finite number, which --debug requires",
                    table.FormatCellLocation(row, column), Quote(column.FormatCell(row)));
  }
}

/// The origin of a run's label set and feature pipeline.
struct TransformOrigin {
  const InferenceModel* stored =
      nullptr;  ///< If set, its transforms are reused and none is fitted.
  const FeaturePipeline* reference_pipeline = nullptr;  ///< A fitted pipeline takes its scalers.
  bool may_group_duplicates = true;                     ///< A resumed run keeps its folds.
};

/// Returns `encode()`. The stored transforms accepted the data of their run, so data that they
/// reject is other data.
auto ReportRejectionAsOtherData(const TransformOrigin& origin, const Estimator& estimator,
                                auto encode) {
  try {
    return encode();
  } catch (const InputError& error) {
    if (origin.stored != nullptr)
      ValidateSameRun(fmt::format("other data ({})", error.what()), estimator.model_dir());
    throw;
  }
}

/// Sets the label set of `checkpoint` and removes the unlabelled rows from `table`. Returns the
/// original indices of the remaining rows.
std::vector<size_t> SetUpLabelSet(Table& table, const Estimator& estimator,
                                  const TransformOrigin& origin, Checkpoint& checkpoint) {
  const TrainOptions& options = estimator.options();
  Provenance& provenance = checkpoint.training.provenance;
  LabelSet& label = checkpoint.model.label;
  provenance.row_count = table.row_count();
  provenance.csv_dialect = InferCsvDialect(table, options.read);
  std::vector<size_t> labelled_rows;
  if (origin.stored == nullptr) {
    label = LabelSet::Fit(table, GetDataOptions(options), &labelled_rows);
  } else {
    label = RestoreUntunedLabelSet(origin.stored->label,
                                   ResolveHeadOptions(table, GetDataOptions(options)));
    std::ignore = ReportRejectionAsOtherData(
        origin, estimator, [&] { return label.EncodeChunk(table, &labelled_rows); });
  }
  provenance.unlabelled_row_count = provenance.row_count - table.row_count();
  if (options.adanet.debug && provenance.unlabelled_row_count > 0)
    ThrowInputError(
        "--debug requires a label and a nonzero weight in every row, but one is missing in {}",
        FormatCount(provenance.unlabelled_row_count, "row"));
  return labelled_rows;
}

FeaturePipeline FitFeaturePipeline(const Table& table, const TrainOptions& options,
                                   const FeaturePipeline* reference_pipeline) {
  FeaturePipeline pipeline = FeaturePipeline::Fit(table, GetDataOptions(options));
  if (reference_pipeline != nullptr) return AlignPipeline(pipeline, *reference_pipeline);
  return pipeline;
}

/// Sets the feature pipeline of `model` and returns `table` encoded with it.
Examples SetUpAndEncodeFeatures(Table table, const Estimator& estimator,
                                const TransformOrigin& origin, InferenceModel& model) {
  const TrainOptions& options = estimator.options();
  // A stored pipeline is rebuilt, since its layout already has the features that are added below.
  model.pipeline = origin.stored == nullptr
                       ? FitFeaturePipeline(table, options, origin.reference_pipeline)
                       : FeaturePipeline(origin.stored->pipeline.columns(),
                                         origin.stored->pipeline.feature_columns());
  if (options.adanet.debug) ValidateFiniteFeatures(table, model.pipeline);
  if (!MayUseNumericEmbeddings(options, estimator.setup().search)) model.pipeline.DropBins();
  AddPretrainedModels(estimator, model);
  // Growing the columns during reading fragmented the heap, and encoding is the memory peak.
  ReleaseFreeMemory();
  Examples examples = ReportRejectionAsOtherData(origin, estimator, [&] {
    return model.Encode(std::move(table), GetPredictOptions(options));
  });
  if (origin.stored == nullptr) model.pipeline.AddLeakageNotes(examples, model.label.head());
  return examples;
}

/// Returns how the stored run compared the names of its groups, or nullopt to infer that.
std::optional<CaseMatching> GetGroupMatching(const TrainOptions& options,
                                             const TransformOrigin& origin) {
  if (origin.stored == nullptr) return {};
  for (const ColumnSpec& spec : origin.stored->pipeline.columns()) {
    if (FoldCase(spec.name) == FoldCase(options.group) &&
        spec.vocabulary.case_matching() == CaseMatching::kAll)
      return CaseMatching::kAll;
  }
  return {};
}

/// Moves the held-out rows of `examples` to `problem.validation`. `input_rows` holds the input row
/// index of each example, and is updated to match.
void SplitOffValidationRows(const Fold& split, TrainingInputs& inputs, Examples& examples,
                            std::vector<size_t>& input_rows) {
  Problem& problem = inputs.problem;
  const auto gather_rows = [&](const std::vector<size_t>& rows) {
    Examples subset(problem.layout, rows.size(), problem.head.label_width());
    subset.Gather(examples, rows);
    return subset;
  };
  problem.validation = std::make_shared<Examples>(gather_rows(split.held_out));
  examples = gather_rows(split.training);
  const auto keep_training_rows = [&](auto& values) {
    for (size_t i = 0; const size_t row : split.training) values[i++] = values[row];
    values.resize(split.training.size());
  };
  keep_training_rows(input_rows);
  for (SplitColumn& column : inputs.split_columns) keep_training_rows(column.keys);
}

/// For a run without folds: throws an InputError if an option needs held-out rows that it lacks.
void ValidateOptionsWithoutFolds(const TrainOptions& options, const Problem& problem) {
  if (!options.out_of_fold.empty()) {
    ThrowInputError(
        "--out-of-fold requires k-fold cross-validation, but this run has no folds; set --folds to "
        "2 or more");
  }
  if ((!options.group.empty() || !options.time.empty()) && !options.holdout) {
    ThrowInputError(
        "--{} selects the rows to hold out, but this run holds out none; set --holdout or --folds",
        options.time.empty() ? "group" : "time");
  }
  if (HasTunableDecisionRule(problem.head) && !problem.validation) {
    ThrowInputError(
        "--metric accuracy and f1 tune the decision rule on held-out rows, but this run has none; "
        "set --holdout, --valid or --folds");
  }
}

bool IsAutomaticSearch(const Estimator& estimator) {
  return ResolveSearchSpace(estimator.options(), estimator.setup().search) ==
         SearchSpace::kAutomatic;
}

/// Another scaling of the label, and the table's labels in it.
struct AlternativeLabels {
  LabelSet label;
  Labels labels;
};

/// Other libraries' candidates and warm-started weights expect the usual standardization.
std::optional<AlternativeLabels> ProposeAlternativeLabels(Table& table, const LabelSet& label,
                                                          const Estimator& estimator) {
  if (!IsAutomaticSearch(estimator) || !estimator.setup().search.external_candidates.empty() ||
      estimator.options().warm_start.from)
    return {};
  std::optional<LabelSet> alternative = label.ProposeAlternative(table);
  if (!alternative) return {};
  Labels labels = alternative->Encode(table);
  return AlternativeLabels{*std::move(alternative), std::move(labels)};
}

/// Creates the folds, and prepares `training` for the search.
void SetUpFolds(const DataSplitter& splitter, const TrainOptions& options, Examples& training,
                TrainingInputs& inputs) {
  Problem& problem = inputs.problem;
  if (training.row_count() == 1)
    ThrowInputError(
        "k-fold cross-validation requires at least 2 training rows, but got 1; lower --holdout");
  problem.folds = splitter.CreateFolds(inputs.checkpoint.model.label.ComputeStrata(training.labels),
                                       ChooseFoldCount(options, training.row_count()));
  problem.groups = splitter.GetGroups();
  inputs.checkpoint.training.provenance.fold_count =
      static_cast<size_t>(std::ranges::count_if(problem.folds, &Fold::is_scoring_fold));
  Matrix unclipped_labels = training.labels.values;
  if (ClipQuantileOutliers(problem.head, training.labels))
    problem.unclipped_labels = std::make_shared<Matrix>(std::move(unclipped_labels));
}

/// Sets the model's label set and feature pipeline, and fills in `inputs.problem`, except for
/// validation rows that come from a separate input.
void BuildProblem(Table table, const Estimator& estimator, const TransformOrigin& origin,
                  TrainingInputs& inputs) {
  const TrainOptions& options = estimator.options();
  InferenceModel& model = inputs.checkpoint.model;
  Problem& problem = inputs.problem;
  Provenance& provenance = inputs.checkpoint.training.provenance;
  std::vector<size_t> input_rows = SetUpLabelSet(table, estimator, origin, inputs.checkpoint);
  DataSplitter splitter(table, GetDataOptions(options), GetGroupMatching(options, origin));
  problem.training_mode = provenance.training_mode =
      ChooseTrainingMode(options, estimator.setup().search);
  const bool has_split_columns = IsAutomaticSearch(estimator) && options.time.empty();
  std::vector<SplitColumn> entity_ids;
  if (has_split_columns)
    entity_ids = ReadEntityIds(table, GetTargetColumnNames(table, GetDataOptions(options)));
  std::optional<AlternativeLabels> alternative;
  if (origin.stored == nullptr)
    alternative = ProposeAlternativeLabels(table, model.label, estimator);
  Examples training = SetUpAndEncodeFeatures(std::move(table), estimator, origin, model);
  ReleaseFreeMemory();  // The table was just freed.
  problem.layout = model.pipeline.layout();
  const std::vector<double> split_keys(std::from_range, splitter.keys());
  if (origin.may_group_duplicates && (problem.is_kfold() || options.holdout))
    splitter.GroupDuplicates(training);
  provenance.scheme = splitter.scheme();
  if (!split_keys.empty())
    provenance.split_column = options.time.empty() ? options.group : options.time;
  if (alternative &&
      IsAlternativeScalingBetter(problem.layout, training, splitter.GetGroups(), model.label.head(),
                                 alternative->label.head(), alternative->labels, options.seed)) {
    model.label = std::move(alternative->label);
    training.labels = std::move(alternative->labels);
  }
  problem.head = model.label.head();
  inputs.fingerprint.AddExamples(training);
  inputs.fingerprint.AddSplitKeys(split_keys);
  const std::vector<float> strata = model.label.ComputeStrata(training.labels);
  if (has_split_columns)
    inputs.split_columns =
        SelectSplitColumns(std::move(entity_ids), model.pipeline, training.features, strata);
  if (options.holdout)
    SplitOffValidationRows(splitter.SplitHoldout(strata, *options.holdout), inputs, training,
                           input_rows);
  if (problem.is_kfold()) SetUpFolds(splitter, options, training, inputs);
  ApplyClassWeights(problem.head, 1, training.labels);
  problem.training = std::make_shared<Examples>(std::move(training));
  if (options.out_of_fold.empty()) return;
  inputs.training_row_indices.resize(provenance.row_count);
  for (size_t row = 0; row < input_rows.size(); ++row)
    inputs.training_row_indices[input_rows[row]] = row;
}

std::shared_ptr<Examples> ReadAndEncodeExamples(Data data, const Checkpoint& checkpoint,
                                                const TrainOptions& options) {
  return std::make_shared<Examples>(checkpoint.model.Encode(
      ReadInputTable(std::move(data), checkpoint.training.provenance.WithDialectHint(options.read),
                     options.threads),
      GetPredictOptions(options)));
}

bool UsesValidationRows(const Search& search) {
  const auto reads_validation = [](const auto& part) {
    return part && part->input == Input(InputRows::kValidation);
  };
  return reads_validation(search.parts.evaluator) ||
         reads_validation(search.parts.report_materializer);
}

}  // namespace

Table ReadInputTable(Data data, const ReadOptions& options, size_t thread_count) {
  if (auto* table = std::get_if<Table>(&data.source)) return std::move(*table);
  return ReadTable(std::get<1>(data.source), options, thread_count);
}

void AddPretrainedModels(const Estimator& estimator, InferenceModel& model) {
  for (const CandidateOptions& candidate : estimator.options().candidate) {
    if (!candidate.model_dir) continue;
    const auto& pretrained = model.pretrained.emplace_back(std::make_shared<InferenceModel>(
        LoadModel(*candidate.model_dir, SerializationMode::kPredict,
                  {.layers = estimator.setup().layers})
            .model));
    ValidatePretrainedModel(*pretrained, model.label.head(), *candidate.model_dir);
    model.pipeline.ReservePretrainedLogits(pretrained->label.head().dimension());
  }
}

std::string DescribeSchemaDifference(const Checkpoint& stored, const Table& table,
                                     const Estimator& estimator) {
  const TrainOptions& options = estimator.options();
  const bool is_kfold =
      ChooseTrainingMode(options, estimator.setup().search) == TrainingMode::kKFold;
  const std::string difference = DescribeSettingsDifference(stored.training.provenance.settings,
                                                            CollectSettings(options, is_kfold));
  return difference.empty() ? DescribeColumnDifference(stored.model, table, GetDataOptions(options))
                            : difference;
}

TrainingInputs BuildTrainingInputs(Table table, std::optional<Data> validation,
                                   const Estimator& estimator,
                                   const FeaturePipeline* reference_pipeline,
                                   const Checkpoint* resumed) {
  const TrainOptions& options = estimator.options();
  TrainingInputs inputs{
      .fingerprint =
          DataFingerprint(resumed == nullptr ? 0 : resumed->training.provenance.fingerprint_seed)};
  InferenceModel& model = inputs.checkpoint.model;
  Problem& problem = inputs.problem;
  Provenance& provenance = inputs.checkpoint.training.provenance;
  if (options.holdout && validation)
    ThrowInputError("--holdout conflicts with the input of an EvalSpec");
  BuildProblem(std::move(table), estimator,
               {resumed == nullptr ? nullptr : &resumed->model, reference_pipeline,
                resumed == nullptr ||
                    resumed->training.provenance.scheme == ValidationScheme::kDistinctRows},
               inputs);
  if (!validation && !options.valid.empty()) validation.emplace(options.valid);
  if (validation)
    problem.validation = ReadAndEncodeExamples(std::move(*validation), inputs.checkpoint, options);
  if (problem.validation) provenance.validation_row_count = problem.validation->row_count();

  if (problem.is_kfold()) {
    inputs.target_encoder = AddTargetEncodings(options, model, problem);
  } else {
    ValidateOptionsWithoutFolds(options, problem);
  }
  problem.monotone_constraints = ParseMonotoneConstraints(options.monotone, model);
  provenance.settings = CollectSettings(options, /*includes_epochs=*/problem.is_kfold());
  if (validation) provenance.row_count += provenance.validation_row_count;
  FinalizeTrainingInputs(estimator, inputs);
  return inputs;
}

void FinalizeTrainingInputs(const Estimator& estimator, TrainingInputs& inputs) {
  const TrainOptions& options = estimator.options();
  InferenceModel& model = inputs.checkpoint.model;
  Problem& problem = inputs.problem;
  Provenance& provenance = inputs.checkpoint.training.provenance;
  model.reference_rows = std::make_shared<Weights>(
      MakeReferenceRows(model.pipeline, problem.training->features, options.seed));
  problem.encode = [model = model, predict_options = GetPredictOptions(options)](
                       const Table& table) { return model.Encode(table, predict_options); };
  const Search& search = inputs.search =
      BuildSearchConfig(options, estimator.setup().search, problem, [&](const auto& files) {
        auto examples = ReadAndEncodeExamples(files, inputs.checkpoint, options);
        inputs.fingerprint.AddExamples(*examples);
        return examples;
      });
  if (UsesValidationRows(search))
    inputs.fingerprint.AddExamples(*problem.ResolveInput(InputRows::kValidation));
  provenance.fingerprint = inputs.fingerprint.GetDigest();
  provenance.seed = options.seed;
  if (IsAutomaticSearch(estimator)) provenance.preset = options.preset;
  const Provenance identity{.fingerprint = provenance.fingerprint, .settings = provenance.settings};
  provenance.run_id = Checksum().Add(FormatProvenanceJson(identity)).ToHex();
  model.subnetwork_exports = search.subnetwork_exports;
}

}  // namespace adagrow
