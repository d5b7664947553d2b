// A trained model.
//
//   const Model model = Model::Load("churn-model");
//   const Predictions predictions = model.Predict(model.Read({"customers.csv"}));
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adagrow/layer.h"
#include "adagrow/predictions.h"
#include "adagrow/report.h"
#include "adagrow/table.h"

namespace adagrow {

struct Evaluation {
  Metrics metrics;
  size_t unlabelled_rows = 0;  ///< The number of rows that were skipped for lack of a label.
};

struct PredictOptions {
  std::optional<DateOrder> date_order;
  size_t threads = 0;                        ///< 0 means one thread per core.
  std::optional<double> decision_threshold;  ///< Overrides the model's threshold.
  /// Receives a warning for each column whose many values are all unlike those seen in training.
  std::function<void(const std::string&)> warn;
};

/// A model directory stores no code, so custom layers and head functions must be supplied again.
struct LoadOptions {
  std::vector<LayerKind> layers;
  std::vector<HeadOptions> heads;  ///< For their `loss_fn` and `inverse_link_fn`.
};

/// Equivalent to `Model::Load(path).Report()`, but requires no custom layers or head functions.
[[nodiscard]] ModelReport InspectModel(const std::filesystem::path& path);

struct Explanation;  // In adagrow/explanation.h.
struct InferenceModel;
struct TrainingState;

/// Immutable, cheap to copy, and thread-safe.
class Model {
 public:
  /// An empty model, as the tasks of a cluster other than the chief return. Every method throws.
  Model() = default;
  Model(std::shared_ptr<const InferenceModel> inference_model,
        std::shared_ptr<const TrainingState> training_state);

  /// Loads a model directory, an export, or a checkpoint such as `model/model.ckpt-500`. Throws an
  /// InputError if the model is missing, is corrupt, or has a newer format.
  [[nodiscard]] static Model Load(const std::filesystem::path& path,
                                  const LoadOptions& options = {});

  /// Like ReadTable, but resolves an ambiguous CSV dialect as that of the training data.
  [[nodiscard]] Table Read(const std::vector<std::filesystem::path>& paths,
                           const ReadOptions& options = {}, size_t thread_count = 0) const;

  /// Returns one prediction per row. Columns are matched by name. Missing values and unseen
  /// categories are allowed.
  [[nodiscard]] Predictions Predict(const Table& table, const PredictOptions& options = {}) const;

  /// Returns the predictions under the head's and the ensembler's keys: those in `keys`, or all if
  /// `keys` is empty. Throws an InputError if none of `keys` exists.
  [[nodiscard]] NamedTensors PredictTensors(const Table& table,
                                            const std::vector<std::string>& keys = {},
                                            const PredictOptions& options = {}) const;
  /// Returns the predictions of each serving signature.
  [[nodiscard]] ExportOutputs PredictSignatures(const Table& table,
                                                const PredictOptions& options = {}) const;

  [[nodiscard]] Evaluation Evaluate(Table table, const PredictOptions& options = {}) const;

  /// Returns each column's contribution to each output of each row.
  [[nodiscard]] Explanation Explain(const Table& table, const PredictOptions& options = {}) const;
  /// Returns permutation importance on a random sample of at most `max_rows` labelled rows.
  [[nodiscard]] Importance MeasureImportance(Table table, const PredictOptions& options = {},
                                             size_t max_rows = 10'000) const;

  [[nodiscard]] ModelReport Report() const;

  // For use inside adagrow: both types are private.
  [[nodiscard]] const InferenceModel& inference_model() const;
  [[nodiscard]] const TrainingState& training_state() const;

 private:
  void ValidateNotEmpty() const;

  std::shared_ptr<const InferenceModel> inference_model_;
  std::shared_ptr<const TrainingState> training_state_;
};

}  // namespace adagrow
