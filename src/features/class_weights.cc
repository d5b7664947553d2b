#include "features/class_weights.h"

#include <numeric>

#include "features/vocabulary.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/number_parser.h"

namespace adagrow {
namespace {

constexpr double kMaxClassWeight = 1e6;

/// Returns class weights that give every class that occurs the same total weight.
std::vector<double> ComputeBalancedWeights(const Array2D<double>& labels,
                                           const Array2D<double>& weights, size_t class_count) {
  std::vector<double> totals(class_count);
  for (size_t row = 0; row < labels.rows(); ++row) {
    if (weights(row, 0) > 0) totals[static_cast<size_t>(labels(row, 0))] += weights(row, 0);
  }
  const double mean = std::reduce(totals.begin(), totals.end()) / static_cast<double>(class_count);
  for (double& total : totals) total = total > 0 ? mean / total : 1;
  return totals;
}

}  // namespace

std::vector<double> ComputeClassWeights(const Table& table, const LabelSource& source,
                                        const Array2D<double>& labels,
                                        std::span<const std::string> entries) {
  if (entries.empty()) return {};
  const HeadSpec& spec = source.spec;
  if (spec.task != Task::kBinary && spec.task != Task::kMulticlass) {
    ThrowInputError(
        "--class-weight requires a binary or multiclass task, but the task of {} is {}; remove "
        "--class-weight, or use --weight",
        QuoteList(source.label_columns), GetEnumName(spec.task));
  }
  const Vocabulary classes(spec.label_vocabulary);
  if (entries.size() == 1 && entries.front() == "balanced") {
    return ComputeBalancedWeights(labels, source.ReadWeights(table, labels), classes.size());
  }
  std::vector<double> weights(classes.size(), 1);
  std::vector<bool> is_assigned(classes.size());
  for (const std::string_view entry : entries) {
    const size_t equals_index = entry.rfind('=');
    const double weight =
        ParseNumber(Trim(entry.substr(equals_index + 1)), DecimalMark::kPoint).value_or(0);
    if (equals_index == std::string::npos) {
      ThrowInputError(
          "--class-weight: invalid entry {}; expected CLASS=WEIGHT, or balanced as the only entry",
          Quote(entry));
    }
    if (weight < 1 / kMaxClassWeight || weight > kMaxClassWeight) {
      ThrowInputError(
          "--class-weight: invalid entry {}; expected CLASS=WEIGHT with a weight from 1e-6 to 1e6",
          Quote(entry));
    }
    const std::string_view name = Trim(entry.substr(0, equals_index));
    const auto id = classes.Find(entry.substr(0, equals_index));
    if (!id) {
      ThrowInputError("--class-weight: {} is not a class of {}; expected one of {}", Quote(name),
                      QuoteList(source.label_columns), QuoteList(classes.entries()));
    }
    if (is_assigned[*id])
      ThrowInputError("--class-weight lists the class {} twice; remove one entry", Quote(name));
    is_assigned[*id] = true;
    weights[*id] = weight;
  }
  return weights;
}

}  // namespace adagrow
