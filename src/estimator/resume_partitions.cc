#include "estimator/resume_partitions.h"

#include <fmt/format.h>

#include <algorithm>

#include "features/label_set.h"
#include "options/data_options.h"
#include "readers/dataset_reader.h"
#include "support/text.h"

namespace adagrow {

void DropUnknownPartitions(const InferenceModel& stored,
                           const std::vector<std::filesystem::path>& paths,
                           const TrainOptions& options,
                           const std::function<void(const std::string&)>& warn, Table& table) {
  if (paths.empty()) return;
  std::vector<DatasetFile> files = ListDatasetFiles(paths);
  if (std::ranges::any_of(files, &DatasetFile::is_pipe)) return;
  std::vector<std::string> known_names = GetTargetColumnNames(table, GetDataOptions(options));
  for (const ColumnSpec& spec : stored.pipeline.columns()) known_names.push_back(spec.name);
  const std::vector<const Column*> known_columns = table.FindColumns(known_names);
  std::vector<std::string> unknown_names;
  for (const auto& [name, value] : files.front().partition) {
    if (!std::ranges::contains(known_columns, table.FindColumns({&name, 1}).front()))
      unknown_names.push_back(name);
  }
  if (unknown_names.empty()) return;
  warn(
      fmt::format("ignoring the partitions {}, since the run began without them; set --overwrite "
                  "to train on them",
                  QuoteList(unknown_names)));
  for (DatasetFile& file : files) {
    std::erase_if(file.partition, [&](const PartitionValue& partition) {
      return std::ranges::contains(unknown_names, partition.name);
    });
  }
  table = ReadDataset(std::move(files), options.read, options.threads);
}

}  // namespace adagrow
