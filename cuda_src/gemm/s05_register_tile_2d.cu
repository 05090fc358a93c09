// A 2-D register tile.
//
// Limit:  a column of sums reuses B, but every multiply-add still loads its own element of A.
// Idea:   a thread sums TM x TN elements as outer products, with TM + TN loads for TM * TN
//         multiply-adds.
// Inputs: fp32, row-major.
#include "scalar_copy.cuh"
#include "tile_order.cuh"

constexpr int TM = 8;
constexpr int TN = BM * BN / (THREADS * TM);
static_assert(THREADS * TM * TN == BM * BN && BN % TN == 0,
              "the thread tiles must divide the tile");

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_register_tile_2d(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ float a_slab[BM][BK];
  __shared__ float b_slab[BK][BN];

  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;
  const int row = threadIdx.x / (BN / TN) * TM, col = threadIdx.x % (BN / TN) * TN;

  float acc[TM][TN] = {};
  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    copy_slab(a_slab, a, top, k0);
    copy_slab(b_slab, b, k0, left);
    __syncthreads();  // every thread reads what others copied
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      float b_values[TN];
#pragma unroll
      for (int j = 0; j < TN; ++j) b_values[j] = b_slab[k][col + j];
#pragma unroll
      for (int i = 0; i < TM; ++i) {
        const float a_value = a_slab[row + i][k];
#pragma unroll
        for (int j = 0; j < TN; ++j) acc[i][j] += a_value * b_values[j];
      }
    }
    __syncthreads();  // the next copy overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; ++j) {
      const int down = top + row + i, across = left + col + j;
      if (c.contains(down, across)) *c.at(down, across) = acc[i][j];
    }
  }
}
