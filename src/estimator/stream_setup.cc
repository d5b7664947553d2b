#include "estimator/stream_setup.h"

#include <algorithm>

#include "estimator/incremental_training.h"
#include "estimator/option_conflicts.h"
#include "estimator/stream_inputs.h"
#include "runtime/export_directory.h"
#include "runtime/runtime_factories.h"
#include "search_spaces/streamed_search.h"
#include "storage/load_model.h"
#include "storage/manifest.h"
#include "support/file_system.h"
#include "support/memory.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "support/time_limit.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

/// Returns the `file_fingerprints` that no run before the last run of `record` has read.
std::vector<std::string> FindNewFiles(std::vector<std::string> file_fingerprints,
                                      const StreamRecord& record) {
  std::erase_if(file_fingerprints, [&](auto& fingerprint) {
    return std::ranges::contains(record.earlier_files, fingerprint);
  });
  return file_fingerprints;
}

/// Initializes a streamed run: scans the files and relates them to any existing checkpoint.
class StreamRunInitializer {
 public:
  StreamRunInitializer(const Estimator& estimator, const ModelDirectory::WarningCallback& warn)
      : estimator_(estimator),
        options_(estimator.options()),
        directory_name_(MakePrintable(estimator.model_dir().string())),
        warn_(warn) {}

  RunSetup Initialize(std::vector<DatasetFile> files, std::optional<Data> validation) && {
    for (const DatasetFile& file : files) record_.files.push_back(ComputeFileFingerprint(file));
    if (PathExists(estimator_.model_dir())) LockAndLoadCheckpoint();
    InferenceModel& model = setup_.inputs.checkpoint.model;
    Provenance& provenance = setup_.inputs.checkpoint.training.provenance;
    provenance.settings = CollectStreamSettings();
    if (previous_checkpoint_) SelectRunToResume(provenance.settings);
    if (options_.continues && (!previous_checkpoint_ || !previous_checkpoint_->training.stream))
      ThrowInputError("{} holds no streamed model to continue; remove --continue", directory_name_);
    if (previous_checkpoint_) ReconcileWithCheckpoint(files, provenance);

    const DatasetScan scan = ScanFiles(std::move(files), GetDataOptions(options_),
                                       GetScanLimits(validation.has_value()));
    RecordTruncation(scan);
    if (previous_checkpoint_) {
      InheritTransforms(scan, model);
    } else {
      FitStreamTransforms(scan, estimator_, model);
    }
    if (!options_.streaming.user.empty()) record_.user = options_.streaming.user;
    BuildStreamInputs(scan, record_, std::move(validation), estimator_, setup_.inputs);
    if (!previous_checkpoint_)
      model.pipeline.AddLeakageNotes(*setup_.inputs.problem.training, model.label.head());
    if (record_.continued_at) {
      ConfigureIncrementalTraining(GetSearchSpaceOptions(options_), setup_.inputs.problem,
                                   *record_.continued_at, record_.earlier_row_count,
                                   setup_.inputs.search);
    }
    if (estimator_.config().is_chief()) BeginRun();
    return std::move(setup_);
  }

 private:
  /// Loads the previous checkpoint. Only the chief locks the directory. Other tasks only read it,
  /// and get the chief's column specs whether or not the chief has saved since it started.
  void LockAndLoadCheckpoint() {
    const LoadOptions load_options{estimator_.setup().layers, options_.head};
    const fs::path& directory = estimator_.model_dir();
    if (estimator_.config().is_chief()) setup_.directory = LockModelDirectory(estimator_, warn_);
    if (options_.overwrite) return;
    auto checkpoint = setup_.directory ? setup_.directory->LoadNewest(load_options, warn_)
                                       : LoadCheckpointUnlocked(directory, load_options);
    if (checkpoint) previous_checkpoint_ = std::make_unique<Checkpoint>(*std::move(checkpoint));
  }

  /// Replaces the checkpoint of a pending run by the directory's model, if this run does not
  /// resume the former, and resumes or continues the latter.
  void SelectRunToResume(const Settings& settings) {
    const auto has_same_files = [&](const Checkpoint& checkpoint) {
      const StreamRecord stored = checkpoint.training.stream.value_or(StreamRecord{});
      return FindNewFiles(record_.files, stored) == stored.files;
    };
    const auto has_same_settings = [&](const Checkpoint& checkpoint) {
      return checkpoint.training.provenance.settings == settings;
    };
    if (has_same_files(*previous_checkpoint_) && has_same_settings(*previous_checkpoint_)) return;
    std::optional<Checkpoint> published = LoadModelBesidePendingRun(
        estimator_.model_dir(), {estimator_.setup().layers, options_.head});
    if (!published) return;
    discards_pending_run_ =
        options_.continues || (has_same_files(*published) && has_same_settings(*published));
    if (discards_pending_run_) *previous_checkpoint_ = *std::move(published);
  }

  /// In the automatic search the epoch count determines the schedule, so it is a setting that must
  /// match on resume, and not only a budget.
  [[nodiscard]] Settings CollectStreamSettings() const {
    Settings settings =
        CollectSettings(options_, ResolveSearchSpace(options_, estimator_.setup().search) ==
                                      SearchSpace::kAutomatic);
    settings["stream"] = {"true"};
    return settings;
  }

  /// Decides whether the run resumes or continues the previous model, and removes from `files`
  /// those that an earlier run was trained on. Throws an InputError on a mismatch, before reading
  /// rows.
  void ReconcileWithCheckpoint(std::vector<DatasetFile>& files, Provenance& provenance) {
    const StreamRecord previous_record =
        previous_checkpoint_->training.stream.value_or(StreamRecord{});
    const std::vector<std::string> file_fingerprints =
        std::exchange(record_, previous_record).files;
    const auto get_new_files = [&] { return FindNewFiles(file_fingerprints, record_); };
    is_incremental_ = options_.continues && get_new_files() != previous_record.files;
    if (is_incremental_ || previous_record.continued_at)
      InheritSettings(previous_checkpoint_->training.provenance.settings, directory_name_,
                      provenance.settings);
    if (is_incremental_) {
      record_ = BuildContinuedStreamRecord(*previous_checkpoint_, directory_name_);
      record_.files = get_new_files();
      if (record_.files.empty())
        ThrowInputError(
            "the model in {} was already trained on these files; --continue requires new files",
            directory_name_);
    } else {
      std::string difference = DescribeSettingsDifference(
          previous_checkpoint_->training.provenance.settings, provenance.settings);
      if (difference.empty() && get_new_files() != previous_record.files)
        difference = "other files; set --continue to train it on these files too";
      ValidateSameRun(difference, estimator_.model_dir());
    }
    size_t file_index = 0;
    const size_t skipped_count = std::erase_if(files, [&](auto&) {
      return std::ranges::contains(record_.earlier_files, file_fingerprints[file_index++]);
    });
    if (skipped_count > 0)
      warn_("skipped " + FormatCount(skipped_count, "file") +
            " that the model was already trained on");
  }

  /// With a time limit, the scan stops after a fifth of it, since training could not process more
  /// rows than that. A cluster has no such deadline: its tasks could not agree on the row count.
  [[nodiscard]] ScanOptions GetScanLimits(bool has_eval_input) const {
    ScanOptions limits{.needs_holdout = !has_eval_input && options_.valid.empty()};
    if (previous_checkpoint_ && !is_incremental_) {
      limits.max_rows = record_.max_rows;
    } else if (estimator_.config().num_worker_replicas() == 1) {
      limits.deadline = TimeLimit(options_.time_limit).GetDeadline(0.2);
    }
    return limits;
  }

  void RecordTruncation(const DatasetScan& scan) {
    if (!scan.is_truncated) return;
    record_.max_rows = scan.row_count;
    warn_(fmt::format(
        "the --time-limit with which this run started limits it to the first {}; to use all rows, "
        "restart with --overwrite and a larger limit",
        FormatCount(scan.row_count, "row")));
  }

  void InheritTransforms(const DatasetScan& scan, InferenceModel& model) {
    model.label = previous_checkpoint_->model.label;
    model.pretrained = previous_checkpoint_->model.pretrained;
    model.pipeline = previous_checkpoint_->model.pipeline;
    if (!is_incremental_) return;
    model.label.AllowNegativeLabelsOf(scan.sample);
    model.pipeline.FitHashedVocabularies(scan.sample, GetDataOptions(options_), scan.row_count);
    if (const auto names = FindNewlyUsableColumns(model.pipeline, scan.sample); !names.empty()) {
      warn_(fmt::format(
          "--continue cannot add features, so it ignores {}, which did not vary in the first run's "
          "files; to use them, train on all files with --overwrite",
          QuoteList(names)));
    }
  }

  /// Archives the evaluations up to `step`, so that early stopping, best exports and best
  /// checkpoints do not compare metrics computed on different data.
  void ArchiveEvaluations(int64_t step) const {
    setup_.directory->checkpoints().SetScoreMetric("");
    InvalidateExportMetrics(estimator_.model_dir());
    const fs::path eval_directory = GetEvalDirectory(options_.eval, estimator_.model_dir());
    const fs::path archived_directory = fmt::format("{}_until_{}", eval_directory.string(), step);
    // In an object store, an existing archive may be the result of an interrupted rename.
    if (!options_.eval.eval_dir && PathExists(eval_directory) &&
        (IsUri(eval_directory) || !PathExists(archived_directory)))
      RenamePath(eval_directory, archived_directory);
  }

  void BeginRun() {
    if (!setup_.directory)
      LockAndLoadCheckpoint();  // Deferred, so that invalid data creates no directory.
    if (discards_pending_run_) DiscardPendingRun(*setup_.directory, warn_);
    if (is_incremental_) {
      ArchiveEvaluations(previous_checkpoint_->training.global_step);
      MigrateModel(std::move(*previous_checkpoint_), estimator_.setup().layers,
                   setup_.inputs.checkpoint);
    } else if (previous_checkpoint_) {
      RestoreProgress(std::move(*previous_checkpoint_), estimator_.model_dir(), setup_.inputs);
    } else {
      setup_.directory->BeginNewRun(options_.overwrite);
    }
  }

  const Estimator& estimator_;
  const TrainOptions& options_;
  std::string directory_name_;
  const ModelDirectory::WarningCallback& warn_;
  RunSetup setup_;
  std::unique_ptr<Checkpoint> previous_checkpoint_;  ///< Null if the run starts from scratch.
  StreamRecord record_;
  bool discards_pending_run_ = false;
  bool is_incremental_ = false;  ///< Whether the run continues the previous model on new files.
};

}  // namespace

RunSetup InitializeStreamRun(const Estimator& estimator, const Data& input,
                             std::optional<Data> validation,
                             const ModelDirectory::WarningCallback& warn) {
  const auto* paths = std::get_if<std::vector<fs::path>>(&input.source);
  if (paths == nullptr)
    ThrowInputError("--stream requires input files, but got an in-memory table; leave it unset");
  RunSetup setup = StreamRunInitializer(estimator, warn)
                       .Initialize(ListDatasetFiles(*paths), std::move(validation));
  ReleaseFreeMemory();  // The scan's samples were just freed.
  return setup;
}

}  // namespace adagrow
