// The end of a split along K: a thread adds up four neighbours in a row of C, and stores them.
#pragma once

#include "fusion.cuh"

template <int COUNT>
__device__ void add_parts(float (&total)[4], const float4 (&parts)[COUNT]) {
#pragma unroll
  for (const float4& part : parts) {
    total[0] += part.x, total[1] += part.y, total[2] += part.z, total[3] += part.w;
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

// With bias and activation.
__device__ inline void store_result(const Output& c, int row, int col, float (&sums)[4]) {
  if constexpr (HAS_BIAS) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += bias_at(c.bias, col + i);
  }
  if constexpr (KEEPS_PREACTIVATION) store_four(c.preactivation, row, col, sums);
  activate(sums);
  store_four(c, row, col, sums);
}
