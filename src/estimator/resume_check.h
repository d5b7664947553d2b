// Decides whether a run may resume a checkpoint: both need the same settings and the same data.
#pragma once

#include <filesystem>

#include "adagrow/examples.h"
#include "adagrow/options.h"
#include "storage/checkpoint.h"

namespace adagrow {

/// A running hash of a run's encoded data. A stored fingerprint is comparable only with one from
/// the same seed, so it keeps one hash for each seed that it is given.
class DataFingerprint {
 public:
  /// Hashes from seed 0, which new checkpoints store, and from `stored_seed`.
  explicit DataFingerprint(uint64_t stored_seed = 0);

  /// For a stream, whose rows are not in memory. It must precede any other data.
  void SetFileDigest(const std::string& digest) { digests_ = {{0, digest}}; }
  void AddExamples(const Examples& examples);
  /// `keys` holds each row's group or time; it may be empty.
  void AddSplitKeys(std::span<const double> keys);

  /// Returns an empty string if `seed` is not one of the constructor's, or nothing was added.
  [[nodiscard]] std::string GetDigest(uint64_t seed = 0) const;

 private:
  void AddArrays(std::initializer_list<std::span<const std::byte>> arrays);

  std::map<uint64_t, std::string> digests_;  ///< By seed.
};

/// Returns the options that determine the model, which must not change when a run resumes. In
/// step-wise training `network.epochs` is only a budget, so `includes_epochs` is false.
[[nodiscard]] Settings CollectSettings(const TrainOptions& options, bool includes_epochs);

/// Returns "other settings (...)" with each change, or an empty string if there is none.
[[nodiscard]] std::string DescribeSettingsDifference(Settings before, Settings after);

/// Returns "other data (...)" if `table` has other columns than `stored` was trained on, "other
/// settings (...)" if only one of `stored` and `options` has a head's custom function, or else "".
[[nodiscard]] std::string DescribeColumnDifference(const InferenceModel& stored, const Table& table,
                                                   const DataOptions& options);

/// Returns `stored` as it was before training: with the decision rules and the custom functions of
/// `heads`, one for each of its heads.
[[nodiscard]] LabelSet RestoreUntunedLabelSet(const LabelSet& stored,
                                              std::span<const HeadOptions> heads);

/// Returns the provenance of `checkpoint` with a fingerprint that also covers the fitted
/// transforms. `data_digest` is its data fingerprint, from the seed under comparison.
[[nodiscard]] Provenance BuildRunSignature(const Checkpoint& checkpoint,
                                           const std::string& data_digest);

/// Returns "other settings (...)" or "other data (...)", or an empty string if the two results of
/// BuildRunSignature describe the same run.
[[nodiscard]] std::string DescribeRunDifference(const Provenance& before, const Provenance& after);

/// Throws an InputError that names `directory`, unless `difference` is empty.
void ValidateSameRun(const std::string& difference, const std::filesystem::path& directory);

}  // namespace adagrow
