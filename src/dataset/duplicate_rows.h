// Finds rows with identical features that are copies of one record, not coincidences.
#pragma once

#include <cstdint>
#include <vector>

#include "adagrow/examples.h"

namespace adagrow {

/// Returns, for each row, the index of the first row with identical features.
[[nodiscard]] std::vector<uint32_t> FindFirstIdenticalRows(const FeatureView& features);

/// Returns, for each row, whether its combination of values is so rare that another row would be
/// unlikely to have it by chance, if the columns were independent. In a table of a few discrete
/// columns no row is, and identical rows are independent observations.
[[nodiscard]] std::vector<bool> FindDistinctiveRows(const FeatureView& features);

/// Returns each row's group, which is the index of the first row that it is a copy of. Copies are
/// distinctive, have identical features, and either are few or share their labels. Returns no
/// groups if there are no copies, or too few distinct rows to cross-validate on.
[[nodiscard]] std::vector<uint32_t> GroupDuplicateRows(const Examples& examples);

}  // namespace adagrow
