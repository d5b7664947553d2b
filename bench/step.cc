// Times the `NetworkTrainer` step that `adagrow train` runs, on one thread. The network has 64
// inputs, `depth` blocks of (dense, ReLU, dropout 0.1) and 3 logits, with softmax cross-entropy and
// AdamW. Each step also gathers its batch from shuffled rows. With --peak, prints only the peak
// GFLOP/s of one core.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <numeric>
#include <string_view>

#include "kernels/processor.h"
#include "kernels/random.h"
#include "nn/network_trainer.h"

namespace adagrow {
namespace {

constexpr size_t kInputCount = 64;
constexpr size_t kClassCount = 3;
constexpr size_t kRowCount = 2048;

struct Shape {
  size_t batch_size;
  size_t width;
  size_t depth;
};
constexpr auto kShapes =
    std::to_array<Shape>({{32, 64, 2}, {256, 64, 2}, {256, 128, 3}, {256, 256, 3}, {256, 512, 3}});

double GetThreadCpuSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9);
}

/// Returns the minimum, over 7 runs, of the mean CPU seconds of `call_count` calls.
template <class Function>
double MeasureSecondsPerCall(size_t call_count, Function function) {
  double min_seconds = HUGE_VAL;
  for (int run = 0; run < 7; ++run) {
    const double start_time = GetThreadCpuSeconds();
    for (size_t i = 0; i < call_count; ++i) function();
    min_seconds = std::min(min_seconds,
                           (GetThreadCpuSeconds() - start_time) / static_cast<double>(call_count));
  }
  return min_seconds;
}

double MeasurePeakGflops() {
  double flops = 0;
  const double seconds = MeasureSecondsPerCall(1, [&] { flops = RunMultiplyAdds(20'000'000); });
  return flops / seconds / 1e9;
}

void TimeStep(const Shape& shape, double peak_gflops) {
  const FeatureLayout layout{.numeric_feature_count = kInputCount};
  Examples examples(layout, kRowCount);
  Random random(0);
  for (float& x : examples.features.numeric.AsSpan()) x = random.SampleNormal();
  for (float& y : examples.labels.values.AsSpan())
    y = static_cast<float>(random.SampleIndex(kClassCount));
  std::vector<size_t> order(kRowCount);
  std::ranges::iota(order, 0);
  random.Shuffle(order);

  const Head head({.task = Task::kMulticlass, .dimension = kClassCount});
  Network network(layout);
  Value hidden = network.Inputs();
  for (size_t i = 0; i < shape.depth; ++i) {
    hidden = network.Dense(fmt::format("hidden_{}", i), hidden, shape.width,
                           {.activation = Activation::kRelu, .dropout = 0.1F});
  }
  network.ExposeValue(kLogits, network.Dense(kLogits, hidden, kClassCount));
  NetworkTrainer trainer(
      network, head,
      {.optimizer = OptimizerSpec{.weight_decay = 0.01F}, .batch_size = shape.batch_size});
  Examples batch(layout, shape.batch_size);
  const double flops = network.CountTrainingFlops() * static_cast<double>(shape.batch_size);
  size_t row_offset = 0;
  const double seconds = MeasureSecondsPerCall(30 + static_cast<size_t>(4e9 / flops), [&] {
    batch.Gather(examples, std::span(order).subspan(row_offset, shape.batch_size));
    trainer.ComputeGradients({batch.features.AsView(), batch.labels.AsView()});
    trainer.ApplyGradients(0);
    row_offset = (row_offset + shape.batch_size) % kRowCount;
  });
  const double gflops = flops / seconds / 1e9;
  fmt::println(
      R"({{"batch": {}, "width": {}, "depth": {}, "us_per_step": {:.1f}, "gflops": {:.1f}, )"
      R"("peak_gflops": {:.1f}, "share_of_peak": {:.3f}}})",
      shape.batch_size, shape.width, shape.depth, seconds * 1e6, gflops, peak_gflops,
      gflops / peak_gflops);
}

}  // namespace
}  // namespace adagrow

int main(int argc, char** argv) {
  const double peak_gflops = adagrow::MeasurePeakGflops();
  if (argc > 1 && std::string_view(argv[1]) == "--peak") {
    fmt::println(R"({{"instruction_set": "{}", "peak_gflops": {:.1f}}})",
                 adagrow::GetInstructionSet(), peak_gflops);
    return 0;
  }
  for (const auto& shape : adagrow::kShapes) adagrow::TimeStep(shape, peak_gflops);
}
