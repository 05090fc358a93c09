// Copies a matrix into one whose rows are aligned to 16 bytes, so that the TMA can read it.
#include "ptx/dependent_launch.cuh"
#include "vector_access.cuh"

// A thread writes one vector. The last of a row reaches into the padding.
extern "C" __global__ void __launch_bounds__(THREADS) pad(Matrix<const In> x, Matrix<In> out) {
  const auto [row, col] = position_of_thread<VECTOR<In>>(x.cols);
  await_earlier_kernels();
  if (row < x.rows) *reinterpret_cast<uint4*>(out.at(row, col)) = read_elements(x, row, col);
}
