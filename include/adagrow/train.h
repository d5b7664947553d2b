// Trains a model on a table and saves it in a model directory. For hooks and custom search
// components, see adagrow/estimator.h.
//
//   const Model model = Train({"customers.csv"}, "churn-model", {.label = "churn"});
#pragma once

#include <filesystem>
#include <functional>
#include <variant>
#include <vector>

#include "adagrow/model.h"
#include "adagrow/options.h"
#include "adagrow/report.h"
#include "adagrow/table.h"

namespace adagrow {

/// An in-memory table, or the files to read one from. Reading counts towards the time limit.
struct Data {
  Data(Table table) : source(std::move(table)) {}
  Data(std::vector<std::filesystem::path> files) : source(std::move(files)) {}
  Data(std::initializer_list<std::filesystem::path> files) : source(std::vector(files)) {}

  std::variant<Table, std::vector<std::filesystem::path>> source;
};

/// Each callback may be empty. All run on the caller's thread.
struct TrainCallbacks {
  /// Called once the column types are inferred. The report has a global step if the run resumes.
  std::function<void(const ModelReport&)> on_start;
  /// Called frequently with the completed fraction of the current iteration.
  std::function<void(double)> on_progress;
  /// Called after each iteration, once its checkpoint is on disk.
  std::function<void(const ModelReport&)> on_commit;
  std::function<void(const std::string&)> on_log;
  std::function<void(const std::string&)> on_warning;
};

/// Grows an ensemble and keeps the best one so far in `directory`. Resumes if `directory` holds a
/// model of the same data and settings; throws an InputError for any other model, unless
/// `options.overwrite` is set. Without a time limit, the result depends only on `data` and
/// `options`, and not on the thread count.
Model Train(Data data, const std::filesystem::path& directory, const TrainOptions& options,
            const TrainCallbacks& callbacks = {});

}  // namespace adagrow
