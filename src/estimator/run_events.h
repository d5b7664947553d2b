// Writes the TensorBoard event files of a training run.
#pragma once

#include <map>
#include <set>

#include "adagrow/adanet_options.h"
#include "adagrow/events.h"
#include "adagrow/iteration.h"

namespace adagrow {

/// Returns the text summaries of an evaluation by tag: `architecture/adanet/ensembles`, such as
/// "| linear | 1_layer_dnn |".
[[nodiscard]] std::map<std::string, std::string> BuildTextSummaries(const Ensemble& ensemble);

/// Writes one run's event files: at the top level, and for each subnetwork and candidate.
class RunEventWriter {
 public:
  /// Marks events that a killed run wrote after `restored_step`, so that readers discard them.
  RunEventWriter(std::filesystem::path model_dir, const AdanetOptions& options,
                 const TimeSource& time_source, int64_t restored_step);

  /// Writes and flushes all buffered events. Nothing is written before the first call.
  void EnableWrites();

  void AddScalars(int64_t step, Metrics scalars) {
    AddSummary(step, {.scalars = std::move(scalars)});
  }
  /// `loss` is the training loss of `step`.
  void AddTrainingSummaries(int64_t step, double loss, const Iteration& iteration);
  /// Adds the subnetwork and candidate summaries of a finished k-fold iteration.
  void AddKFoldSummaries(int64_t step, const IterationReport& report);
  /// Writes the metrics of each subnetwork and candidate to `eval_subdirectory` of its event
  /// directory.
  void AddEvaluationSummaries(
      int64_t step, const std::string& eval_subdirectory, const IterationResults& results,
      const std::function<Metrics(const std::shared_ptr<const Member>&)>& evaluate_subnetwork,
      const std::function<Metrics(const Ensemble&)>& evaluate_candidate);
  /// Flushes all writers and closes those of the finished iteration.
  void EndIteration();

 private:
  /// Lets a buffered event keep the timestamp at which it was added.
  struct EventTimeSource final : TimeSource {
    explicit EventTimeSource(const TimeSource& wrapped_source) : source(wrapped_source) {}
    [[nodiscard]] double GetMonotonicTime() const override { return source.GetMonotonicTime(); }
    [[nodiscard]] double GetUnixTime() const override {
      return unix_time_override ? *unix_time_override : source.GetUnixTime();
    }

    const TimeSource& source;
    std::optional<double> unix_time_override;
  };
  struct BufferedEvent {
    double unix_time = 0;
    int64_t step = 0;
    Summary summary;
  };

  void AddSummary(int64_t step, Summary summary);
  void AddSummaryIfEnabled(int64_t step, Summary summary);
  EventWriter& GetOrCreateWriter(const std::string& directory);

  std::filesystem::path model_dir_;
  bool writes_ensemble_summaries_;
  bool writes_subnetwork_summaries_;
  EventTimeSource time_source_;
  int64_t restored_step_;
  bool are_writes_enabled_ = false;
  std::vector<BufferedEvent> buffered_events_;
  std::set<std::string> started_directories_;  ///< The directories that this run has written to.
  std::map<std::string, EventWriter> writers_;
};

}  // namespace adagrow
