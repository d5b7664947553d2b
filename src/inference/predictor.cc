#include "inference/predictor.h"

#include "ensemble/member_graph.h"
#include "kernels/cost_model.h"
#include "kernels/processor.h"
#include "support/alignment.h"
#include "support/parallel.h"

namespace adagrow {
namespace {

constexpr size_t kBatchRows = ExecutionPlan::kMaxRows;
/// Larger blocks amortize the cost of loading a deep tree into the cache.
constexpr size_t kMaxBlockRows = 16 * kBatchRows;
constexpr size_t kMaxBlockCells = size_t{1} << 17;
/// Below this cost, the computation finishes sooner than a thread starts.
constexpr double kMinParallelCostFlops = 400'000 * kFlopPerNanosecond;

std::span<float> EnsureBufferSize(size_t min_size, AlignedVector<float>& buffer) {
  if (buffer.size() < min_size) buffer.resize(min_size);
  return buffer;
}

}  // namespace

ScaledForestSet::ScaledForestSet(std::vector<EnsembleTerm> tree_terms, std::optional<size_t> fold)
    : terms(std::move(tree_terms)) {
  for (const EnsembleTerm& term : terms) {
    const Network::Node& input = term.member->network->nodes()[term.layer().inputs.front()];
    if (input.width > column_count) {
      input_layer = input.layer;
      column_count = input.width;
    }
    const auto models = GetModelWeights(*term.member, fold);
    for (const auto& weights : models) {
      ScaledForest& part =
          forests.emplace_back(GetStoredTrees(term.layer(), weights), term.factors);
      for (float& factor : part.factors) factor /= static_cast<float>(models.size());
    }
  }
}

Predictor::Predictor(const FlattenedEnsemble& terms, std::optional<size_t> fold)
    : bias_(terms.bias),
      plan_(terms.other_terms, fold),
      trees_(terms.tree_terms, fold),
      cost_flops_(
          plan_.cost_flops() +
          (kFlopPerNanosecond * static_cast<double>(trees_.column_count + (20 * bias_.size())))) {
  for (const ScaledForest& part : trees_.forests)
    cost_flops_ += part.trees.forest.EstimateCostFlops();
}

Matrix Predictor::ComputeLogits(const FeatureView& features, size_t thread_count) const {
  const size_t row_count = features.row_count();
  Matrix logits(row_count, bias_.size());
  if (row_count == 0) return logits;
  if (row_count <= kBatchRows) {
    RunBlock(features, logits);
    return logits;
  }
  thread_count = cost_flops_ * static_cast<double>(row_count) < kMinParallelCostFlops
                     ? 1
                     : ResolveThreadCount(thread_count);
  // Blocks are multiples of kBatchRows, so layers see the same batches for any thread count.
  const size_t max_block_rows =
      std::min(kMaxBlockRows, 1 + (kMaxBlockCells / (1 + trees_.column_count)));
  const size_t block_count =
      RoundUp(RoundUp(row_count, max_block_rows) / max_block_rows, thread_count);
  const size_t block_rows = RoundUp(RoundUp(row_count, block_count) / block_count, kBatchRows);
  ParallelFor(RoundUp(row_count, block_rows) / block_rows, thread_count, [&](size_t block) {
    const size_t first_row = block * block_rows;
    const size_t block_row_count = std::min(block_rows, row_count - first_row);
    RunBlock(features.SliceRows(first_row, block_row_count),
             logits.AsView().SliceRows(first_row, block_row_count));
  });
  return logits;
}

void Predictor::RunBlock(const FeatureView& features, MatrixView logits) const {
  std::unique_lock lock(mutex_);
  if (idle_workspaces_.empty()) idle_workspaces_.push_back(std::make_unique<Workspace>());
  std::unique_ptr<Workspace> workspace = std::move(idle_workspaces_.back());
  idle_workspaces_.pop_back();
  lock.unlock();

  const ScopedFlushSubnormals flush;
  FillRows(bias_, logits);
  for (size_t first_row = 0; first_row < logits.rows; first_row += kBatchRows) {
    const size_t row_count = std::min(kBatchRows, logits.rows - first_row);
    plan_.AddLogits(features.SliceRows(first_row, row_count), workspace->plan_workspace,
                    logits.SliceRows(first_row, row_count));
  }
  if (!trees_.forests.empty()) AddTreeLogits(features, *workspace, logits);

  lock.lock();
  idle_workspaces_.push_back(std::move(workspace));
}

void Predictor::AddTreeLogits(const FeatureView& features, Workspace& workspace,
                              MatrixView logits) const {
  const size_t column_count = trees_.column_count;
  const MatrixView column_major = MakeTransposedView(
      logits.rows, column_count,
      EnsureBufferSize(GetTransposedBufferSize(logits.rows, column_count), workspace.column_major));
  for (size_t first_row = 0; first_row < logits.rows; first_row += kCacheLineFloats) {
    const size_t row_count = std::min(kCacheLineFloats, logits.rows - first_row);
    const MatrixView row_major{
        EnsureBufferSize(row_count * column_count, workspace.row_major).data(), row_count,
        column_count};
    trees_.ReadColumns(features.SliceRows(first_row, row_count), row_major);
    Transpose(row_major, column_major.SliceColumns(first_row, row_count));
  }
  const MatrixView sums{EnsureBufferSize(logits.rows * logits.columns, workspace.sums).data(),
                        logits.rows, logits.columns};
  for (const auto& [trees, factors] : trees_.forests) {
    PredictTransposed(trees.forest, column_major, sums);
    ApplyLink(trees.link, trees.link_parameters, sums.AsSpan());
    AddScaledColumns(factors, sums, logits);
  }
}

}  // namespace adagrow
