#include "adagrow/evaluator.h"

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {

double Evaluator::Score(const Ensemble& /*candidate*/, const Metrics& metrics) const {
  if (const auto found = metrics.find(metric_name); found != metrics.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& metric : metrics) names.push_back(metric.first);
  ThrowInputError("evaluator metric {} is not available; expected one of {}{}", Quote(metric_name),
                  QuoteList(names, names.size()), FormatSuggestion(metric_name, names));
}

Report ReportMaterializer::Materialize(const Builder& builder, const ReportContext& context,
                                       const Metrics& metrics) const {
  Report report = builder.BuildSubnetworkReport(context);
  for (const auto& [name, value] : metrics) report.metrics[name] = value;
  return report;
}

}  // namespace adagrow
