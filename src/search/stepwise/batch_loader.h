// Loads shuffled minibatches for step-wise training.
#pragma once

#include <optional>
#include <vector>

#include "dataset/row_stream.h"
#include "ensemble/output_cache.h"

namespace adagrow {

/// A member with this key in Member::shared is not replicated, so it never applies dropout.
inline constexpr const char* kPredictionOnlyKey = "prediction_only";

struct BatchLoaderOptions {
  size_t batch_size = 128;
  std::optional<size_t> epochs;           ///< If unset, the input repeats indefinitely.
  std::optional<double> sample_fraction;  ///< See PrivateInput.
  /// If true, frozen members run on each batch with dropout, and their outputs are not cached.
  bool replicate = false;
  uint64_t seed = 0;
  /// If set, replaces the examples. Frozen members then run on each batch, and `rows_read` is a
  /// stream position.
  std::shared_ptr<RowStream> stream;
};

/// Produces batches of examples with the frozen members' outputs. Rows are reshuffled in each epoch
/// or stream window, and a batch may span two of those. `rows_read` is the only state to save.
class BatchLoader {
 public:
  /// `examples` and `cache`, which holds outputs for their features, must outlive the loader.
  BatchLoader(const Examples& examples, const FeatureLayout& layout, OutputCache& cache,
              std::span<const MemberOutput> outputs, const BatchLoaderOptions& options);

  /// Restricts later batches to one of `shard_count` disjoint shards. `rows_read` still counts the
  /// rows of all shards.
  void SetShard(size_t shard_index, size_t shard_count);

  /// Loads the next batch, or returns false if the input has ended.
  bool LoadNextBatch();

  [[nodiscard]] FeatureView features() const {
    return batch_.features.AsView().SliceRows(0, batch_row_count_);
  }
  [[nodiscard]] Targets targets() const {
    return batch_.labels.AsView().SliceRows(0, batch_row_count_);
  }
  [[nodiscard]] ConstMatrixView output(size_t index) const {
    return frozen_graph_ ? frozen_graph_->GetResult(index)
                         : batch_outputs_[index].AsView().SliceRows(0, batch_row_count_);
  }

  uint64_t rows_read = 0;

 private:
  /// Each fills `batch_` and returns its row count.
  size_t LoadFromExamples();
  size_t LoadFromStream();
  void ShuffleRows(size_t row_count, uint64_t key);

  const Examples& examples_;
  BatchLoaderOptions options_;
  size_t shard_index_ = 0;
  size_t shard_count_ = 1;
  size_t shard_batch_count_ = 0;
  std::shared_ptr<RowStream> stream_ = options_.stream;  ///< The current shard of the stream.
  std::vector<size_t> sampled_rows_;  ///< Sampled row indices; empty for all rows.
  std::vector<size_t> order_;
  /// The epoch, or the start of the stream window, for which `order_` was shuffled.
  std::optional<uint64_t> shuffle_key_;
  std::vector<size_t> batch_rows_;
  size_t batch_row_count_ = 0;
  Examples batch_;
  std::optional<FrozenGraph> frozen_graph_;
  std::vector<ConstMatrixView> cached_outputs_;
  std::vector<Matrix> batch_outputs_;
};

}  // namespace adagrow
