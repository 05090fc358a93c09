// A tile in shared memory.
//
// Limit:  a warp's writes go to 32 different rows, and each fills a fraction of a 32-byte sector.
// Idea:   turn the tile in shared memory, so that both reads and writes run along rows.
// Inputs: 16- or 32-bit, row-major.
#include "config.cuh"
#include "matrix.cuh"
#include "tile_order.cuh"

static_assert(THREADS % BM == 0 && THREADS % BN == 0 && BM * BN % THREADS == 0,
              "the threads must divide the tile evenly");

// `place` says where in its row of shared memory an element is kept.
template <class Place>
__device__ void transpose_tile(const Matrix<const In>& x, const Matrix<In>& out, Place place) {
  __shared__ In kept[BM][BN];
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(x.rows, BM), ceil_div(x.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;
  const int rows = x.rows - top, cols = x.cols - left;

  int row = threadIdx.x / BN, col = threadIdx.x % BN;
  const In* source = x.at(top + row, left + col);
#pragma unroll
  for (int down = 0; down < BM; down += THREADS / BN, source += THREADS / BN * x.pitch) {
    const In element = down < rows - row && col < cols ? __ldg(source) : In{};
    kept[row + down][place(row + down, col)] = element;
  }
  __syncthreads();  // every thread writes out what others read in

  row = threadIdx.x % BM, col = threadIdx.x / BM;
  In* target = out.at(left + col, top + row);
#pragma unroll
  for (int across = 0; across < BN; across += THREADS / BM, target += THREADS / BM * out.pitch) {
    const In element = kept[row][place(row, col + across)];
    if (row < rows && across < cols - col) *target = element;
  }
}

// The next stage includes this file for its loops alone.
#ifndef SHARED_TILE_LOOPS_ONLY
extern "C" __global__ void __launch_bounds__(THREADS)
    transpose_shared_tile(Matrix<const In> x, Matrix<In> out) {
  transpose_tile(x, out, [](int row, int col) { return col; });
}
#endif
