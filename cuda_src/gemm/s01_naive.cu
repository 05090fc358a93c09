// The naive loop.
//
// Idea:   one thread sums one element of C, straight from global memory. Neighbouring threads take
//         neighbouring rows, which looks as good as any other choice, and is the worst.
// Inputs: fp32, row-major.
#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

static_assert(THREADS == BM * BN, "the block must have one thread for each element of its tile");

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_naive(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int row = tile.row * BM + threadIdx.x % BM;
  const int col = tile.col * BN + threadIdx.x / BM;
  if (!c.contains(row, col)) return;

  float sum = 0.0f;
  for (int k = 0; k < a.cols; ++k) sum += *a.at(row, k) * *b.at(k, col);
  *c.at(row, col) = sum;
}
