// Adapts a model of another library to a candidate. Python owns the fitted models: the model
// directory stores only one token per fold, which identifies that fold's model.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "adagrow/subnetwork.h"

namespace adagrow::python {

/// The training data of one fold.
struct ExternalTask {
  /// The numeric features, then one code per categorical feature, then the target encodings.
  Matrix columns;
  size_t numeric_feature_count = 0;
  std::vector<size_t> cardinalities;
  Labels labels;
  size_t class_count = 0;  ///< 0 for a numeric label.
  uint64_t seed = 0;
  std::function<bool()> is_cancelled;  ///< Valid only during the call of `ExternalFitFn`.
};

/// Fits a model and returns its token, or `nullopt` if the fit was cancelled.
using ExternalFitFn = std::function<std::optional<uint64_t>(ExternalTask)>;

struct ExternalModelCallbacks {
  /// Throws if the model that `name` and `token` identify is not available.
  std::function<void(const std::string& name, uint64_t token)> validate;
  /// Returns class probabilities (only the second class's if there are two), or the label's mean.
  std::function<Matrix(const std::string& name, uint64_t token, Matrix columns)> predict;
};

[[nodiscard]] LayerKind MakeExternalLayerKind(ExternalModelCallbacks models);

/// `kind` comes from `MakeExternalLayerKind`, and must be able to find the models of `fit`.
[[nodiscard]] std::shared_ptr<const Builder> MakeExternalBuilder(std::string name, LayerKind kind,
                                                                 ExternalFitFn fit);

}  // namespace adagrow::python
