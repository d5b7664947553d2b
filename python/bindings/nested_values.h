// Flattens Python dicts as the readers flatten JSON objects and Parquet structs.
#pragma once

#include "python/bindings/bindings.h"

namespace adagrow::python {

using NestedFields = std::vector<std::pair<std::string, nb::object>>;

/// If the column `name` is a dict, or a list or object array of dicts and missing values, returns
/// the column name and the values of each key. These may be nested in turn. Otherwise returns
/// `nullopt`.
[[nodiscard]] std::optional<NestedFields> SplitNestedValues(const std::string& name,
                                                            nb::handle values);

}  // namespace adagrow::python
