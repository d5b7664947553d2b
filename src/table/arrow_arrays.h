// Converts one Arrow array of any type to a column.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <string_view>

#include "adagrow/table.h"

namespace adagrow {

/// `metadata` is that of the array's field, or null. docs/reference/data.md lists the conversions.
/// `path` is for messages.
[[nodiscard]] Column ConvertArrowArray(const std::string& name, const arrow::Array& array,
                                       const arrow::KeyValueMetadata* metadata,
                                       std::string_view path);

}  // namespace adagrow
