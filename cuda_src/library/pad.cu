// Copies a matrix into one with aligned rows, so that the TMA can read it, or read it faster.
#include "library/any_vector.cuh"
#include "ptx/dependent_launch.cuh"

// A thread writes one vector. The last of a row reaches into the padding.
extern "C" __global__ void __launch_bounds__(THREADS) pad(Matrix<const In> x, Matrix<In> out) {
  const auto [row, col] = position_of_thread<VECTOR<In>>(x.cols);
  await_earlier_kernels();
  if (row >= x.rows) return;
  *reinterpret_cast<uint4*>(out.at(row, col)) = read_any_vector(x, row, col);
}
