// Streams files of any size in chunks of a few thousand rows.
//
//   TableReader reader({"logs/*.parquet"});
//   while (const std::optional<Table> chunk = reader.Next()) Use(*chunk);
#pragma once

#include <memory>

#include "adagrow/table.h"

namespace adagrow {

class DatasetReader;

/// Reads the same formats as `ReadTable`, in constant memory. Row numbers in messages are relative
/// to the start of the file, not of the chunk.
class TableReader {
 public:
  explicit TableReader(const std::vector<std::filesystem::path>& paths, ReadOptions options = {});
  TableReader(TableReader&& other) noexcept;
  TableReader& operator=(TableReader&& other) noexcept;
  ~TableReader();

  /// Returns the next chunk, or `nullopt` after the last file. The first call always returns a
  /// table. A chunk never spans files, and may have no rows. Chunks may differ in their columns,
  /// and a column may be text in one chunk and numeric in the next.
  [[nodiscard]] std::optional<Table> Next();

 private:
  std::unique_ptr<DatasetReader> reader_;
};

}  // namespace adagrow
