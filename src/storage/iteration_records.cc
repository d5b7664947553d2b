#include "storage/iteration_records.h"

#include "storage/report_json.h"
#include "support/file_system.h"
#include "support/files.h"
#include "support/json.h"

namespace adagrow {
namespace {

namespace fs = std::filesystem;

fs::path GetArchitecturePath(const fs::path& model_dir, size_t iteration) {
  return model_dir / fmt::format("architecture-{}.json", iteration);
}

}  // namespace

void RemoveArchitectures(const fs::path& model_dir, size_t first_iteration) {
  while (RemoveFile(GetArchitecturePath(model_dir, first_iteration))) ++first_iteration;
}

void WriteArchitecture(const fs::path& model_dir, const SearchState& state) {
  const size_t iteration_number = state.history.size() - 1;
  Json indices = Json::array();
  for (const IterationReport& iteration : state.history)
    indices.push_back(iteration.best_candidate_index);
  Json subnetworks = Json::array();
  for (const auto& member : state.ensemble.members) {
    subnetworks.push_back(
        {{"builder_name", member->builder_name}, {"iteration_number", member->iteration}});
  }
  WriteAtomically(GetArchitecturePath(model_dir, iteration_number),
                  FormatIndentedJson({{"ensemble_candidate_name", state.ensemble.proposal},
                                      {"ensembler_name", state.ensemble.ensembler},
                                      {"global_step", state.global_step()},
                                      {"iteration_number", iteration_number},
                                      {"replay_indices", indices},
                                      {"subnetworks", subnetworks}}),
                  Sync::kNo);
  RemoveArchitectures(model_dir, iteration_number + 1);
}

void WriteReports(const fs::path& report_dir, const SearchState& state) {
  Json iterations = Json::array();
  for (const IterationReport& iteration : state.history) {
    Json reports;
    JsonArchive::ForWriting(reports).Write(iteration.reports);
    for (Json& report : reports) report.erase("iteration_number");
    iterations.push_back(
        {{"iteration_number", iterations.size()}, {"subnetwork_reports", reports}});
  }
  CreateDirectories(report_dir);
  WriteAtomically(report_dir / kReportsName, FormatIndentedJson(iterations), Sync::kNo);
}

}  // namespace adagrow
