// A 1-D register tile.
//
// Limit:  every multiply-add still costs two loads, now from shared memory.
// Idea:   a thread sums TM elements of one column. It loads an element of B once, keeps it in a
//         register, and uses it TM times.
// Inputs: fp32, row-major.
#include "scalar_copy.cuh"
#include "tile_order.cuh"

constexpr int TM = BM * BN / THREADS;
static_assert(THREADS * TM == BM * BN && BM % TM == 0, "the thread tiles must divide the tile");

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_register_tile_1d(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ float a_slab[BM][BK];
  __shared__ float b_slab[BK][BN];

  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;
  const int row = threadIdx.x / BN * TM, col = threadIdx.x % BN;

  float acc[TM] = {};
  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    copy_slab(a_slab, a, top, k0);
    copy_slab(b_slab, b, k0, left);
    __syncthreads();  // every thread reads what others copied
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      const float b_value = b_slab[k][col];
#pragma unroll
      for (int i = 0; i < TM; ++i) acc[i] += a_slab[row + i][k] * b_value;
    }
    __syncthreads();  // the next copy overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < TM; ++i) {
    if (c.contains(top + row + i, left + col)) *c.at(top + row + i, left + col) = acc[i];
  }
}
