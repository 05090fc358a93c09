// The direct epilogue for swapped operands, whose accumulators hold the transpose of the tile.
#pragma once

#include "direct_epilogue.cuh"
#include "vector_access.cuh"

// Stores a warp's 16 x 16 block of C. Of each 8 rows, lane i holds rows 2(i % 4) and the next,
// first in column i / 4 and then in the column 8 to its right.
template <class T>
__device__ void store_transposed(const Matrix<T>& c, int top, int left, const float* acc) {
  const int lane = threadIdx.x % WARP_SIZE;
  if constexpr (sizeof(T) == 4) {  // as they are, a warp's stores fill whole sectors
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = top + i / 4 * 8 + lane % 4 * 2 + i % 2, col = left + lane / 4 + i / 2 % 2 * 8;
      if (c.contains(row, col)) *c.at(row, col) = acc[i];
    }
  } else {
    unsigned pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = movmatrix(pack<T>(acc[2 * i], acc[2 * i + 1]));
    transpose_in_quads(pairs);  // each lane now has one row of an 8 x 8 quarter
    const int row = top + lane / 4 + lane / 2 % 2 * 8, col = left + lane % 2 * 8;
    store_vector(c, row, col, {pairs[0], pairs[1], pairs[2], pairs[3]});
  }
}
