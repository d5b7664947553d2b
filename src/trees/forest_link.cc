#include "trees/forest_link.h"

#include <cmath>
#include "heads/single_head.h"

namespace adagrow {
namespace {

/// Returns the constant added to a forest's outputs before the logarithm: 1% of the mean under a
/// log link, otherwise a tenth of the mean minority class prior, at most 0.01.
double ComputeSmoothing(const Problem& problem) {
  const Head& head = problem.head;
  const std::vector<float> prior = head.ComputePrior(problem.training->labels.AsView());
  if (HasLogLink(head.parts().front().spec)) return 0.01 * std::exp(prior.front());
  const double max_logit = std::ranges::max(prior);
  // Total probability of the other classes divided by that of the most frequent class.
  double minority_odds = prior.size() == 1 ? std::exp(-std::abs(max_logit)) : -1;
  for (size_t k = 0; prior.size() > 1 && k < prior.size(); ++k)
    minority_odds += std::exp(prior[k] - max_logit);
  return std::clamp(0.1 * minority_odds / (1 + minority_odds) /
                        std::max(1.0, static_cast<double>(prior.size()) - 1),
                    prior.size() == 1 ? 0 : 1e-4, 0.01);
}

/// Returns the minimum loss over several scales of `logits`, since the ensembler rescales them.
double ComputeLossAtBestScale(const Head& head, const Matrix& logits, Targets targets) {
  double min_loss = HUGE_VAL;
  Matrix scaled = logits;
  for (const float scale : {0.6F, 0.75F, 0.9F, 1.1F, 1.35F, 1.7F, 2.1F}) {
    std::ranges::transform(logits.AsSpan(), scaled.AsSpan().begin(),
                           [&](float logit) { return scale * logit; });
    min_loss = std::min(min_loss, head.ComputeLossSum(scaled, targets));
  }
  return min_loss;
}

}  // namespace

std::optional<TreeLink> SelectForestLink(const Head& head) {
  const HeadSpec& spec = head.parts().front().spec;
  if (head.parts().size() > 1 || head.label_width() > 1 || spec.loss_fn) return {};
  if (spec.task == Task::kMulticlass || HasLogLink(spec)) return TreeLink::kLog;
  if (spec.task == Task::kRegression) return TreeLink::kIdentity;
  if (spec.task == Task::kBinary || spec.task == Task::kLogistic) return TreeLink::kLogit;
  return {};
}

LinkParameters FitLinkParameters(const Problem& problem, const Matrix& means,
                                 Targets held_out_targets) {
  // In log-likelihood. A gain this large occurs by chance with a probability of about 2%.
  constexpr double kMinSignificantGain = 2;
  const TreeLink link = SelectForestLink(problem.head).value_or(TreeLink::kIdentity);
  if (link == TreeLink::kIdentity) return {};
  LinkParameters best{.smoothing = static_cast<float>(ComputeSmoothing(problem))};
  if (HasLogLink(problem.head.parts().front().spec)) return best;
  double min_loss = HUGE_VAL;
  for (const float sharpness : {0.F, 1.5F, 3.F, 5.F}) {
    Matrix logits = means;
    ApplyLink(link, {best.smoothing, sharpness}, logits.AsSpan());
    const double loss = ComputeLossAtBestScale(problem.head, logits, held_out_targets) -
                        (sharpness == 0 ? kMinSignificantGain : 0);
    if (loss >= min_loss) continue;
    min_loss = loss;
    best.sharpness = sharpness;
  }
  return best;
}

}  // namespace adagrow
