// Exporters, which save the models that a run evaluates. An export is the directory
// <model_dir>/export/<name>/<Unix seconds>, and is created atomically.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adagrow/hooks.h"
#include "adagrow/tensor.h"

namespace adagrow {

/// Writes the current model to `empty_directory`.
using ModelWriter = std::function<void(const std::filesystem::path& empty_directory)>;

/// Base class of exporters. Each callback returns the export directory, or nullopt if it skipped.
class Exporter {
 public:
  using Result = std::optional<std::filesystem::path>;

  /// Throws an InputError unless `name` is a valid directory name.
  explicit Exporter(std::string name);
  virtual ~Exporter() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  virtual Result AfterEvaluation(const RunContext& /*run*/, const Metrics& /*metrics*/,
                                 const ModelWriter& /*write_model*/) {
    return std::nullopt;
  }
  /// Called after the last evaluation when training ends normally, including early stops.
  virtual Result AfterTraining(const RunContext& /*run*/, const Metrics& /*metrics*/,
                               const ModelWriter& /*write_model*/) {
    return std::nullopt;
  }

 protected:
  /// Creates an export, and then deletes all but the newest `exports_to_keep` (nullopt keeps all).
  [[nodiscard]] std::filesystem::path Export(const RunContext& run, const Metrics& metrics,
                                             const ModelWriter& write_model,
                                             std::optional<size_t> exports_to_keep) const;
  /// Returns the completed exports, oldest first.
  [[nodiscard]] std::vector<std::filesystem::path> ListExports(const RunContext& run) const;

 private:
  [[nodiscard]] std::filesystem::path GetBaseDirectory(const RunContext& run) const;

  std::string name_;
};

using Exporters = std::vector<std::shared_ptr<Exporter>>;

/// Exports after each evaluation.
class LatestExporter final : public Exporter {
 public:
  /// `exports_to_keep` must be positive, or nullopt to keep all exports.
  explicit LatestExporter(std::string name = "latest", std::optional<size_t> exports_to_keep = 5);

  Result AfterEvaluation(const RunContext& run, const Metrics& metrics,
                         const ModelWriter& write_model) override;

 private:
  std::optional<size_t> exports_to_keep_;
};

struct BestExporterOptions {
  std::string name = "best_exporter";
  std::string metric;  ///< If empty, `loss`, or `average_loss` if there is no `loss`.
  bool metric_bigger = false;
  /// Returns whether `current` is better than `best`. Overrides `metric` and `metric_bigger`.
  std::function<bool(const Metrics& best, const Metrics& current)> compare_fn;
  std::optional<size_t> exports_to_keep = 5;
};

/// Exports a model that is strictly better than this exporter's newest export, even if another
/// process created that export. A model whose metric is NaN is never exported.
class BestExporter final : public Exporter {
 public:
  explicit BestExporter(BestExporterOptions options = {});

  Result AfterEvaluation(const RunContext& run, const Metrics& metrics,
                         const ModelWriter& write_model) override;

 private:
  [[nodiscard]] bool IsBetter(const RunContext& run, const Metrics& best,
                              const Metrics& current) const;

  BestExporterOptions options_;
};

/// Exports the model at the end of training.
class FinalExporter final : public Exporter {
 public:
  explicit FinalExporter(std::string name = "final") : Exporter(std::move(name)) {}

  Result AfterTraining(const RunContext& run, const Metrics& metrics,
                       const ModelWriter& write_model) override;
};

}  // namespace adagrow
