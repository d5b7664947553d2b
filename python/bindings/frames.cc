// Converts Python buffers, lists and Arrow streams to columns.
#include <cmath>
#include <cstring>
#include <ranges>

#include "features/label_parser.h"
#include "model/inference_model.h"
#include "python/bindings/bindings.h"
#include "python/bindings/nested_values.h"
#include "support/text.h"
#include "support/throw_input_error.h"
#include "table/arrow_import.h"
#include "table/column_builder.h"
#include "table/column_size_limit.h"
#include "table/nested_columns.h"
#include "table/number_parser.h"
#include "table/text_encoding.h"
#include "table/timestamps.h"

namespace adagrow::python {
namespace {

/// Calls `adagrow._cells.<function_name>`, which converts a cell or column to a supported type.
nb::object CallPythonConverter(const char* function_name, nb::handle value) {
  return nb::module_::import_("adagrow._cells").attr(function_name)(value);
}

std::string_view GetUtf8View(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

bool IsScalarCell(nb::handle cell) {
  return cell.is_none() || nb::isinstance<nb::str>(cell) || nb::isinstance<nb::int_>(cell) ||
         nb::isinstance<nb::float_>(cell);
}

/// A masked array has a buffer, but its mask is not part of it.
bool IsMaskedArray(nb::handle array) {
  // A failed attribute lookup is slow, so NumPy's own array type, which is static, skips it.
  return PyType_HasFeature(Py_TYPE(array.ptr()), Py_TPFLAGS_HEAPTYPE) != 0 &&
         nb::hasattr(array, "mask");
}

void AddCell(nb::handle cell, ColumnBuilder& builder) {
  if (nb::isinstance<nb::str>(cell)) {
    builder.AddText(GetUtf8View(cell));
  } else if (nb::isinstance<nb::float_>(cell)) {
    builder.AddNumber(PyFloat_AsDouble(cell.ptr()));
  } else if (cell.is_none()) {
    builder.AddNumber(NAN);
  } else if (nb::isinstance<nb::bool_>(cell)) {
    builder.AddText(cell.ptr() == Py_True ? "true" : "false");
  } else if (nb::isinstance<nb::int_>(cell)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(cell.ptr(), &overflow);
    overflow == 0 ? builder.AddInteger(integer) : builder.AddText(GetUtf8View(nb::str(cell)));
  } else if (nb::isinstance<nb::list>(cell)) {
    builder.BeginList();
    for (const nb::handle item : cell) AddCell(item, builder);
    builder.EndList();
  } else if (nb::isinstance<nb::dict>(cell)) {
    builder.AddText(kOpaqueCell);
  } else if (nb::isinstance<nb::bytes>(cell)) {
    const auto bytes = nb::borrow<nb::bytes>(cell);
    const std::string_view view(bytes.c_str(), bytes.size());
    builder.AddText(IsBinaryData(view) ? std::string(kOpaqueCell) : ToUtf8(view));
  } else {
    AddCell(CallPythonConverter("convert_cell", cell), builder);
  }
}

/// Reads a 1-D or 2-D array through the Python buffer protocol.
class BufferReader {
 public:
  explicit BufferReader(nb::handle array)
      : is_acquired_(PyObject_CheckBuffer(array.ptr()) != 0 && !nb::isinstance<nb::bytes>(array) &&
                     !IsMaskedArray(array) &&
                     PyObject_GetBuffer(array.ptr(), &view_, PyBUF_RECORDS_RO) == 0) {
    if (!is_acquired_) PyErr_Clear();
  }
  ~BufferReader() {
    if (is_acquired_) PyBuffer_Release(&view_);
  }
  BufferReader(const BufferReader&) = delete;
  BufferReader& operator=(const BufferReader&) = delete;

  [[nodiscard]] bool is_readable() const {
    return is_acquired_ && (view_.ndim == 1 || view_.ndim == 2) && std::strlen(view_.format) == 1 &&
           std::strchr("dfbBhHiIlLqQ?O", view_.format[0]) != nullptr;
  }
  [[nodiscard]] size_t column_count() const {
    return view_.ndim == 1 ? 1 : static_cast<size_t>(view_.shape[1]);
  }

  [[nodiscard]] Column ReadColumn(size_t column, std::string name) const {
    const char format = view_.format[0];
    if (format == 'd') return {std::move(name), CopyItems<double, double>(column)};
    if (format == 'f') return {std::move(name), WidenFloats(CopyItems<float, float>(column))};
    if (format == '?')
      return Column::FromBooleans(std::move(name), CopyItems<uint8_t, uint32_t>(column));
    ColumnBuilder writer(std::move(name));
    writer.Reserve(static_cast<size_t>(view_.shape[0]));
    if (format == 'O') {
      ForEachItem<void*>(
          column, [&](void* cell) { AddCell(nb::borrow(static_cast<PyObject*>(cell)), writer); });
    } else if (format >= 'a') {
      ReadIntegers<int8_t, int16_t, int32_t, int64_t>(column, writer);
    } else {
      ReadIntegers<uint8_t, uint16_t, uint32_t, uint64_t>(column, writer);
    }
    return std::move(writer).Finish();
  }

 private:
  template <class T>
  void ForEachItem(size_t column, auto visit) const {
    const char* address =
        static_cast<const char*>(view_.buf) +
        (view_.ndim == 1 ? 0 : static_cast<Py_ssize_t>(column) * view_.strides[1]);
    for (Py_ssize_t row = 0; row < view_.shape[0]; ++row, address += view_.strides[0]) {
      T value{};
      std::memcpy(static_cast<void*>(&value), address, sizeof value);
      visit(value);
    }
  }

  template <class Stored, class Result>
  [[nodiscard]] std::vector<Result> CopyItems(size_t column) const {
    std::vector<Result> items(static_cast<size_t>(view_.shape[0]));
    ForEachItem<Stored>(column, [next = items.begin()](Stored item) mutable { *next++ = item; });
    return items;
  }

  /// Reads the items as the one of `Types` whose size equals the buffer's item size.
  template <class... Types>
  void ReadIntegers(size_t column, ColumnBuilder& writer) const {
    const auto add = [&](auto integer) { writer.AddInteger(integer); };
    ((std::cmp_equal(view_.itemsize, sizeof(Types)) ? ForEachItem<Types>(column, add) : void()),
     ...);
  }

  Py_buffer view_{};
  bool is_acquired_;
};

ArrowArrayStream* GetArrowStream(nb::handle capsule) {
  void* const stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw nb::python_error();
  return static_cast<ArrowArrayStream*>(stream);
}

/// `values` is a list of cells, a single cell, a buffer, a Column, which is moved from, or an Arrow
/// stream capsule. A matrix adds the columns `<name>_0`, `<name>_1` and so on.
void AddColumn(Frame& frame, const std::string& name, nb::handle values) {
  if (const auto fields = SplitNestedValues(name, values)) {
    for (const auto& [field_name, field_values] : *fields)
      AddColumn(frame, field_name, field_values);
  } else if (PyCapsule_CheckExact(values.ptr()) != 0 &&
             TryFlattenStructColumn(name, GetArrowStream(values))) {
    frame.columns.append_range(ImportArrowColumns(GetArrowStream(values)) | std::views::as_rvalue);
  } else if (PyCapsule_CheckExact(values.ptr()) != 0) {
    frame.columns.push_back(ImportArrowColumn(name, GetArrowStream(values)));
  } else if (nb::isinstance<Column>(values)) {
    frame.columns.emplace_back(std::move(nb::cast<Column&>(values))).set_name(name);
  } else if (const bool is_scalar = IsScalarCell(values);
             is_scalar || nb::isinstance<nb::list>(values)) {
    ColumnBuilder writer(name);
    if (is_scalar) {
      AddCell(values, writer);
    } else {
      for (const nb::handle cell : values) AddCell(cell, writer);
    }
    frame.columns.push_back(std::move(writer).Finish());
  } else if (const BufferReader buffer(values); buffer.is_readable()) {
    if (buffer.column_count() > 1)
      frame.blocks.push_back({name, frame.columns.size(), buffer.column_count()});
    for (size_t c = 0; c < buffer.column_count(); ++c) {
      frame.columns.push_back(
          buffer.ReadColumn(c, buffer.column_count() == 1 ? name : fmt::format("{}_{}", name, c)));
    }
  } else {
    AddColumn(frame, name, CallPythonConverter("convert_column", values));
  }
}

/// A 1-D array. nanobind converts other dtypes and memory layouts.
template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::vector<T> ToVector(const Vector<T>& array) {
  return {array.data(), array.data() + array.size()};
}

/// `values` is anything that AddColumn accepts. A negative code is a missing value.
Column MakeDictionaryColumn(nb::handle values, const Vector<int32_t>& codes) {
  Frame frame;
  AddColumn(frame, "", values);
  return Column::FromDictionary(frame.columns.front(), {codes.data(), codes.data() + codes.size()});
}

/// Like MakeDictionaryColumn, but `names` are not trimmed.
Column MakeClassColumn(const std::vector<std::string>& names, const Vector<int32_t>& codes) {
  std::string string_data;
  std::vector<uint32_t> end_offsets;
  for (const std::string& name : names) {
    ValidateColumnByteCount(string_data.append(name).size(), "y");
    end_offsets.push_back(static_cast<uint32_t>(string_data.size()));
  }
  return Column::FromDictionary(Column("", std::move(string_data), std::move(end_offsets)),
                                {codes.data(), codes.data() + codes.size()});
}

/// `ticks` are local times, as ConvertTicks takes them. `utc_offsets` are in seconds.
Column MakeTimestampColumn(const Vector<int64_t>& ticks, uint8_t fraction_digit_count, bool is_date,
                           const std::optional<Vector<int32_t>>& utc_offsets) {
  std::vector<Timestamp> timestamps =
      ConvertTicks({ticks.data(), ticks.size()}, fraction_digit_count);
  for (size_t row = 0; utc_offsets && row < std::min(ticks.size(), utc_offsets->size()); ++row) {
    if (!timestamps[row].is_missing()) timestamps[row].utc_offset = utc_offsets->data()[row];
  }
  return Column::FromTimestamps("", is_date ? ColumnType::kDate : ColumnType::kTimestamp,
                                std::move(timestamps), fraction_digit_count);
}

std::string ToColumnName(nb::handle key) {
  return std::string(nb::isinstance<nb::str>(key) ? GetUtf8View(key) : GetUtf8View(nb::str(key)));
}

Frame MakeFrameFromColumns(const nb::iterable& names, const nb::iterable& columns) {
  Frame frame;
  auto name = names.begin();
  for (const nb::handle values : columns) {
    if (name == names.end())
      ThrowInputError("got more columns than the {}; expected one name per column",
                      FormatCount(nb::len(names), "name"));
    AddColumn(frame, ToColumnName(*name), values);
    ++name;
  }
  return frame;
}

Frame MakeFrameFromMatrix(nb::handle matrix, const std::vector<std::string>& names) {
  const BufferReader buffer(matrix);
  if (!buffer.is_readable())
    return MakeFrameFromMatrix(CallPythonConverter("convert_column", matrix), names);
  if (buffer.column_count() != names.size()) {
    ThrowInputError("the array has {}; expected {}, in this order: {}",
                    FormatCount(buffer.column_count(), "column"), names.size(), QuoteList(names));
  }
  Frame frame;
  frame.columns.reserve(names.size());
  for (size_t c = 0; c < names.size(); ++c) frame.columns.push_back(buffer.ReadColumn(c, names[c]));
  return frame;
}

/// A key that is absent from a row becomes a missing value.
Frame MakeFrameFromRows(const std::vector<nb::dict>& rows) {
  const nb::dict keys;
  for (const nb::dict& row : rows) {
    if (PyDict_Update(keys.ptr(), row.ptr()) != 0) throw nb::python_error();
  }
  Frame frame;
  for (const auto& [key, unused] : keys) {
    nb::list cells;
    for (const nb::dict& row : rows) cells.append(row.get(key, nb::none()));
    AddColumn(frame, ToColumnName(key), cells);
  }
  return frame;
}

void RenameColumns(Frame& frame, const std::vector<std::string>& names) {
  for (size_t c = 0; Column& column : frame.columns) column.set_name(names.at(c++));
  frame.blocks.clear();
}

/// Puts the columns in the order of `names`, which must be a permutation of their names.
void ReorderColumns(Frame& frame, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, size_t> indices;
  for (const std::string& name : names) indices.emplace(name, indices.size());
  std::ranges::stable_sort(frame.columns, {},
                           [&](const Column& column) { return indices.at(column.name()); });
  frame.blocks.clear();
}

std::vector<std::string> GetColumnNames(const Frame& frame) {
  std::vector<std::string> names;
  names.reserve(frame.columns.size());
  for (const Column& column : frame.columns) names.push_back(column.name());
  return names;
}

/// Appends the rows of `batch`, which must have the same columns as `frame`.
void AppendBatch(Frame& frame, const Frame& batch) {
  if (!std::ranges::equal(frame.columns, batch.columns, {}, &Column::name, &Column::name)) {
    ThrowInputError(
        "an input batch has the columns {}; expected the same columns in the same order as the "
        "first batch: {}",
        QuoteList(GetColumnNames(batch)), QuoteList(GetColumnNames(frame)));
  }
  for (size_t c = 0; Column& column : frame.columns) column.Extend(batch.columns[c++]);
}

/// Sorts class names as `train` does for a file. Drops missing-value tokens such as NA.
std::vector<std::string> SortClassNames(const std::vector<std::string>& names) {
  return FindClasses({.values = names, .counts = std::vector<size_t>(names.size(), 1)});
}

/// Returns a column whose row i is the list of the cells of `columns` in row i.
Column JoinIntoLists(std::span<const Column> columns) {
  const size_t row_count = columns.front().size();
  ValidateColumnByteCount(row_count * columns.size(), columns.front().name());
  Column items = columns.front();
  for (const Column& column : columns.subspan(1)) items.Extend(column);
  std::vector<size_t> order;
  std::vector<uint32_t> end_offsets;
  for (size_t row = 0; row < row_count; ++row) {
    for (size_t c = 0; c < columns.size(); ++c) order.push_back((c * row_count) + row);
    end_offsets.push_back(static_cast<uint32_t>(order.size()));
  }
  return Column::FromLists(items.SelectRows(order), std::move(end_offsets));
}

Data ConsumeSource(const DataSource& source, auto is_list_feature) {
  if (const auto* files = std::get_if<1>(&source)) return *files;
  Frame frame = std::move(*std::get<0>(source));
  for (const Frame::ColumnBlock& block : std::views::reverse(frame.blocks)) {
    if (!is_list_feature(block.name)) continue;
    const std::span block_columns =
        std::span(frame.columns).subspan(block.first_column, block.column_count);
    block_columns.front() = JoinIntoLists(block_columns);
    block_columns.front().set_name(block.name);
    const auto first = frame.columns.begin() + static_cast<ptrdiff_t>(block.first_column);
    frame.columns.erase(first + 1, first + static_cast<ptrdiff_t>(block.column_count));
  }
  return Table(std::move(frame.columns), {.name = "the data", .first_row = frame.first_row});
}

}  // namespace

Data TakeData(const DataSource& source, const TrainOptions& options) {
  return ConsumeSource(source, [&](const std::string& name) {
    return std::ranges::any_of(options.feature, [&](const FeatureOptions& feature) {
      return feature.key == name || feature.weight_key == name ||
             std::ranges::contains(feature.keys, name);
    });
  });
}

Data TakeData(const DataSource& source, const Model& model) {
  return ConsumeSource(source, [&](const std::string& name) {
    return model.inference_model().pipeline.feature_columns().GetColumnKind(name).has_value();
  });
}

void BindFrames(nb::module_& core) {
  nb::class_<Column>(core, "Column")
      .def_static("from_dictionary", MakeDictionaryColumn, "values"_a, "codes"_a)
      .def_static("from_class_names", MakeClassColumn, "names"_a, "codes"_a)
      .def_static(
          "from_booleans",
          [](const Vector<uint32_t>& values) { return Column::FromBooleans("", ToVector(values)); },
          "values"_a)
      .def_static("from_ticks", MakeTimestampColumn, "ticks"_a, "fraction_digit_count"_a,
                  "is_date"_a = false, "utc_offsets"_a = nb::none())
      .def("__len__", &Column::size);
  nb::class_<Frame>(core, "Frame")
      .def_static("from_columns", MakeFrameFromColumns, "names"_a, "columns"_a)
      .def_static("from_matrix", MakeFrameFromMatrix, "matrix"_a, "names"_a)
      .def_static("from_rows", MakeFrameFromRows, "rows"_a)
      .def_static(
          "from_stream",
          [](nb::handle capsule) {
            FlattenStructColumns(GetArrowStream(capsule));
            return Frame{ImportArrowColumns(GetArrowStream(capsule))};
          },
          "capsule"_a)
      .def_prop_ro("names", GetColumnNames)
      .def_prop_ro("row_count",
                   [](const Frame& frame) {
                     return frame.columns.empty() ? 0 : frame.columns.front().size();
                   })
      .def("add_column", AddColumn, "name"_a, "values"_a)
      .def("reorder_columns", ReorderColumns, "names"_a)
      .def("rename_columns", RenameColumns, "names"_a)
      .def("extend", AppendBatch, "batch"_a);
  core.def("sort_class_names", SortClassNames, "names"_a);
}

}  // namespace adagrow::python
