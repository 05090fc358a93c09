// Warp tiles and double buffering.
//
// Limit:  the block does nothing while a slab is on its way, and a warp's threads lie in a long,
//         flat strip of the tile, which needs more of shared memory's bandwidth than a square.
// Idea:   give each warp a compact part of the tile. Fetch the next slabs before multiplying these,
//         and put them in a second buffer afterwards.
// Inputs: fp32, row-major. Rows that aren't aligned to 16 bytes are copied element by element.
#include "shared_memory.cuh"
#include "tile_order.cuh"
#include "transposed_slab.cuh"
#include "warp_tile.cuh"

struct Slabs {
  TransposedSlab<BM, BK> a;
  PlainTile<float, BK, BN> b;
};

struct Shared {
  Slabs buffers[2];
};
DECLARE_SHARED_MEMORY(Shared);

__device__ void warp_tiled_tile(const Matrix<const float>& a, const Matrix<const float>& b,
                                const auto& c, Tile tile) {
  Slabs* buffers = shared_memory<Shared>().buffers;
  const int top = tile.row * BM, left = tile.col * BN;
  const int row = warp_row() * WM + lane_top(), col = warp_col() * WN + lane_left();

  FetchedSlab<float, BM, BK> a_fetched(a, top, 0);
  FetchedSlab<float, BK, BN> b_fetched(b, 0, left);
  LaneTile acc;
  for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
    Slabs& slabs = buffers[step % 2];
    a_fetched.store_to(slabs.a);
    b_fetched.store_to(slabs.b);
    // One barrier is enough: whoever passes it knows that all are done with the other buffer.
    __syncthreads();
    a_fetched = {a, top, (step + 1) * BK};
    b_fetched = {b, (step + 1) * BK, left};
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      LaneTile::Factors factors;
      factors.load(slabs.a.at(row, k), slabs.b.at(k, col));
      acc.add_outer_product(factors);
    }
  }
  store_thread_tile(c, top + row, left + col, acc);
}

// Other kernels include this file for its loop alone.
#ifndef WARP_TILED_LOOP_ONLY
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_warp_tiled(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  warp_tiled_tile(a, b, c, row_major_order(blockIdx.x, grid));
}
#endif
