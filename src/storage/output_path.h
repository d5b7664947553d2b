// Validates output paths before a command does any work.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace adagrow {

/// Throws an InputError that names `flag` if `output` is empty, is a directory, has no parent
/// directory, or is a file of the model. `model_dir` need not exist yet.
void ValidateOutputPath(std::string_view flag, const std::filesystem::path& output,
                        const std::filesystem::path& model_dir);

/// Like ValidateOutputPath. Also rejects any file of the data set `input_paths`, and the extensions
/// of formats other than CSV and Parquet.
void ValidatePredictionOutputPath(std::string_view flag, const std::filesystem::path& output,
                                  std::span<const std::filesystem::path> input_paths,
                                  const std::filesystem::path& model_dir);

}  // namespace adagrow
