#include "adagrow/table_reader.h"

#include "readers/dataset_reader.h"

namespace adagrow {

Table ReadTable(const std::vector<std::filesystem::path>& paths, const ReadOptions& options,
                size_t thread_count) {
  return ReadDataset(ListDatasetFiles(paths), options, thread_count);
}

TableReader::TableReader(const std::vector<std::filesystem::path>& paths, ReadOptions options)
    : reader_(std::make_unique<DatasetReader>(ListDatasetFiles(paths),
                                              ReadRequest{.options = std::move(options)})) {}
TableReader::TableReader(TableReader&& other) noexcept = default;
TableReader& TableReader::operator=(TableReader&& other) noexcept = default;
TableReader::~TableReader() = default;

std::optional<Table> TableReader::Next() { return reader_->Next(); }

}  // namespace adagrow
