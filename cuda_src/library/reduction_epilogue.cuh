// Split-K's reduction, with the fused epilogue for the four neighbours that a thread adds.
#pragma once

#include "library/epilogue.cuh"
#include "partial_sums.cuh"
#include "ptx/dependent_launch.cuh"

struct ReductionLayout {
  __device__ void add_bias(const Epilogue& c, float (&acc)[4], int row, int col) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) acc[i] += c.bias_at(col + i);
  }

  __device__ void visit(auto function, float (&acc)[4], int row, int col) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) function(acc[i], row, col + i);
  }

  __device__ void store(const Matrix<Out>& to, const float (&acc)[4], int row, int col) const {
    store_four(to, row, col, acc);
  }
};

// A thread adds four neighbours.
__device__ __forceinline__ void reduce_splits(float* partials, const Epilogue& c, int splits) {
  const long long index = 4 * (static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x);
  const long long pitch = partial_sums(partials, c, 0).pitch;
  const int row = index / pitch, col = index % pitch;
  await_earlier_kernels();
  if (row >= c.rows) return;

  float total[4] = {};
  add_splits(total, partials, c, row, col, splits);
  c.apply(ReductionLayout(), total, row, col);
}
