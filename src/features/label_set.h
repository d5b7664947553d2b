// LabelSet: builds a model's head, and encodes a table's label and weight columns for it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "adagrow/head.h"
#include "adagrow/table.h"
#include "features/label_source.h"
#include "options/data_options.h"

namespace adagrow {

/// Returns the `[[head]]` sections if any, else one head per column that `options.label` names.
[[nodiscard]] std::vector<HeadOptions> ResolveHeadOptions(const Table& table,
                                                          const DataOptions& options);

/// Returns the names of all label and weight columns.
[[nodiscard]] std::vector<std::string> GetTargetColumnNames(const Table& table,
                                                            const DataOptions& options);

/// A model's head, and the encoding of a table's cells as labels of that head. A partially labelled
/// row is kept, and its missing labels get a weight of 0. A row of weight 0 counts as unlabelled.
class LabelSet {
 public:
  LabelSet() = default;
  explicit LabelSet(std::vector<LabelSource> sources);

  /// Infers the settings that `options` leaves unset. Removes the unlabelled rows from `table`, and
  /// stores the original indices of the remaining rows in `kept_rows`.
  [[nodiscard]] static LabelSet Fit(Table& table, const DataOptions& options,
                                    std::vector<size_t>* kept_rows = nullptr);

  /// Encodes the labels and weights. Removes the unlabelled rows from `table`.
  [[nodiscard]] Labels Encode(Table& table) const;
  /// Like Encode, for a chunk of the dataset, which may have no labels. Weights are not normalized.
  [[nodiscard]] Labels EncodeChunk(Table& table, std::vector<size_t>* kept_rows = nullptr) const;

  /// Returns this set with the other label scaling of ProposeLabelScaling, if there is one.
  [[nodiscard]] std::optional<LabelSet> ProposeAlternative(const Table& table) const;

  /// Stops clamping the predictions of each label that is negative in a row of `table`.
  void AllowNegativeLabelsOf(const Table& table);

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const std::vector<LabelSource>& sources() const { return sources_; }
  [[nodiscard]] std::vector<LabelReport> MakeReports() const;

  /// Returns one stratification key per row, for stratified folds.
  [[nodiscard]] std::vector<float> ComputeStrata(const Labels& labels) const;

  /// Copies the decision rules of `tuned_head`, which must otherwise equal `head()`.
  void SetDecisionRules(const Head& tuned_head);

  /// Restores the `loss_fn` and `inverse_link_fn` of a loaded model. Each of `heads` is matched by
  /// name, or by position if unnamed. Until then, calls that need either one throw an InputError.
  void RestoreCustomFunctions(std::span<const HeadOptions> heads);

 private:
  [[nodiscard]] Labels Encode(Table& table, DatasetCoverage coverage,
                              std::vector<size_t>* kept_rows) const;

  std::vector<LabelSource> sources_;
  Head head_;
};

}  // namespace adagrow
