// A swapped tile's partial sums in shared memory, where other blocks of a cluster can read them.
#pragma once

#include "config.cuh"

// Row-major. The padding spreads a warp's writes over the banks.
using SharedPartials = float[BM][BN + 4];

__device__ inline void store_partials(SharedPartials& partials, const float (&acc)[BM / 2],
                                      int warp) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int i = 0; i < BM / 2; ++i) {
    partials[i / 4 * 8 + lane % 4 * 2 + i % 2][16 * warp + lane / 4 + i / 2 % 2 * 8] = acc[i];
  }
}
