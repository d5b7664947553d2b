#include "estimator/run_events.h"

#include <cmath>
#include <utility>

#include "search/summaries.h"

namespace adagrow {

std::map<std::string, std::string> BuildTextSummaries(const Ensemble& ensemble) {
  std::string text = "|";
  for (const auto& member : ensemble.members) text += " " + member->builder_name + " |";
  return {{"architecture/adanet/ensembles", text}};
}

RunEventWriter::RunEventWriter(std::filesystem::path model_dir, const AdanetOptions& options,
                               const TimeSource& time_source, int64_t restored_step)
    : model_dir_(std::move(model_dir)),
      writes_ensemble_summaries_(options.enable_ensemble_summaries.value_or(true)),
      writes_subnetwork_summaries_(options.enable_subnetwork_summaries.value_or(true)),
      time_source_(time_source),
      restored_step_(restored_step) {}

EventWriter& RunEventWriter::GetOrCreateWriter(const std::string& directory) {
  if (const auto found = writers_.find(directory); found != writers_.end()) return found->second;
  EventWriter& writer =
      writers_.try_emplace(directory, model_dir_ / directory, time_source_).first->second;
  // Also needed in a new directory: TensorBoard does not treat the first marker as a restart.
  if (started_directories_.insert(directory).second) writer.DiscardAfter(restored_step_);
  return writer;
}

void RunEventWriter::AddSummary(int64_t step, Summary summary) {
  if (!are_writes_enabled_) {
    buffered_events_.push_back({time_source_.GetUnixTime(), step, std::move(summary)});
    return;
  }
  EventWriter& writer = GetOrCreateWriter(summary.directory);
  writer.AddScalars(step, summary.scalars);
  for (const auto& [tag, values] : summary.histograms) writer.AddHistogram(step, tag, values);
}

void RunEventWriter::AddSummaryIfEnabled(int64_t step, Summary summary) {
  if (summary.directory.starts_with("ensemble/") ? writes_ensemble_summaries_
                                                 : writes_subnetwork_summaries_)
    AddSummary(step, std::move(summary));
}

void RunEventWriter::EnableWrites() {
  are_writes_enabled_ = true;
  for (BufferedEvent& event : std::exchange(buffered_events_, {})) {
    time_source_.unix_time_override = event.unix_time;
    AddSummary(event.step, std::move(event.summary));
  }
  time_source_.unix_time_override.reset();
  for (auto& entry : writers_) entry.second.Flush();
}

void RunEventWriter::AddTrainingSummaries(int64_t step, double loss, const Iteration& iteration) {
  AddScalars(step, {{"loss", loss},
                    {"iteration/adanet/iteration", static_cast<double>(iteration.number())}});
  if (!writes_ensemble_summaries_ && !writes_subnetwork_summaries_) return;
  for (Summary& summary : iteration.GetSummaries()) AddSummaryIfEnabled(step, std::move(summary));
}

void RunEventWriter::AddKFoldSummaries(int64_t step, const IterationReport& report) {
  for (Summary& summary : SummarizeKFoldIteration(report))
    AddSummaryIfEnabled(step, std::move(summary));
}

void RunEventWriter::AddEvaluationSummaries(
    int64_t step, const std::string& eval_subdirectory, const IterationResults& results,
    const std::function<Metrics(const std::shared_ptr<const Member>&)>& evaluate_subnetwork,
    const std::function<Metrics(const Ensemble&)>& evaluate_candidate) {
  for (const auto& subnetwork : results.subnetworks) {
    if (!writes_subnetwork_summaries_ || !subnetwork) continue;
    GetOrCreateWriter("subnetwork/" + subnetwork->name + "/" + eval_subdirectory)
        .AddScalars(step, evaluate_subnetwork(subnetwork));
  }
  for (const Ensemble& candidate : results.candidates) {
    if (!writes_ensemble_summaries_ || candidate.members.empty() ||
        std::isnan(candidate.adanet_loss))
      continue;
    EventWriter& writer = GetOrCreateWriter("ensemble/" + candidate.name + "/" + eval_subdirectory);
    writer.AddScalars(step, evaluate_candidate(candidate));
    for (const auto& [tag, text] : BuildTextSummaries(candidate)) writer.AddText(step, tag, text);
  }
  EnableWrites();
}

void RunEventWriter::EndIteration() {
  for (auto& entry : writers_) entry.second.Flush();
  std::erase_if(writers_, [](const auto& entry) { return !entry.first.empty(); });
}

}  // namespace adagrow
