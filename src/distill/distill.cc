#include "adagrow/distill.h"

#include <numeric>

#include "distill/distill_options.h"
#include "distill/model_profile.h"
#include "distill/row_synthesizer.h"
#include "distill/student.h"
#include "ensemble/ensemble_outputs.h"
#include "ensemble/member_graph.h"
#include "estimator/checkpoint_update.h"
#include "estimator/model_input.h"
#include "estimator/monotone_constraints.h"
#include "estimator/training_inputs.h"
#include "explain/feature_groups.h"
#include "features/column_inference.h"
#include "heads/head_diagnostics.h"
#include "nn/layer_kinds.h"
#include "options/option_schema.h"
#include "runtime/runtime_factories.h"
#include "search/search_loop.h"
#include "storage/manifest.h"
#include "storage/model_directory.h"
#include "support/file_system.h"
#include "support/parallel.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/time_limit.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

void ValidateDistillOptions(TrainOptions options) {
  const TrainOptions defaults;
  for (const OptionSpec& spec : GetOptionSchema()) {
    if (AppliesToDistill(spec)) continue;
    if (spec.GetEntryCount(options) != spec.GetEntryCount(defaults) ||
        (spec.GetEntryCount(defaults) > 0 &&
         spec.GetValues(options, 0) != spec.GetValues(defaults, 0)))
      ThrowInputError("{} does not apply to distillation; leave it unset", spec.GetDisplayName(0));
  }
  options.label = "the teacher's outputs";
  ValidateTrainOptions(options);
}

void ValidateStudentDirectory(const fs::path& directory, bool overwrite) {
  if (directory.empty()) ThrowInputError("--model-dir is empty; expected a directory path");
  ValidatePath(directory, "--model-dir");
  if (overwrite ||
      (!PathExists(directory / kManifestName) && !PathExists(directory / "checkpoint")))
    return;
  ThrowInputError(
      "{} already contains a model; set --overwrite to replace it, or use another --model-dir",
      MakePrintable(directory.string()));
}

/// Returns the teacher's pipeline, with hashed ids replaced by a vocabulary of the values in
/// `table`. Hashed ids would need an embedding table of the teacher's size, only part of which is
/// trained.
FeaturePipeline MakeStudentPipeline(const FeaturePipeline& teacher, const Table& table) {
  std::vector<ColumnSpec> specs = teacher.columns();
  const std::vector<const Column*> input_columns = teacher.FindColumns(table);
  for (size_t i = 0; i < specs.size() && !teacher.hashed_vocabularies().empty(); ++i) {
    if (specs[i].kind != ColumnKind::kCategorical || input_columns[i] == nullptr) continue;
    specs[i].vocabulary =
        InferColumn(table, *input_columns[i], ColumnKind::kCategorical, {}).vocabulary;
  }
  return FeaturePipeline(std::move(specs), teacher.feature_columns());
}

/// Returns an untrained checkpoint with the teacher's label, columns and target encodings.
Checkpoint MakeUntrainedStudent(const Model& teacher, const Table& table) {
  const InferenceModel& model = teacher.inference_model();
  Checkpoint student{
      .model = {.label = model.label, .pipeline = MakeStudentPipeline(model.pipeline, table)},
      .training = {.provenance = teacher.training_state().provenance}};
  if (model.target_encodings) student.model.SetTargetEncodings(*model.target_encodings);
  Provenance& provenance = student.training.provenance;
  std::erase_if(provenance.settings, [](const auto& entry) { return entry.first != "monotone"; });
  provenance.settings[kDistilledSetting] = {"set"};
  provenance.training_mode = TrainingMode::kKFold;
  provenance.unlabelled_row_count = provenance.validation_row_count = 0;
  provenance.fold_count = 1;
  provenance.split_column.reset();
  return student;
}

/// Holds the state of a distillation. Distill calls the public methods in declaration order.
class Distiller {
 public:
  Distiller(const Model& teacher, const Table& table, const TrainOptions& options,
            const TrainCallbacks& callbacks, const TimeLimit& time_limit)
      : time_limit_(time_limit),
        teacher_(teacher.inference_model()),
        options_(options),
        callbacks_(callbacks),
        predict_options_(GetPredictOptions(options)),
        checkpoint_(MakeUntrainedStudent(teacher, table)) {
    problem_.layout = student_.pipeline.layout();
    problem_.head = MakeStudentHead(teacher_.label.head());
    if (const auto entry = training_.provenance.settings.find("monotone");
        entry != training_.provenance.settings.end())
      problem_.monotone_constraints = ParseMonotoneConstraints(entry->second, student_);
  }

  /// Encodes and checks the validation rows up front, so that invalid input fails before training.
  void ValidateEvaluationRows(const Table& table, const Table& validation) const {
    const Labels labels = student_.Encode(validation, predict_options_).labels;
    if (student_.label.head().ComputeTotalWeight(labels.AsView()) <= 0)
      ThrowInputError("{} has no labelled row with a positive weight; expected at least 1",
                      validation.DescribeSources());
    if (validation.row_count() != table.row_count()) return;
    const Features validation_features = student_.Transform(validation, predict_options_);
    const Features training_features = student_.Transform(table, predict_options_);
    if (validation_features.numeric != training_features.numeric ||
        validation_features.categorical != training_features.categorical ||
        !std::ranges::equal(std::as_bytes(std::span(validation_features.id_lists.ids)),
                            std::as_bytes(std::span(training_features.id_lists.ids))))
      return;
    ThrowInputError(
        "--valid has the same rows as {}, which would bias both models' metrics; use rows that "
        "neither model is trained on",
        table.DescribeSources());
  }

  /// Builds the training set: real rows, then synthetic rows, of which the last are held out.
  void BuildTrainingSet(const Table& table) {
    constexpr size_t kBlockRows = 16'384;
    constexpr size_t kMaxHeldOutRows = 10'000;
    const FeatureLayout& layout = problem_.layout;
    const Features real_features = student_.Transform(table, predict_options_);
    const size_t target_row_count =
        ComputeSyntheticRowCount(options_.preset, table.row_count(),
                                 1 + layout.numeric_feature_count + layout.cardinalities.size() +
                                     layout.target_encoding_count +
                                     (2 * real_features.id_lists.ids.size() / table.row_count()));
    training_.provenance.row_count = table.row_count();
    student_.reference_rows = std::make_shared<Weights>(
        MakeReferenceRows(student_.pipeline, real_features, options_.seed));
    if (callbacks_.on_start) callbacks_.on_start(checkpoint_.BuildReport());
    auto examples = std::make_shared<Examples>(layout, table.row_count() + target_row_count,
                                               problem_.head.label_width());
    WriteLabelledRows(table, 0, *examples);
    RowSynthesizer synthesizer(table, student_.pipeline, real_features, options_.seed);
    while (synthetic_row_count_ < target_row_count &&
           (synthetic_row_count_ == 0 || !time_limit_.HasElapsed(0.3))) {
      const size_t block_row_count = std::min(kBlockRows, target_row_count - synthetic_row_count_);
      WriteLabelledRows(synthesizer.GenerateRows(block_row_count),
                        table.row_count() + synthetic_row_count_, *examples);
      synthetic_row_count_ += block_row_count;
    }
    std::vector<size_t> rows(table.row_count() + synthetic_row_count_);
    std::ranges::iota(rows, 0);
    problem_.training =
        synthetic_row_count_ == target_row_count ? examples : SelectExamples(*examples, rows);
    const auto split =
        rows.end() - static_cast<ptrdiff_t>(std::min(synthetic_row_count_ / 10, kMaxHeldOutRows));
    problem_.training_mode = TrainingMode::kKFold;
    problem_.folds = {{.training = {rows.begin(), split}, .held_out = {split, rows.end()}}};
    problem_.compute_target_encodings = [this](std::span<const size_t> /*sources*/, size_t width) {
      return ToMatrix(problem_.training->features.target_encodings.AsView().SliceColumns(0, width));
    };
  }

  void TrainStudent(const Hooks& hooks, const fs::path& directory) {
    SearchLoop search_loop(BuildStudentSearch(options_, problem_), problem_,
                           {.thread_count = ResolveThreadCount(options_.threads),
                            .deadline = time_limit_.GetDeadline(0.9),
                            .on_progress = callbacks_.on_progress},
                           {}, {});
    Session session(
        hooks, {.model_dir = directory, .log = callbacks_.on_log, .warn = callbacks_.on_warning});
    training_.stop_reason = search_loop.Run(session, [&] {
      student_.ensemble = search_loop.state().ensemble;
      training_.history = search_loop.state().history;
      training_.global_step = search_loop.global_step();
      if (callbacks_.on_commit) callbacks_.on_commit(checkpoint_.BuildReport());
    });
    session.End();
    if (training_.history.empty())
      throw std::runtime_error(
          "training stopped before a student was finished, so nothing was written: " +
          training_.stop_reason);
    if (IsInterruption(training_.stop_reason) && search_loop.end_reason().empty() &&
        HasCheckpoint(directory)) {
      throw std::runtime_error(
          fmt::format("distillation was interrupted, so {} keeps its previous model: {}",
                      MakePrintable(directory.string()), training_.stop_reason));
    }
  }

  /// Computes the student's divergence from the teacher, and drops state that only training needs.
  Distillation FinalizeStudent() {
    const Fold& fold = problem_.folds.front();
    const auto held_out = SelectExamples(*problem_.training, fold.held_out);
    const Head& head = problem_.head;
    const ConstMatrixView held_out_teacher_logits =
        teacher_logits_.AsView().SliceRows(fold.held_out.front(), held_out->row_count());
    student_.CachePredictor();
    const double divergence =
        head.ComputeAverageLoss(
            student_.ComputeLogits(held_out->features.AsView(), predict_options_.threads),
            held_out->labels.AsView()) -
        head.ComputeAverageLoss(held_out_teacher_logits, held_out->labels.AsView());
    bool reads_target_encodings = false;
    for (const auto& member : CollectWithAncestors({student_.ensemble.mixture})) {
      std::const_pointer_cast<Member>(member)->out_of_fold_logits = {};
      for (const Network::Node& node : member->network->nodes())
        reads_target_encodings =
            reads_target_encodings || node.settings.contains(kTargetEncodingCountSetting);
    }
    if (!reads_target_encodings) {
      student_.target_encodings.reset();
      student_.pipeline.ReserveTargetEncodings(0, 0);
    }
    return {.model = GetModel(),
            .synthetic_row_count = synthetic_row_count_,
            .compared_row_count = held_out->row_count(),
            .divergence = head.ConvertLossToScore(std::max(divergence, 0.0)),
            .divergence_name = head.GetScoreName()};
  }

  /// Stores the validation metrics, diagnostics and feature importance that `inspect` shows.
  void RecordValidationResults(const Table& validation, const Metrics& metrics) {
    constexpr size_t kMinRowsForImportance = 30;
    constexpr size_t kMaxRowsForImportance = 5000;
    const Examples examples = student_.Encode(validation, predict_options_);
    training_.metrics = metrics;
    training_.diagnostics = ComputeHeadDiagnostics(
        student_.label.head(),
        student_.ComputeLogits(examples.features.AsView(), predict_options_.threads),
        examples.labels.AsView());
    if (examples.row_count() >= kMinRowsForImportance && !time_limit_.HasElapsed(0.95))
      training_.importance =
          GetModel().MeasureImportance(validation, predict_options_, kMaxRowsForImportance);
    training_.provenance.validation_row_count = examples.row_count();
    training_.provenance.row_count += examples.row_count();
  }

  void SaveStudent(ModelDirectory& directory) {
    directory.BeginNewRun(options_.overwrite);
    if (directory.TryReplacePreviousRun(checkpoint_)) directory.Save(checkpoint_, {});
  }

  [[nodiscard]] Model GetModel() const { return ToModel(checkpoint_); }

 private:
  [[nodiscard]] std::shared_ptr<Examples> SelectExamples(const Examples& examples,
                                                         std::span<const size_t> rows) const {
    auto selected =
        std::make_shared<Examples>(problem_.layout, rows.size(), problem_.head.label_width());
    selected->Gather(examples, rows);
    return selected;
  }

  /// Writes the rows of `table` to `examples` from `first_row` on, labelled by the teacher.
  void WriteLabelledRows(const Table& table, size_t first_row, Examples& examples) {
    const size_t row_count = table.row_count();
    const Features teacher_features = teacher_.Transform(table, predict_options_);
    // A teacher that was just trained, and not loaded from disk, may lack `bin_coordinates`.
    const bool can_reuse_features =
        teacher_features.bin_coordinates.columns() == examples.features.bin_coordinates.columns() &&
        teacher_features.pretrained_logits.columns() == 0 &&
        teacher_.pipeline.hashed_vocabularies().empty();
    const Features student_features = can_reuse_features
                                          ? Features(problem_.layout, 0)
                                          : student_.Transform(table, predict_options_);
    for (size_t r = 0; r < row_count; ++r)
      CopyFeatureRow(can_reuse_features ? teacher_features : student_features, r, examples.features,
                     first_row + r);
    CopyRows(teacher_features.target_encodings,
             examples.features.target_encodings.AsView().SliceRows(first_row, row_count));
    if (first_row == 0) teacher_logits_ = Matrix(examples.row_count(), problem_.head.dimension());
    const MatrixView logits = teacher_logits_.AsView().SliceRows(first_row, row_count);
    CopyRows(teacher_.ComputeLogits(teacher_features.AsView(), predict_options_.threads), logits);
    WriteSoftLabels(problem_.head, logits,
                    examples.labels.values.AsView().SliceRows(first_row, row_count));
  }

  TimeLimit time_limit_;
  const InferenceModel& teacher_;
  const TrainOptions& options_;
  const TrainCallbacks& callbacks_;
  PredictOptions predict_options_;
  Checkpoint checkpoint_;  ///< The student's.
  InferenceModel& student_ = checkpoint_.model;
  TrainingState& training_ = checkpoint_.training;
  Problem problem_;
  Matrix teacher_logits_;
  size_t synthetic_row_count_ = 0;
};

}  // namespace

bool AppliesToDistill(const OptionSpec& spec) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"valid", "preset", "seed", "time_limit", "threads", "overwrite", "network.depth",
       "network.width", "network.activation", "network.embedding", "network.learning_rate",
       "network.batch_size", "network.epochs"});
  return spec.role == OptionSpec::Role::kReading || std::ranges::contains(kKeys, spec.key);
}

Distillation Distill(const Model& teacher, Data data, const fs::path& directory,
                     const TrainOptions& options, const TrainCallbacks& callbacks,
                     const Hooks& hooks) {
  ValidateDistillOptions(options);
  ValidateStudentDirectory(directory, options.overwrite);
  const TimeLimit time_limit(options.time_limit);
  Table table = ReadModelInput(teacher, std::move(data), options);
  if (table.row_count() == 0)
    ThrowInputError("{} has a header but no rows; expected at least 1", table.DescribeSources());
  for (const ColumnSpec& spec : teacher.inference_model().pipeline.columns())
    table.AddOmittedColumns({&spec.name, 1});
  Distiller distiller(teacher, table, options, callbacks, time_limit);
  std::optional<Table> validation;
  if (!options.valid.empty())
    distiller.ValidateEvaluationRows(
        table, validation.emplace(teacher.Read(options.valid, options.read, options.threads)));
  distiller.BuildTrainingSet(table);

  ModelDirectory locked_directory(directory, MakeRunConfig({}, directory), 1, GetSystemTimeSource(),
                                  callbacks.on_warning);
  ValidateStudentDirectory(directory, options.overwrite);
  distiller.TrainStudent(hooks, directory);
  Distillation result = distiller.FinalizeStudent();
  result.teacher = ProfileModel(teacher, table, validation, GetPredictOptions(options));
  result.student = ProfileModel(result.model, table, validation, GetPredictOptions(options));
  if (validation) distiller.RecordValidationResults(*validation, result.student.metrics);
  distiller.SaveStudent(locked_directory);
  result.model = distiller.GetModel();
  return result;
}

}  // namespace adagrow
