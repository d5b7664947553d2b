#include "estimator/ignored_options.h"

#include <fmt/format.h>

#include "estimator/option_conflicts.h"
#include "search/held_out_scorer.h"

namespace adagrow {
namespace {

class IgnoredOptionFinder {
 public:
  IgnoredOptionFinder(const Estimator& estimator, const Problem& problem)
      : options_(estimator.options()),
        parts_(estimator.setup().search),
        config_(estimator.config()),
        problem_(problem) {}

  void CheckSearchOptions() {
    const std::optional<SearchSpace> space = ResolveSearchSpace(options_, parts_);
    if (!CanTrainNetworks(options_))
      AddWarnings({"network.", "patience.candidate"}, "the run trains no networks");
    if (options_.network.depth == 0U && !options_.stream) {
      AddWarnings({"network.width", "network.activation", "network.dropout"},
                  "--depth 0 leaves no hidden layer");
    }
    if (options_.stream && (options_.network.depth || options_.network.width) &&
        !options_.streaming.hidden_units.empty())
      AddWarnings({"network.depth", "network.width"}, "--hidden-units replaces it");
    if (space == SearchSpace::kSimpleDnn && !options_.adanet.learn_mixture_weights.value_or(false))
      AddWarnings({"adanet.use_bias"}, "the bias is trained only with --learn-mixture-weights");
    const Patience& patience = options_.patience;
    const bool has_step_patience =
        !problem_.is_kfold() && (patience.candidate || patience.iteration || options_.stream);
    if (!has_step_patience)
      AddWarnings({"patience.check_every_steps"}, "no candidate or iteration patience is set");
    if (!has_step_patience && !patience.search && space != SearchSpace::kPaper)
      AddWarnings({"patience.min_gain"},
                  "no patience that uses it, such as --patience-search, is set");
    if (!parts_.report_materializer && !IsSectionSet(options_, "report_materializer."))
      AddWarnings({"adanet.report_dir"}, "the run has no report materializer");
    if (!HeldOutScorer::HasHeldOutRows(problem_)) {
      AddWarnings({"eval.eval_steps", "eval.throttle_secs"},
                  "the run has no rows to evaluate on; set --valid or --holdout");
    }
  }

  void CheckClusterOptions() {
    if (config_.cluster_spec().empty()) {
      AddWarnings({"cluster.", "eval.start_delay_secs"}, "the run is not part of a cluster");
      return;
    }
    const bool has_servers = config_.num_ps_replicas() > 0 || config_.device_fn();
    const Replication replication = options_.cluster.replication.value_or(
        has_servers ? Replication::kAsync : Replication::kSync);
    if (problem_.is_kfold())
      AddWarnings({"cluster.replication"}, "k-fold training distributes folds");
    if (problem_.is_kfold() || replication == Replication::kSync) {
      AddWarnings(
          {"cluster.ps_strategy", "cluster.delay_secs_per_worker", "cluster.max_worker_delay_secs"},
          "the run is not asynchronous");
    }
    if (problem_.is_kfold() || replication != Replication::kRoundRobin) {
      AddWarnings({"cluster.drop_remainder", "cluster.dedicate_parameter_servers"},
                  "the run does not use --replication round_robin");
    }
  }

  void CheckSpecs(const TrainSpec& spec, const std::optional<EvalSpec>& eval_spec) {
    if (spec.steps || spec.max_steps)
      AddWarnings({"steps", "max_steps"}, "the step limit of this call replaces it");
    if (!eval_spec) return;
    AddWarnings({"valid"}, "the evaluation input of this call replaces it");
    if (!eval_spec->exporters.empty())
      AddWarnings({"eval.exporters", "eval.exports_to_keep"},
                  "the EvalSpec's exporters replace it");
  }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void AddWarnings(OptionKeys keys, std::string_view reason) {
    for (const std::string& name : FindSetOptions(options_, keys))
      warnings_.push_back(fmt::format("{} has no effect, since {}", name, reason));
  }

  const TrainOptions& options_;
  const SearchParts& parts_;
  const RunConfig& config_;
  const Problem& problem_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> DescribeIgnoredOptions(const Estimator& estimator, const Problem& problem,
                                                const TrainSpec& spec,
                                                const std::optional<EvalSpec>& eval_spec) {
  IgnoredOptionFinder finder(estimator, problem);
  finder.CheckSearchOptions();
  finder.CheckClusterOptions();
  finder.CheckSpecs(spec, eval_spec);
  return finder.warnings();
}

}  // namespace adagrow
