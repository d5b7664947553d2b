// Declarations shared by the source files of the extension `adagrow._core`. The extension is
// private: the package's Python modules define the public names, defaults and documentation.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "adagrow/train.h"

namespace adagrow::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

using Path = std::filesystem::path;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

/// A table under construction. `TakeData` moves its columns out.
struct Frame {
  /// The range of `columns` that was created from one named matrix.
  struct ColumnBlock {
    std::string name;
    size_t first_column = 0;
    size_t column_count = 0;
  };

  std::vector<Column> columns;
  std::vector<ColumnBlock> blocks;
  size_t first_row = 0;  ///< The index of its first row in the caller's data, for messages.
};

using DataSource = std::variant<Frame*, std::vector<Path>>;

/// Converts `source` to `Data`, consuming it if it is a `Frame`. A matrix whose name is an input
/// key of a declared feature becomes a single list column.
[[nodiscard]] Data TakeData(const DataSource& source, const TrainOptions& options);
[[nodiscard]] Data TakeData(const DataSource& source, const Model& model);

/// A matrix passed from Python. nanobind converts other dtypes and memory layouts.
using FloatArray = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

[[nodiscard]] inline ConstMatrixView ToMatrixView(const FloatArray& array) {
  return {array.data(), array.shape(0), array.shape(1)};
}

/// A matrix passed to Python. It owns its data, so Python may keep it after the call.
template <class T>
using NumpyArray = nb::ndarray<nb::numpy, T, nb::ndim<2>>;

/// Moves `array` into a NumPy array without copying. Requires the GIL.
template <class T>
[[nodiscard]] NumpyArray<T> ToNumpyArray(Array2D<T> array) {
  auto* const owned = new Array2D<T>(std::move(array));
  const nb::capsule owner(owned,
                          [](void* pointer) noexcept { delete static_cast<Array2D<T>*>(pointer); });
  return {owned->AsSpan().data(), {owned->rows(), owned->columns()}, owner};
}

/// Constructs a `Derived` and returns it as `Base`, the only class that is bound to Python.
template <class Base, class Derived, class... Arguments>
[[nodiscard]] std::shared_ptr<Base> MakeSharedAs(Arguments... arguments) {
  return std::make_shared<Derived>(std::move(arguments)...);
}

/// Converts numeric tensors to arrays and string tensors to lists of rows. Requires the GIL.
[[nodiscard]] nb::dict ToDict(NamedTensors tensors);

[[nodiscard]] PredictOptions MakePythonPredictOptions(const TrainOptions& options);

void BindFrames(nb::module_& core);
void BindModel(nb::module_& core);
void BindRuntime(nb::module_& core);
void BindSearch(nb::module_& core);
void BindServer(nb::module_& core);
void BindEstimator(nb::module_& core);

}  // namespace adagrow::python
