// Partitions a network's parameters into the variables that parameter servers hold.
#pragma once

#include <string>
#include <vector>

#include "adagrow/layer.h"

namespace adagrow {

/// A dense parameter, or one partition of a sparse table: the rows whose index modulo
/// `partition_count` is `partition_index`.
struct Variable {
  /// `{member}/{parameter}`, followed by `/part_{partition_index}` if there are several partitions.
  std::string name;
  size_t parameter_index = 0;
  size_t partition_index = 0;
  size_t partition_count = 1;
  size_t row_count = 0;
  size_t column_count = 0;

  [[nodiscard]] size_t byte_count() const { return sizeof(float) * row_count * column_count; }
};

[[nodiscard]] std::vector<Variable> PartitionParameters(const std::string& member_name,
                                                        const Parameters& parameters,
                                                        size_t table_partition_count);

}  // namespace adagrow
