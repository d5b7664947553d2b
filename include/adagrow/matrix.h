// Row-major two-dimensional arrays: `Array2D` owns its values and `Array2DView` does not.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

namespace adagrow {

inline constexpr size_t kCacheLineBytes = 64;

template <class T>
struct CacheLineAllocator {
  using value_type = T;

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  [[nodiscard]] T* allocate(size_t count) {
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t{kCacheLineBytes}));
  }
  void deallocate(T* values, size_t /*count*/) {
    operator delete(values, std::align_val_t{kCacheLineBytes});
  }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

template <class T>
struct Array2DView {
  T* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = columns;  ///< Distance in elements between the starts of consecutive rows.

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }
  [[nodiscard]] bool is_contiguous() const { return stride == columns; }
  [[nodiscard]] T& operator()(size_t row, size_t column) const {
    return data[(row * stride) + column];
  }
  [[nodiscard]] std::span<T> GetRow(size_t row) const { return {data + (row * stride), columns}; }
  [[nodiscard]] Array2DView SliceRows(size_t first, size_t count) const {
    assert(first + count <= rows);
    return {data + (first * stride), count, columns, stride};
  }
  [[nodiscard]] Array2DView SliceColumns(size_t first, size_t count) const {
    assert(first + count <= columns);
    // `data` may be null if there are no rows, and a null pointer must not be offset.
    return {rows > 0 ? data + first : data, rows, count, stride};
  }
  /// Returns all values in row-major order. Requires `is_contiguous()`.
  [[nodiscard]] std::span<T> AsSpan() const {
    assert(stride == columns);
    return {data, rows * columns};
  }
  operator Array2DView<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, stride};
  }
};

template <class T>
class Array2D {
 public:
  Array2D() = default;
  /// Initializes all values to zero.
  Array2D(size_t row_count, size_t column_count)
      : rows_(row_count), columns_(column_count), values_(row_count * column_count) {}

  [[nodiscard]] size_t rows() const { return rows_; }
  [[nodiscard]] size_t columns() const { return columns_; }
  [[nodiscard]] std::span<T> AsSpan() { return values_; }
  [[nodiscard]] std::span<const T> AsSpan() const { return values_; }
  [[nodiscard]] Array2DView<T> AsView() { return {values_.data(), rows_, columns_}; }
  [[nodiscard]] Array2DView<const T> AsView() const { return {values_.data(), rows_, columns_}; }
  [[nodiscard]] T& operator()(size_t row, size_t column) { return AsView()(row, column); }
  [[nodiscard]] const T& operator()(size_t row, size_t column) const {
    return AsView()(row, column);
  }
  operator Array2DView<T>() { return AsView(); }
  operator Array2DView<const T>() const { return AsView(); }
  bool operator==(const Array2D&) const = default;

 private:
  size_t rows_ = 0;
  size_t columns_ = 0;
  AlignedVector<T> values_;
};

using Matrix = Array2D<float>;
using MatrixView = Array2DView<float>;
using ConstMatrixView = Array2DView<const float>;

/// Copies `row` to every row of `matrix`.
inline void FillRows(std::span<const float> row, MatrixView matrix) {
  for (size_t r = 0; r < matrix.rows; ++r) std::ranges::copy(row, matrix.GetRow(r).begin());
}

/// Copies `source` to `destination`, which must have the same shape.
inline void CopyRows(ConstMatrixView source, MatrixView destination) {
  if (source.is_contiguous() && destination.is_contiguous()) {
    std::ranges::copy(source.AsSpan(), destination.data);
    return;
  }
  for (size_t r = 0; r < source.rows; ++r)
    std::ranges::copy(source.GetRow(r), destination.GetRow(r).begin());
}

[[nodiscard]] inline Matrix ToMatrix(ConstMatrixView view) {
  Matrix matrix(view.rows, view.columns);
  CopyRows(view, matrix);
  return matrix;
}

/// Copies row `row_indices[i]` of `source` to row `destination_offset + i` of `destination`.
/// Does nothing if `destination` has no columns.
template <class T>
void GatherRows(const Array2D<T>& source, std::span<const size_t> row_indices,
                Array2D<T>& destination, size_t destination_offset = 0) {
  if (destination.columns() == 0) return;
  for (size_t i = 0; i < row_indices.size(); ++i) {
    std::ranges::copy(source.AsView().GetRow(row_indices[i]),
                      destination.AsView().GetRow(destination_offset + i).begin());
  }
}

}  // namespace adagrow
