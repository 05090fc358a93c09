// The reduction of split-K: a thread adds up four neighbours in a row of C, and stores them.
#pragma once

#include "arithmetic.cuh"
#include "config.cuh"
#include "matrix.cuh"

// The workspace holds matrices like C, one for each split, with rows padded to a multiple of four.
__device__ inline Matrix<float> partial_sums(float* partials, const Matrix<Out>& c, int split) {
  const long long pitch = ceil_div(c.cols, 4) * 4;
  return {partials + split * pitch * c.rows, pitch, c.rows, c.cols};
}

template <int COUNT>
__device__ void add_parts(float (&total)[4], const float4 (&parts)[COUNT]) {
#pragma unroll
  for (const float4& part : parts) {
    total[0] += part.x, total[1] += part.y, total[2] += part.z, total[3] += part.w;
  }
}

__device__ inline void add_splits(float (&total)[4], float* partials, const Matrix<Out>& c, int row,
                                  int col, int splits) {
  for (int first = 0; first < splits; first += 8) {
    float4 parts[8] = {};  // in flight together
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float* part = partial_sums(partials, c, first + i).at(row, col);
      if (first + i < splits) parts[i] = *reinterpret_cast<const float4*>(part);
    }
    add_parts(total, parts);
  }
}

__device__ inline void store_four(const Matrix<Out>& to, int row, int col, const float (&sums)[4]) {
  struct alignas(4 * sizeof(Out)) Four {
    Out values[4];
  } four = {Out(sums[0]), Out(sums[1]), Out(sums[2]), Out(sums[3])};
  if (to.has_aligned_rows() && col + 4 <= to.cols) {
    *reinterpret_cast<Four*>(to.at(row, col)) = four;
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (col + i < to.cols) to.at(row, col)[i] = four.values[i];
    }
  }
}
