// The partial sums of split-K, from a tile that is not swapped.
#pragma once

#include "library/cluster_pipeline.cuh"

// direct_epilogue.cuh describes the layout. The rows of `to` have room for an odd last column's
// pair.
__device__ __forceinline__ void store_sums(const Matrix<float>& to, Corner corner, int warp,
                                           const ClusterPipeline::Accumulators& acc) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int n = 0; n < ACCUMULATORS; n += 2) {
    const int strip = n / (BN / 2), i = n % (BN / 2);
    const int row =
        corner.top + start_of_strip(warp, strip) + warp % 4 * 16 + lane / 4 + i / 2 % 2 * 8;
    const int col = corner.left + i / 4 * 8 + lane % 4 * 2;
    if (to.contains(row, col))
      *reinterpret_cast<float2*>(to.at(row, col)) = {acc[strip][0][i], acc[strip][0][i + 1]};
  }
}
