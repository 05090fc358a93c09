// Coalesced access.
//
// Limit:  a warp's 32 threads read 32 different rows of A, so each load fetches 32 sectors of 32
//         bytes, and uses 4 bytes of each.
// Idea:   neighbouring threads take neighbouring columns. The warp then reads one element of A,
//         and 128 contiguous bytes of B.
// Inputs: fp32, row-major.
#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

static_assert(THREADS == BM * BN, "the block must have one thread for each element of its tile");

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_coalesced(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int row = tile.row * BM + threadIdx.x / BN;
  const int col = tile.col * BN + threadIdx.x % BN;
  if (!c.contains(row, col)) return;

  float sum = 0.0f;
  for (int k = 0; k < a.cols; ++k) sum += *a.at(row, k) * *b.at(k, col);
  *c.at(row, col) = sum;
}
