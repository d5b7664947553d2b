#include "estimator/distributed/iteration_snapshot.h"

#include "ensemble/ensemble_outputs.h"
#include "storage/load_model.h"
#include "storage/tensor_files.h"
#include "storage/training_state_json.h"

namespace adagrow {
namespace {

std::string GetSnapshotFileName(size_t snapshot_id) { return fmt::format("{}.json", snapshot_id); }

}  // namespace

size_t IterationSnapshotWriter::Write(const TrainingInputs& inputs, SearchLoop& growth,
                                      bool includes_progress) {
  const SearchState& state = growth.state();
  Iteration& iteration = *growth.iteration();
  Checkpoint snapshot = inputs.checkpoint;
  snapshot.model.ensemble =
      state.history.empty() ? BuildConstantEnsemble(inputs.problem) : state.ensemble;
  snapshot.training.history = state.history;
  snapshot.training.open_iteration.reset();
  snapshot.resume = {state.ensemble, iteration.rows_read(),
                     includes_progress && iteration.has_started()
                         ? std::optional(iteration.Save(Defer::kYes))
                         : std::nullopt};
  std::filesystem::create_directories(directory_);
  const SerializedManifest manifest = serializer_.WriteCheckpoint(snapshot);
  WriteAtomically(directory_ / GetSnapshotFileName(++last_snapshot_id_), manifest.text, Sync::kNo);
  // Keeps the previous snapshot's tensor files, which a worker may still be reading.
  std::set<std::string> referenced_files = std::exchange(last_files_, manifest.tensor_files);
  referenced_files.insert(last_files_.begin(), last_files_.end());
  RemoveTensorFiles(directory_, kResumeDirectory, referenced_files);
  return last_snapshot_id_;
}

std::string SerializeJobSignature(const TrainingInputs& inputs) {
  Provenance signature = BuildRunSignature(inputs.checkpoint, inputs.fingerprint.GetDigest());
  const auto add_limit = [&](const char* name, std::optional<size_t> limit) {
    if (limit) signature.settings[name] = {std::to_string(*limit)};
  };
  add_limit("the step limit per iteration derived from the budgets",
            inputs.search.max_iteration_steps);
  add_limit("the epoch limit derived from the budgets", inputs.search.epochs);
  return FormatProvenanceJson(signature);
}

std::string DescribeSignatureDifference(const std::string& chief_signature,
                                        const std::string& task_signature) {
  return DescribeRunDifference(ParseProvenanceJson(chief_signature),
                               ParseProvenanceJson(task_signature));
}

bool HasIterationSnapshot(const Job& job, size_t snapshot_id) {
  return std::filesystem::exists(job.directory() / "iterations" / GetSnapshotFileName(snapshot_id));
}

Iteration ReadIterationSnapshot(const Job& job, size_t snapshot_id, const TrainingInputs& inputs,
                                const ExecutionContext& context, const LoadOptions& load_options) {
  const Checkpoint snapshot =
      LoadManifest(job.directory() / "iterations" / GetSnapshotFileName(snapshot_id),
                   SerializationMode::kResume, load_options);
  const ResumeState resume = snapshot.resume.value_or(ResumeState{});
  Iteration iteration(inputs.search, inputs.problem, context,
                      {resume.winner, snapshot.training.history, resume.rows_read});
  if (resume.open_iteration) iteration.Restore(*resume.open_iteration);
  return iteration;
}

}  // namespace adagrow
