// The direct epilogue: tensor-core accumulators go from registers straight to global memory.
#pragma once

#include "matrix.cuh"
#include "ptx/mma.cuh"

// Lane i of each group of four ends up with what was x[i] in each of the four.
__device__ inline void transpose_in_quads(unsigned (&x)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & bit) continue;
      const unsigned received = __shfl_xor_sync(~0u, upper ? x[i] : x[i | bit], bit);
      x[i] = upper ? received : x[i];
      x[i | bit] = upper ? x[i | bit] : received;
    }
  }
}

// Stores 32 columns of one row, of which each lane of a quad holds acc[4i] and acc[4i + 1].
template <class T>
__device__ void store_32_columns(T* row, const float* acc) {
  const int lane = threadIdx.x % 4;
  if constexpr (sizeof(T) == 4) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      reinterpret_cast<float2*>(row)[4 * i + lane] = {acc[4 * i], acc[4 * i + 1]};
    }
  } else {
    // As they are, the pairs would fill only half a 32-byte sector with each store.
    unsigned pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = pack<T>(acc[4 * i], acc[4 * i + 1]);
    transpose_in_quads(pairs);
    reinterpret_cast<uint4*>(row)[lane] = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}

// Stores a warp's 16 x COLS strip. Of each 16 x 8 fragment, lane i holds columns 2(i % 4) and the
// next, first in row i / 4 and then in the row 8 below it.
template <int COLS, class T>
__device__ __forceinline__ void store_strip(const Matrix<T>& c, int top, int left,
                                            const float (&acc)[COLS / 2]) {
  static_assert(COLS % 32 == 0, "a warp's strip must be a multiple of 32 wide");
  const int lane = threadIdx.x % 32, row = top + lane / 4;

  if (c.has_aligned_rows() && c.contains(top + 15, left + COLS - 1)) {
#pragma unroll
    for (int across = 0; across < COLS; across += 32) {
      store_32_columns(c.at(row, left) + across, &acc[across / 2]);
      store_32_columns(c.at(row + 8, left) + across, &acc[across / 2 + 2]);
    }
  } else {
    const int col = left + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < COLS / 2; ++i) {
      const int down = i / 2 % 2 * 8, across = i / 4 * 8 + i % 2;
      if (c.contains(row + down, col + across)) c.at(row + down, col)[across] = T(acc[i]);
    }
  }
}
