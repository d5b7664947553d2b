// The parsed arguments, and the `train`, `evaluate` and `inspect` commands.
#pragma once

#include <filesystem>
#include <vector>

#include "adagrow/model.h"
#include "adagrow/options.h"

namespace adagrow::cli {

struct Arguments {
  std::vector<std::filesystem::path> data;
  std::filesystem::path model_dir;
  std::filesystem::path output;  ///< Empty for standard output.
  bool json = false;
  std::vector<std::string> keys;
  bool explain = false;
  size_t max_rows = 10'000;  ///< Sample size limit of the `importance` command.
  TrainOptions options;
};

[[nodiscard]] PredictOptions MakePredictOptions(const TrainOptions& options);

/// Writes `text` to standard output. Throws std::runtime_error if the write fails.
void WriteToStdout(std::string_view text);

/// Throws if standard output is a file on a network file system that reports a failed write only
/// when the file is closed.
void ValidateStdoutWritten();

/// Prints a note to standard error if a pending run has not yet replaced the model in `path`.
void NotePendingRun(const std::filesystem::path& path);

void RunTrain(const Arguments& arguments);
void RunEvaluate(const Arguments& arguments);
void RunInspect(const Arguments& arguments);

}  // namespace adagrow::cli
