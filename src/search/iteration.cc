#include "adagrow/iteration.h"

#include <cmath>
#include <set>

#include "dataset/shapes.h"
#include "ensemble/ensemble_outputs.h"
#include "ensemble/member_graph.h"
#include "search/kfold/fold_queue.h"
#include "search/reports.h"
#include "search/search_config.h"
#include "search/selection.h"
#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

/// State shared by all iterations of a search, mainly the cached outputs of frozen members.
struct SharedSearchState {
  SharedSearchState(const Search& config, const Problem& run_problem,
                    ExecutionContext execution_context)
      : search(ResolveSearchConfig(config, run_problem)),
        problem(run_problem),
        context(std::move(execution_context)),
        outputs(problem.training->features.AsView(), context.thread_count) {
    if (const auto& component = search.parts.evaluator) {
      evaluator_scorer.emplace(search, problem.head, problem.ResolveInput(component->input),
                               component->steps, context.thread_count);
      const Ensemble constant = BuildConstantEnsemble(problem);
      // Reports an unknown metric name before training starts.
      std::ignore = component->Score(constant, evaluator_scorer->ComputeMetrics(constant));
    }
    if (const auto& component = search.parts.report_materializer) {
      report_scorer.emplace(search, problem.head, problem.ResolveInput(component->input),
                            component->steps, context.thread_count);
    }
  }

  Search search;
  const Problem& problem;
  ExecutionContext context;
  OutputCache outputs;
  std::optional<Scorer> evaluator_scorer;
  std::optional<Scorer> report_scorer;
};

void ApplyWarmStart(const Search& search, std::vector<SubnetworkSpec>& specs) {
  Members subnetworks;
  for (const SubnetworkSpec& spec : specs) subnetworks.push_back(spec.untrained);
  for (size_t b = 0; Weights& weights : search.warm_start(subnetworks)) {
    weights.merge(specs.at(b).initial_weights);
    specs[b++].initial_weights = std::move(weights);
  }
}

std::vector<SubnetworkSpec> GenerateSubnetworkSpecs(const SharedSearchState& shared,
                                                    const SearchState& state) {
  const GeneratorContext context = MakeGeneratorContext(state, shared.problem);
  const Builders builders = shared.search.parts.subnetwork_generator->GenerateCandidates(context);
  if (builders.empty()) {
    ThrowInputError("the generator returned 0 builders for iteration {}; expected at least 1",
                    context.iteration_number);
  }
  if (std::ranges::contains(builders, nullptr))
    ThrowInputError("the generator returned a null builder for iteration {}",
                    context.iteration_number);
  const Members linkable_members = CollectWithAncestors({state.ensemble.mixture});
  std::set<std::string> names;
  std::vector<SubnetworkSpec> specs;
  for (const auto& builder : builders) {
    const std::string name = builder->name();
    if (!names.insert(name).second)
      ThrowInputError("duplicate builder name {}; names must be unique in an iteration",
                      Quote(name));
    if (name == "previous_ensemble" || (!state.history.empty() && name == state.ensemble.name)) {
      ThrowInputError("builder name {} is reserved for the previous ensemble; use another name",
                      Quote(name));
    }
    specs.push_back(MakeSubnetworkSpec(builder, context, linkable_members));
  }
  if (state.history.empty() && shared.search.warm_start) ApplyWarmStart(shared.search, specs);
  return specs;
}

SearchState InitializeSearchState(SearchState state, const Problem& problem) {
  if (state.history.empty()) state.ensemble = BuildConstantEnsemble(problem);
  return state;
}

}  // namespace

class Iteration::Impl {
 public:
  Impl(std::shared_ptr<SharedSearchState> shared_state, SearchState initial_state)
      : shared(std::move(shared_state)),
        state(InitializeSearchState(std::move(initial_state), shared->problem)),
        plan{shared->search,
             shared->problem,
             shared->context,
             state.history.size(),
             state.ensemble,
             state.cross_fitted_logits,
             GenerateSubnetworkSpecs(*shared, state)},
        trainer(plan.problem.is_kfold()
                    ? MakeKFoldTrainer(plan)
                    : MakeStepwiseTrainer(
                          plan, shared->outputs, state.rows_read,
                          shared->evaluator_scorer ? &*shared->evaluator_scorer : nullptr)) {}

  struct Selection {
    IterationResults results;
    IterationReport report;
    bool has_winner = false;
  };

  /// The result is cached until the next step, so the evaluator runs at most once per step.
  const Selection& GetSelection() {
    if (selection) return *selection;
    IterationResults results = trainer->Freeze();
    const Evaluator* evaluator = plan.search.parts.evaluator.get();
    // The constant ensemble is a candidate only in k-fold training, where the losses of the new
    // candidates are comparable with its loss.
    IterationReport report{
        .subnetworks = results.reports,
        .has_previous = plan.iteration_number > 0 || plan.problem.is_kfold(),
        .score_name = evaluator != nullptr ? evaluator->metric_name : "adanet_loss",
        .objective = evaluator != nullptr ? evaluator->objective : Objective::kMinimize,
        .explanation = "no new candidate has been trained without diverging",
        .global_step = global_step()};
    if (report.has_previous) results.candidates.insert(results.candidates.begin(), state.ensemble);
    for (const Ensemble& candidate : results.candidates) {
      CandidateReport& entry = report.candidates.emplace_back(candidate.Report());
      if (evaluator == nullptr || !shared->evaluator_scorer || std::isnan(candidate.adanet_loss))
        continue;
      entry.score =
          evaluator->Score(candidate, shared->evaluator_scorer->ComputeMetrics(candidate));
    }
    const bool has_winner = SelectBestCandidate(plan.search, plan.iteration_number, report);
    return selection.emplace(std::move(results), std::move(report), has_winner);
  }

  [[nodiscard]] int64_t global_step() const {
    return state.global_step() + static_cast<int64_t>(trainer->step_count());
  }

  void Serialize(const Archive& archive) {
    std::string names;
    for (const SubnetworkSpec& spec : plan.subnetwork_specs)
      names += (names.empty() ? "" : ", ") + spec.untrained->name;
    archive.WriteOrValidate("builders", names);
    trainer->Serialize(archive);
  }

  std::shared_ptr<SharedSearchState> shared;
  SearchState state;
  IterationPlan plan;
  std::unique_ptr<IterationTrainer> trainer;
  std::optional<Selection> selection;
  bool has_started = false;
};

Iteration::Iteration(const Search& search, const Problem& problem, const ExecutionContext& workers,
                     SearchState state)
    : Iteration(std::make_unique<Impl>(
          std::make_shared<SharedSearchState>(search, problem, workers), std::move(state))) {}
Iteration::Iteration(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Iteration::Iteration(Iteration&& other) noexcept = default;
Iteration& Iteration::operator=(Iteration&& other) noexcept = default;
Iteration::~Iteration() = default;

size_t Iteration::number() const { return impl_->plan.iteration_number; }
int64_t Iteration::global_step() const { return impl_->global_step(); }
uint64_t Iteration::rows_read() const { return impl_->state.rows_read; }
bool Iteration::has_started() const { return impl_->has_started; }
bool Iteration::is_over() const { return impl_->trainer->is_over(); }
const IterationResults& Iteration::results() { return impl_->GetSelection().results; }
const IterationReport& Iteration::report() { return impl_->GetSelection().report; }
std::vector<Summary> Iteration::GetSummaries() const { return impl_->trainer->GetSummaries(); }

Members Iteration::new_subnetworks() const {
  Members subnetworks;
  for (const SubnetworkSpec& spec : impl_->plan.subnetwork_specs)
    subnetworks.push_back(spec.untrained);
  return subnetworks;
}

std::optional<double> Iteration::Step() {
  if (is_over()) return {};
  impl_->selection.reset();
  impl_->has_started = true;
  return impl_->trainer->Step();
}

void Iteration::SetGradientSynchronizer(const std::shared_ptr<GradientSynchronizer>& synchronizer) {
  impl_->trainer->SetGradientSynchronizer(synchronizer);
}

std::optional<Snapshot> Iteration::TrainFold(const FoldRequest& request,
                                             const std::stop_token& stop_token) const {
  const size_t builder_count = impl_->plan.subnetwork_specs.size();
  const size_t fold_count = impl_->plan.problem.folds.size();
  if (request.builder_index >= builder_count) {
    ThrowInputError("iteration {}: the requested builder index is {}; expected an index below {}",
                    number(), request.builder_index, builder_count);
  }
  if (request.fold_index >= fold_count) {
    ThrowInputError("iteration {}: the requested fold index is {}; expected an index below {}",
                    number(), request.fold_index, fold_count);
  }
  std::atomic<double> progress;
  std::optional<FoldResult> result =
      FitFold(MakeFoldTask(impl_->plan, request), stop_token, progress);
  return result ? std::optional(result->Save()) : std::nullopt;
}

const Ensemble& Iteration::best_ensemble() {
  return impl_->GetSelection().has_winner ? candidates()[best_candidate_index()]
                                          : impl_->state.ensemble;
}

const Ensemble* Iteration::GetOffsetEnsemble(const Member& subnetwork) const {
  for (const SubnetworkSpec& spec : impl_->plan.subnetwork_specs) {
    if (spec.untrained->name == subnetwork.name) return impl_->plan.GetOffsetEnsemble(spec);
  }
  return nullptr;
}

EstimatorSpec Iteration::Ask(Mode mode, const Examples& examples) {
  const IterationPlan& plan = impl_->plan;
  const Ensemble& best = candidates()[best_candidate_index()];
  if (std::ranges::any_of(best.members, [](auto& member) { return member->weights.empty(); }))
    ThrowAllCandidatesDiverged();
  const Head& head = plan.problem.head;
  ValidateFeatureShapes(examples.features, plan.problem.layout);
  std::shared_ptr<const Examples> borrowed(std::shared_ptr<void>(), &examples);
  if (mode != Mode::kPredict) borrowed = plan.problem.ResolveInput(borrowed);
  Scorer scorer(plan.search, head, borrowed, {}, plan.context.thread_count);
  EstimatorSpec spec{.predictions = ComputePredictions(best, head, scorer.outputs())};
  if (mode == Mode::kPredict) {
    spec.export_outputs =
        ComputeExportOutputs(best, head, plan.search.subnetwork_exports, scorer.outputs());
    return spec;
  }
  spec.loss =
      head.ComputeLoss(scorer.outputs().GetOrCompute(MemberOutput(best.mixture)), scorer.targets());
  if (mode == Mode::kEvaluate) spec.metrics = scorer.ComputeMetrics(best);
  return spec;
}

SearchState Iteration::Finish() {
  const auto& [results, report, has_winner] = impl_->GetSelection();
  const bool all_diverged =
      std::ranges::count(results.subnetworks, nullptr) == std::ssize(results.subnetworks);
  if (all_diverged && number() == 0) ThrowAllCandidatesDiverged();
  impl_->plan.ValidateReplay(report.candidates.size());
  if (!has_winner) ThrowAllCandidatesDiverged();
  SearchState next = impl_->state;
  next.ensemble = best_ensemble();
  next.history.push_back(report);
  next.cross_fitted_logits.insert_range(results.cross_fitted_logits);
  if (auto& reporter = impl_->shared->report_scorer) {
    next.history.back().reports =
        MaterializeReports(impl_->plan, results, next.ensemble, *reporter);
  }
  return next;
}

Iteration Iteration::CreateNext(SearchState state) const {
  return Iteration(std::make_unique<Impl>(impl_->shared, std::move(state)));
}

void Iteration::Advance(SearchState state) {
  impl_->selection.reset();
  impl_->trainer.reset();
  *this = CreateNext(std::move(state));
}

Snapshot Iteration::Save(Defer defer) {
  Snapshot snapshot;
  impl_->Serialize(Archive::CreateWriter(snapshot, defer));
  return snapshot;
}

void Iteration::Restore(const Snapshot& snapshot) {
  impl_->selection.reset();
  impl_->has_started = true;
  impl_->Serialize(Archive::CreateReader(snapshot));
}

}  // namespace adagrow
