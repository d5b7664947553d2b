#include "cluster/variables.h"

#include <fmt/format.h>

namespace adagrow {

std::vector<Variable> PartitionParameters(const std::string& member_name,
                                          const Parameters& parameters,
                                          size_t table_partition_count) {
  std::vector<Variable> variables;
  for (size_t index = 0; const Parameter& parameter : parameters.all()) {
    const Slot& slot = parameter.slot;
    const size_t partition_count =
        parameter.collect_rows ? std::clamp<size_t>(slot.rows, 1, table_partition_count) : 1;
    for (size_t partition_index = 0; partition_index < partition_count; ++partition_index) {
      const std::string suffix =
          partition_count > 1 ? fmt::format("/part_{}", partition_index) : "";
      variables.push_back(
          {.name = fmt::format("{}/{}{}", member_name, parameter.name, suffix),
           .parameter_index = index,
           .partition_index = partition_index,
           .partition_count = partition_count,
           .row_count = (slot.rows + partition_count - 1 - partition_index) / partition_count,
           .column_count = slot.columns});
    }
    ++index;
  }
  return variables;
}

}  // namespace adagrow
