// The fused epilogue for four neighbours in a row of C, as split-K's reduction leaves them.
#pragma once

#include "library/epilogue.cuh"
#include "partial_sums.cuh"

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
