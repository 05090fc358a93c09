// The naive transpose.
//
// Idea:   each thread moves single elements. A warp reads along a row, which is coalesced, and so
//         writes down a column, which is not.
// Inputs: 16- or 32-bit, row-major.
#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

static_assert(BM * BN % THREADS == 0, "the threads must divide the tile evenly");

extern "C" __global__ void __launch_bounds__(THREADS)
    transpose_naive(Matrix<const In> x, Matrix<In> out) {
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(x.rows, BM), ceil_div(x.cols, BN)});
#pragma unroll
  for (int first = 0; first < BM * BN; first += THREADS) {
    const int row = tile.row * BM + (first + threadIdx.x) / BN;
    const int col = tile.col * BN + (first + threadIdx.x) % BN;
    if (x.contains(row, col)) *out.at(col, row) = __ldg(x.at(row, col));
  }
}
