// Per-iteration JSON files for users and other programs. adagrow does not read them.
#pragma once

#include <filesystem>

#include "adagrow/iteration.h"

namespace adagrow {

inline constexpr std::string_view kReportsName = "iteration_reports.json";

/// Writes `architecture-{t}.json` for the last iteration, and removes those of later iterations,
/// which an earlier run wrote.
void WriteArchitecture(const std::filesystem::path& model_dir, const SearchState& state);

/// Writes the reports of all iterations to `iteration_reports.json` in `report_dir`.
void WriteReports(const std::filesystem::path& report_dir, const SearchState& state);

/// Removes `architecture-{t}.json` for each iteration t from `first_iteration` on.
void RemoveArchitectures(const std::filesystem::path& model_dir, size_t first_iteration = 0);

}  // namespace adagrow
