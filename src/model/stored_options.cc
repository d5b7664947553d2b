#include "model/stored_options.h"

#include <fmt/format.h>

#include "features/cell_parser.h"
#include "model/inference_model.h"
#include "model/training_state.h"

namespace adagrow {
namespace {

void StoreDecisionThreshold(double threshold, InferenceModel& model) {
  const Head head = model.GetHead({.decision_threshold = threshold});
  std::vector<LabelSource> sources = model.label.sources();
  for (size_t i = 0; LabelSource& source : sources) {
    const std::optional<double> new_threshold = head.parts()[i++].spec.decision_threshold;
    if (new_threshold == source.spec.decision_threshold) continue;
    AppendNote(source.note, "the decision threshold was changed after the metrics were measured");
    source.spec.decision_threshold = new_threshold;
  }
  model.label = LabelSet(std::move(sources));
}

void StoreDateOrder(DateOrder order, InferenceModel& model) {
  model.pipeline.SetDateOrder(order);
  for (std::shared_ptr<const InferenceModel>& pretrained : model.pretrained) {
    auto copy = std::make_shared<InferenceModel>(*pretrained);
    StoreDateOrder(order, *copy);
    pretrained = std::move(copy);
  }
}

}  // namespace

Model CopyWithStoredOptions(const Model& model, std::optional<double> decision_threshold,
                            const ReadOptions& read_options) {
  if (!decision_threshold && !read_options.date_order && !read_options.separator &&
      !read_options.decimal_mark)
    return model;
  auto inference = std::make_shared<InferenceModel>(model.inference_model());
  if (decision_threshold) StoreDecisionThreshold(*decision_threshold, *inference);
  if (read_options.date_order) StoreDateOrder(*read_options.date_order, *inference);
  auto training = std::make_shared<TrainingState>(model.training_state());
  CsvDialect& dialect = training->provenance.csv_dialect;
  if (read_options.separator) dialect.separator = read_options.separator;
  if (read_options.decimal_mark) dialect.decimal_mark = read_options.decimal_mark;
  return {std::move(inference), std::move(training)};
}

Model CopyWithStringClasses(const Model& model) {
  auto inference = std::make_shared<InferenceModel>(model.inference_model());
  std::vector<LabelSource> sources = inference->label.sources();
  for (LabelSource& source : sources) source.has_string_classes = true;
  inference->label = LabelSet(std::move(sources));
  return {std::move(inference), std::make_shared<TrainingState>(model.training_state())};
}

}  // namespace adagrow
