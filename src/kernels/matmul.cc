#include "kernels/matmul.h"

#include <fmt/format.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include <stdexcept>

namespace adagrow {
namespace {

/// The only call into oneDNN. Temporarily limits OpenMP to one thread, because a multithreaded
/// product would make the rounding depend on the thread count.
void RunSgemm(char transpose_a, char transpose_b, ConstMatrixView a, ConstMatrixView b,
              MatrixView c) {
  const auto to_dim = [](size_t size) { return static_cast<dnnl_dim_t>(size); };
  const size_t inner_size = transpose_a == 'T' ? a.rows : a.columns;
  assert(inner_size == (transpose_b == 'T' ? b.columns : b.rows));
  const int previous_thread_count = omp_get_max_threads();
  omp_set_num_threads(1);
  const dnnl_status_t status =
      dnnl_sgemm(transpose_a, transpose_b, to_dim(c.rows), to_dim(c.columns), to_dim(inner_size), 1,
                 a.data, to_dim(a.stride), b.data, to_dim(b.stride), 0, c.data, to_dim(c.stride));
  omp_set_num_threads(previous_thread_count);
  if (status != dnnl_success) {
    throw std::runtime_error(fmt::format("dnnl_sgemm failed with status {} for m={}, n={}, k={}",
                                         static_cast<int>(status), c.rows, c.columns, inner_size));
  }
}

}  // namespace

void MultiplyMatrices(ConstMatrixView a, ConstMatrixView b, MatrixView c) {
  RunSgemm('N', 'N', a, b, c);
}

void MultiplyByTransposed(ConstMatrixView a, ConstMatrixView b, MatrixView c) {
  RunSgemm('N', 'T', a, b, c);
}

void TransposeAndMultiply(ConstMatrixView a, ConstMatrixView b, MatrixView c) {
  RunSgemm('T', 'N', a, b, c);
}

}  // namespace adagrow
