// Replaces the global operator new of the test binary to count the allocations of a training step.
#include <cstdlib>
#include <new>

#include "adagrow/iteration.h"
#include "adagrow/search_spaces.h"
#include "ensemble/output_cache.h"
#include "inference/predictor.h"
#include "support/alignment.h"
#include "tests/unit/helpers.h"

namespace {

thread_local size_t allocation_count = 0;

void* Allocate(size_t byte_count, size_t alignment) {
  ++allocation_count;
  void* memory = std::aligned_alloc(alignment, adagrow::RoundUp(byte_count + 1, alignment));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

// If these were inlined, the compiler would warn about memory from new being passed to free.
[[gnu::noinline]] void* operator new(size_t byte_count) {
  return Allocate(byte_count, alignof(std::max_align_t));
}
[[gnu::noinline]] void* operator new(size_t byte_count, std::align_val_t alignment) {
  return Allocate(byte_count, static_cast<size_t>(alignment));
}
[[gnu::noinline]] void* operator new(size_t byte_count, const std::nothrow_t& /*tag*/) noexcept {
  ++allocation_count;
  return std::malloc(byte_count + 1);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace adagrow {
namespace {

/// Also checks that the predictor's logits equal those of the training-time forward pass.
void ExpectPredictorAllocatesOnlyItsResult(const Ensemble& ensemble, const Features& features) {
  const Predictor predictor{FlattenedEnsemble(ensemble.mixture)};
  OutputCache outputs(features.AsView(), 1);
  ExpectMatrixNear(predictor.ComputeLogits(features.AsView(), 1), 1e-5,
                   outputs.GetOrCompute(MemberOutput(ensemble.mixture)));
  const size_t count_before = allocation_count;
  std::ignore = predictor.ComputeLogits(features.AsView().SliceRows(0, 100), 1);
  EXPECT_EQ(allocation_count, count_before + 1);
}

TEST(Iteration, StepsAndPredictionsAllocateNoTemporaries) {
  const FeatureLayout layout{
      .numeric_feature_count = 3, .bin_counts = {4, 9}, .cardinalities = {50}};
  Random random(1);
  const Problem problem{
      .layout = layout,
      .head = Head({.task = Task::kMulticlass, .dimension = 3}),
      .training = std::make_shared<Examples>(MakeRandomExamples(layout, 10, 3, random))};
  for (size_t k = 0; k < GetEnumNames(OptimizerKind{}).size(); ++k) {
    const DnnStyle style{
        .inputs = {.scale_numbers = true,
                   .embedding = static_cast<NumericEmbedding>(k % 3),
                   .category_dropout = 0.1F},
        .dropout = 0.1F,
        .train_op = {.optimizer =
                         OptimizerSpec{.kind = static_cast<OptimizerKind>(k), .averaging = 0.9F}}};
    const Search search{
        .parts = {.subnetwork_generator =
                      std::make_shared<PaperGenerator>(SimpleDnnOptions{8, 2, true, style}),
                  .ensemblers = {std::make_shared<ComplexityRegularizedEnsembler>(
                      ComplexityRegularizedOptions{
                          .mixture_weight_type = static_cast<MixtureWeightType>(k % 3),
                          .adanet_lambda = 0.01})}},
        .batch_size = 4,
        .replicate_ensemble_in_training = k >= 3};
    const size_t initial_count = allocation_count;
    Iteration iteration(search, problem);
    ASSERT_GT(allocation_count, initial_count) << "operator new did not increment allocation_count";
    iteration.Step();
    iteration = iteration.CreateNext(iteration.Finish());
    iteration.Step();  // oneDNN generates its code on first use.
    const size_t count_before = allocation_count;
    for (int step = 0; step < 5; ++step) iteration.Step();
    EXPECT_EQ(allocation_count, count_before);
    ExpectPredictorAllocatesOnlyItsResult(iteration.best_ensemble(),
                                          MakeRandomExamples(layout, 300, 3, random).features);
  }
}

}  // namespace
}  // namespace adagrow
