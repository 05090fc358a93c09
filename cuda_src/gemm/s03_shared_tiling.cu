// Shared-memory tiling.
//
// Limit:  when each thread fetches its own operands, every multiply-add costs two global loads.
// Idea:   the block copies a slab of A and one of B into shared memory, where BN and BM threads
//         reuse each element.
// Inputs: fp32, row-major.
#include "scalar_copy.cuh"
#include "tile_order.cuh"

static_assert(THREADS == BM * BN, "the block must have one thread for each element of its tile");

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_shared_tiling(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ float a_slab[BM][BK];
  __shared__ float b_slab[BK][BN];

  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;
  const int row = threadIdx.x / BN, col = threadIdx.x % BN;

  float sum = 0.0f;
  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    copy_slab(a_slab, a, top, k0);
    copy_slab(b_slab, b, k0, left);
    __syncthreads();  // every thread reads what others copied
#pragma unroll
    for (int k = 0; k < BK; ++k) sum += a_slab[row][k] * b_slab[k][col];
    __syncthreads();  // the next copy overwrites what others may still be reading
  }
  if (c.contains(top + row, left + col)) *c.at(top + row, left + col) = sum;
}
