#include "search/stepwise/batch_loader.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/gather.h"
#include "kernels/random.h"

namespace adagrow {
namespace {

enum LoaderSeedStream : uint8_t { kSampling, kShuffling, kDropout };

std::vector<size_t> SampleRowsWithReplacement(size_t row_count, const BatchLoaderOptions& options) {
  if (!options.sample_fraction) return {};
  Random random(DeriveSeed(options.seed, kSampling));
  std::vector<size_t> sample(
      static_cast<size_t>(std::ceil(*options.sample_fraction * static_cast<double>(row_count))));
  for (size_t& row : sample) row = random.SampleIndex(row_count);
  return sample;
}

}  // namespace

BatchLoader::BatchLoader(const Examples& examples, const FeatureLayout& layout, OutputCache& cache,
                         std::span<const MemberOutput> outputs, const BatchLoaderOptions& options)
    : examples_(examples),
      options_(options),
      sampled_rows_(SampleRowsWithReplacement(examples.row_count(), options)),
      order_(sampled_rows_.empty() ? examples.row_count() : sampled_rows_.size()),
      batch_rows_(std::min(options.batch_size, order_.size())),
      batch_(layout, batch_rows_.size(), examples.labels.values.columns()) {
  if (options.stream) {
    frozen_graph_.emplace(outputs, batch_rows_.size());
    return;
  }
  if (options.replicate) {
    frozen_graph_.emplace(outputs, batch_rows_.size(),
                          [&](const MemberOutput& output) -> ConstMatrixView {
                            if (!output.member->shared.contains(kPredictionOnlyKey)) return {};
                            cached_outputs_.push_back(cache.GetOrCompute(output));
                            return batch_outputs_.emplace_back(batch_rows_.size(), output.width());
                          });
    return;
  }
  cached_outputs_ = cache.GetOrComputePacked(outputs);
  for (const MemberOutput& output : outputs)
    batch_outputs_.emplace_back(batch_rows_.size(), output.width());
}

void BatchLoader::ShuffleRows(size_t row_count, uint64_t key) {
  if (std::exchange(shuffle_key_, key) == key) return;
  order_.resize(row_count);
  std::ranges::iota(order_, 0);
  std::ranges::copy(sampled_rows_, order_.begin());
  Random(DeriveSeed(DeriveSeed(options_.seed, kShuffling), key)).Shuffle(order_);
}

void BatchLoader::SetShard(size_t shard_index, size_t shard_count) {
  shard_batch_count_ = 0;
  if (shard_index == shard_index_ && shard_count == shard_count_) return;
  shard_index_ = shard_index;
  shard_count_ = shard_count;
  if (!stream_) return;
  stream_ =
      shard_count > 1 ? options_.stream->CreateShard(shard_index, shard_count) : options_.stream;
  shuffle_key_.reset();
}

/// Consecutive batches are assigned to the shards round-robin.
size_t BatchLoader::LoadFromExamples() {
  const uint64_t start = std::exchange(rows_read, rows_read + (shard_index_ * batch_rows_.size()));
  size_t row_count = 0;
  while (row_count < batch_rows_.size()) {
    const uint64_t epoch = rows_read / order_.size();
    if (options_.epochs && epoch >= *options_.epochs) break;
    ShuffleRows(order_.size(), epoch);
    const auto remaining_rows = std::span(order_).subspan(rows_read % order_.size());
    const size_t copy_count = std::min(remaining_rows.size(), batch_rows_.size() - row_count);
    std::ranges::copy(remaining_rows.first(copy_count), &batch_rows_[row_count]);
    row_count += copy_count;
    rows_read += copy_count;
  }
  rows_read = start + (shard_count_ == 1 ? row_count : shard_count_ * batch_rows_.size());
  if (options_.epochs)
    rows_read = std::min(rows_read, std::max(start, *options_.epochs * order_.size()));
  if (row_count == 0) return 0;
  const auto rows = std::span(batch_rows_).first(row_count);
  batch_.Gather(examples_, rows);
  for (size_t i = 0; i < cached_outputs_.size(); ++i)
    GatherFloatRows(cached_outputs_[i], rows, batch_outputs_[i]);
  return row_count;
}

size_t BatchLoader::LoadFromStream() {
  RowStream& stream = *stream_;
  // Workers reach the end of a window a step or two apart. Without prefetching at a common step,
  // every worker would wait for each other worker's read in turn.
  constexpr size_t kPrefetchPeriod = 32;
  if (shard_count_ > 1 && ++shard_batch_count_ % kPrefetchPeriod == 0) stream.Prefetch();
  const uint64_t start = rows_read / shard_count_;
  uint64_t position = start;
  size_t row_count = 0;
  // The second condition ends the loop for a shard without training rows.
  while (row_count < batch_rows_.size() &&
         (row_count > 0 || position - start < stream.position_count())) {
    if (options_.epochs && position / stream.position_count() >= *options_.epochs) break;
    const RowStream::Window& window = stream.GetWindow(position);
    ShuffleRows(window.row_count, window.start);
    const auto remaining_rows =
        std::span(order_).subspan(std::min(position - window.start, window.row_count));
    const size_t copy_count = std::min(remaining_rows.size(), batch_rows_.size() - row_count);
    batch_.Gather(window.examples, remaining_rows.first(copy_count), row_count);
    row_count += copy_count;
    position = copy_count == remaining_rows.size() ? window.end : position + copy_count;
  }
  rows_read = position * shard_count_;
  return row_count;
}

bool BatchLoader::LoadNextBatch() {
  const size_t row_count = stream_ ? LoadFromStream() : LoadFromExamples();
  if (row_count == 0) return false;
  batch_row_count_ = row_count;
  const uint64_t dropout_seed = DeriveSeed(DeriveSeed(options_.seed, kDropout), rows_read);
  if (frozen_graph_)
    frozen_graph_->Run(features(), options_.replicate ? std::optional(dropout_seed) : std::nullopt);
  return true;
}

}  // namespace adagrow
