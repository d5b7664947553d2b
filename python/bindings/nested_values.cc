#include "python/bindings/nested_values.h"

#include <algorithm>
#include <cmath>

#include "adagrow/limits.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/nested_columns.h"

namespace adagrow::python {
namespace {

bool IsListOrObjectArray(nb::handle values) {
  if (nb::isinstance<nb::list>(values)) return true;
  if (PyObject_CheckBuffer(values.ptr()) == 0) return false;
  Py_buffer view{};
  if (PyObject_GetBuffer(values.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  const bool is_object_array = view.ndim == 1 && std::string_view(view.format) == "O";
  PyBuffer_Release(&view);
  return is_object_array;
}

/// Returns a dict with the keys of all `cells`, or `nullopt` unless some are dicts and the others
/// are None or NaN.
std::optional<nb::dict> CollectNestedKeys(nb::handle cells) {
  std::optional<nb::dict> keys;
  for (const nb::handle cell : cells) {
    if (nb::isinstance<nb::dict>(cell)) {
      if (!keys) keys.emplace();
      keys->update(cell);
    } else if (!cell.is_none() &&
               !(nb::isinstance<nb::float_>(cell) && std::isnan(nb::cast<double>(cell)))) {
      return {};
    }
  }
  return keys;
}

}  // namespace

std::optional<NestedFields> SplitNestedValues(const std::string& name, nb::handle values) {
  const bool is_dict = nb::isinstance<nb::dict>(values);
  if (!is_dict && !IsListOrObjectArray(values)) return {};
  const std::optional<nb::dict> keys =
      is_dict ? nb::borrow<nb::dict>(values) : CollectNestedKeys(values);
  if (!keys || keys->empty()) return {};
  if (std::cmp_greater(std::ranges::count(name, '.'), limits::kMaxNestingDepth)) {
    ThrowInputError("column {} has dicts that nest more than {} levels deep", Quote(name),
                    limits::kMaxNestingDepth);
  }
  NestedFields fields;
  for (const auto& [key, value] : *keys) {
    nb::object field_values = nb::borrow(value);
    if (!is_dict) {
      nb::list cells;
      for (const nb::handle cell : values) {
        cells.append(nb::isinstance<nb::dict>(cell)
                         ? nb::borrow<nb::dict>(cell).get(key, nb::none())
                         : nb::none());
      }
      field_values = cells;
    }
    fields.emplace_back(JoinNestedName(name, nb::str(key).c_str()), std::move(field_values));
  }
  return fields;
}

}  // namespace adagrow::python
