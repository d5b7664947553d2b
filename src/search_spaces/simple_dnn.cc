// SimpleDnnGenerator, and PaperGenerator, of which it is a simplification.
#include "adagrow/search_spaces.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

SimpleDnnOptions ValidateSimpleDnnOptions(SimpleDnnOptions options) {
  if (options.layer_size == 0) ThrowInputError("layer_size must be 1 or more; got 0");
  return options;
}

Builders MakeSameAndDeeperBuilders(const SimpleDnnOptions& options, const GeneratorContext& context,
                                   bool is_paper_variant) {
  const Ensemble* previous = context.previous_ensemble;
  const size_t depth = previous == nullptr || previous->members.empty()
                           ? options.initial_num_layers
                           : CountAt(previous->members.back()->shared, "num_layers");
  DnnSpec spec{.style = options.style,
               .reads_earlier_layers = is_paper_variant,
               .mixture_weights_train_op = TrainOpSpec{}};
  if (is_paper_variant) spec.style.train_op.against_ensemble = true;
  if (options.learn_mixture_weights) spec.mixture_weights_train_op = options.style.train_op;
  Builders builders;
  for (const size_t layer_count : {depth, depth + 1}) {
    spec.hidden_units.assign(layer_count, options.layer_size);
    builders.push_back(std::make_shared<DnnBuilder>(
        layer_count == 0 ? "linear" : fmt::format("{}_layer_dnn", layer_count), spec));
  }
  return builders;
}

}  // namespace

SimpleDnnGenerator::SimpleDnnGenerator(SimpleDnnOptions options)
    : options_(ValidateSimpleDnnOptions(std::move(options))) {}

Builders SimpleDnnGenerator::GenerateCandidates(const GeneratorContext& context) const {
  return MakeSameAndDeeperBuilders(options_, context, false);
}

PaperGenerator::PaperGenerator(SimpleDnnOptions options)
    : options_(ValidateSimpleDnnOptions(std::move(options))) {}

Builders PaperGenerator::GenerateCandidates(const GeneratorContext& context) const {
  return MakeSameAndDeeperBuilders(options_, context, true);
}

}  // namespace adagrow
