#include "estimator/repeated_rows.h"

#include <algorithm>
#include <cmath>

#include "dataset/duplicate_rows.h"
#include "ensemble/member_graph.h"
#include "ensemble/mixture_layers.h"
#include "heads/link.h"
#include "kernels/blas1.h"
#include "trees/row_lookup.h"

namespace adagrow {
namespace {

constexpr const char* kRepeatedRowsName = "repeated_rows";

/// Blends each row's out-of-fold prediction with the labels of its copies. The prediction counts as
/// `prior_weight` rows.
class CopyBlender {
 public:
  CopyBlender(const Problem& problem, const Matrix& out_of_fold_logits)
      : head_(problem.head),
        targets_(problem.training->labels.AsView()),
        first_rows_(FindFirstIdenticalRows(problem.training->features.AsView())),
        predictions_(out_of_fold_logits),
        label_sums_(predictions_.rows(), predictions_.columns()),
        weight_sums_(label_sums_),
        copy_counts_(predictions_.rows()) {
    const std::vector<bool> is_distinctive =
        FindDistinctiveRows(problem.training->features.AsView());
    for (size_t row = 0; row < first_rows_.size(); ++row)
      copy_counts_[first_rows_[row]] += is_distinctive[row] ? 1 : 0;
    for (const HeadPart& part : head_.parts()) {
      CopyRows(ApplyInverseLink(part.spec, part.Slice(out_of_fold_logits.AsView())),
               part.Slice(predictions_.AsView()));
      const Targets targets = part.Slice(targets_);
      for (size_t row = 0; row < first_rows_.size(); ++row) {
        for (size_t c = 0; c < part.dimension; ++c) {
          const double weight = GetTargetWeight(targets, row, c);
          weight_sums_(first_rows_[row], part.logit_offset + c) += weight;
          label_sums_(first_rows_[row], part.logit_offset + c) +=
              weight * GetTargetValue(part.spec, targets, row, c);
        }
      }
    }
  }

  /// Returns the rows that have a copy.
  [[nodiscard]] std::vector<size_t> ListRepeatedRows() const {
    std::vector<size_t> rows;
    for (size_t row = 0; row < first_rows_.size(); ++row) {
      if (copy_counts_[first_rows_[row]] > 1) rows.push_back(row);
    }
    return rows;
  }

  /// Returns up to `max_count` distinct rows, the most repeated first.
  [[nodiscard]] std::vector<size_t> ListDistinctRows(size_t max_count) const {
    std::vector<size_t> rows;
    for (size_t row = 0; row < copy_counts_.size(); ++row) {
      if (copy_counts_[row] > 0) rows.push_back(row);
    }
    std::ranges::stable_sort(rows, std::greater{}, [&](size_t row) { return copy_counts_[row]; });
    rows.resize(std::min(rows.size(), max_count));
    return rows;
  }

  /// Returns the blended logits of `rows`. If `leave_one_out`, each row's own label is excluded.
  [[nodiscard]] Matrix Blend(std::span<const size_t> rows, double prior_weight,
                             bool leave_one_out) const {
    Matrix logits(rows.size(), head_.dimension());
    for (const HeadPart& part : head_.parts()) {
      const Targets targets = part.Slice(targets_);
      for (size_t i = 0; i < rows.size(); ++i) {
        const size_t row = rows[i];
        for (size_t c = 0, column = part.logit_offset; c < part.dimension; ++c, ++column) {
          const double own_weight = leave_one_out ? GetTargetWeight(targets, row, c) : 0;
          const double total = (prior_weight * predictions_(row, column)) +
                               (label_sums_(first_rows_[row], column) -
                                (own_weight * GetTargetValue(part.spec, targets, row, c)));
          logits(i, column) = ApplyLink(
              part.spec,
              total / (prior_weight + (weight_sums_(first_rows_[row], column) - own_weight)));
        }
      }
    }
    return logits;
  }

 private:
  const Head& head_;
  Targets targets_;
  std::vector<uint32_t> first_rows_;
  Matrix predictions_;
  // These three are indexed by the first row of each set of copies.
  Array2D<double> label_sums_;
  Array2D<double> weight_sums_;
  std::vector<size_t> copy_counts_;  ///< 0 unless the row is distinctive.
};

/// Returns the prior weight with the lowest leave-one-out loss, if the gain is significant.
std::optional<double> FitPriorWeight(const Problem& problem, const Matrix& out_of_fold_logits,
                                     const CopyBlender& blender) {
  // In multiples of the mean loss of a row. Chance gives up to about 5.
  constexpr double kMinGainInRows = 8;
  constexpr double kMinRelativeGain = 0.002;
  const Head& head = problem.head;
  const std::vector<size_t> rows = blender.ListRepeatedRows();
  if (rows.empty()) return {};
  const Labels labels = GatherLabels(problem.training->labels, rows);
  Matrix logits(rows.size(), head.dimension());
  GatherRows(out_of_fold_logits, rows, logits);
  const double mean_loss =
      head.ComputeAverageLoss(out_of_fold_logits, problem.training->labels.AsView());
  double min_loss =
      head.ComputeLossSum(logits, labels.AsView()) -
      (mean_loss *
       std::max(kMinGainInRows, kMinRelativeGain * static_cast<double>(out_of_fold_logits.rows())));
  std::optional<double> best;
  for (const double prior_weight : {8.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01}) {
    const double loss =
        head.ComputeLossSum(blender.Blend(rows, prior_weight, true), labels.AsView());
    if (!(loss < min_loss)) continue;
    min_loss = loss;
    best = prior_weight;
  }
  return best;
}

/// Returns the member that changes the predictions of `model` for the training rows `rows` to
/// `logits`.
Member BuildLookupMember(const Problem& problem, const InferenceModel& model,
                         std::span<const size_t> rows, Matrix logits, size_t thread_count) {
  Examples examples(problem.layout, rows.size(), problem.head.label_width());
  examples.Gather(*problem.training, rows);
  Features& features = examples.features;
  if (model.target_encodings) {
    features.target_encodings = Matrix(rows.size(), problem.layout.target_encoding_count);
    model.target_encodings->LookUp(features.categorical, thread_count, features.target_encodings);
  }
  AddScaledMatrix(-1, model.ComputeLogits(features.AsView(), thread_count), logits);
  auto [network, weights] = BuildRowLookup(problem.layout, features.AsView(), logits);
  for (const std::string& name : GetLastLayerNames(problem.head))
    network.ExposeValue(name, network.FindValue(kLogits).value_or(Value{}));
  return {.name = kRepeatedRowsName,
          .builder_name = kRepeatedRowsName,
          .family = kRepeatedRowsName,
          .iteration = model.ensemble.mixture->iteration,
          .network = std::make_shared<Network>(std::move(network)),
          .weights = {std::move(weights)},
          .out_of_fold_logits = Matrix(problem.training->row_count(), problem.head.dimension())};
}

/// Adds `member` with a weight of 1 to `ensemble`, whose weights must be scalars.
void AppendMember(const Problem& problem, Member member, Ensemble& ensemble) {
  std::vector<double> weights;
  weights.reserve(ensemble.members.size() + 1);
  for (size_t j = 0; j < ensemble.members.size(); ++j)
    weights.push_back(ensemble.WeightOf(j).front());
  weights.push_back(1);
  ensemble.members.push_back(std::make_shared<Member>(std::move(member)));
  ensemble.name += "_and_repeated_rows";
  Network network(problem.layout);
  network.ExposeValue(kLogits, AddWeightedSum(network, ensemble.members, problem.head,
                                              MixtureWeightType::kScalar, 0, false));
  ensemble.mixture = std::make_shared<Member>(
      Member{.name = ensemble.name,
             .iteration = ensemble.mixture->iteration,
             .network = std::make_shared<Network>(network),
             .weights = {network.parameters().Initialize(
                 0, MakeScalarMixtureWeights(problem.head, weights, ensemble.bias()))},
             .parents = FindParents(network, ensemble.members)});
}

bool SupportsRepeatedRows(const Problem& problem, const Ensemble& ensemble) {
  const auto has_built_in_link = [](const HeadPart& part) { return HasBuiltInLink(part.spec); };
  return problem.monotone_constraints.empty() && problem.layout.id_lists.empty() &&
         std::ranges::all_of(problem.head.parts(), has_built_in_link) &&
         (ensemble.members.empty() || ensemble.ensembler == "exact");
}

}  // namespace

std::optional<Matrix> AddRepeatedRowsMember(const Problem& problem,
                                            const Matrix& out_of_fold_logits, size_t thread_count,
                                            InferenceModel& model) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  if (!SupportsRepeatedRows(problem, model.ensemble)) return {};
  const CopyBlender blender(problem, out_of_fold_logits);
  const std::optional<double> prior_weight = FitPriorWeight(problem, out_of_fold_logits, blender);
  if (!prior_weight) return {};

  Matrix logits = out_of_fold_logits;
  const std::vector<size_t> repeated_rows = blender.ListRepeatedRows();
  const Matrix blended = blender.Blend(repeated_rows, *prior_weight, true);
  for (size_t i = 0; const size_t row : repeated_rows)
    CopyRows(blended.AsView().SliceRows(i++, 1), logits.AsView().SliceRows(row, 1));

  const std::vector<size_t> rows =
      blender.ListDistinctRows(kMaxBytes / GetRowLookupBytesPerRow(problem.head.dimension()));
  Member member = BuildLookupMember(problem, model, rows, blender.Blend(rows, *prior_weight, false),
                                    thread_count);
  member.loss = problem.head.ComputeAverageLoss(logits, problem.training->labels.AsView());
  AppendMember(problem, std::move(member), model.ensemble);
  return logits;
}

}  // namespace adagrow
