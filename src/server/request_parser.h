// Parses the JSON body of a TensorFlow Serving request into a Table.
#pragma once

#include <optional>
#include <span>

#include "adagrow/table.h"

namespace adagrow {

/// The body's top-level key: `instances` or `inputs` for :predict, otherwise `examples`.
enum class RequestFormat : uint8_t { kInstances, kInputs, kExamples };

struct RequestColumn {
  std::string name;
  bool is_numeric = false;
  bool accepts_lists = false;
};

struct ParsedRequest {
  RequestFormat format;
  std::string signature;  ///< Empty if the request has no signature_name.
  Table table;
};

/// `columns` are the model's input columns, in the order that positional rows use. `has_examples`
/// selects the format of :classify and :regress. Throws an InputError that names the invalid field,
/// or an HttpError (413) for more than `max_rows` rows or a body over the size limits.
[[nodiscard]] ParsedRequest ParseRequest(std::string_view body, bool has_examples,
                                         std::span<const RequestColumn> columns, size_t max_rows);

}  // namespace adagrow
