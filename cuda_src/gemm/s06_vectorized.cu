// Vector accesses, free of bank conflicts.
//
// Limit:  the copies move 4 bytes an instruction. And a thread's tile cannot get wider than 4:
//         threads whose tiles start 8 columns apart would ask for the same banks of shared memory.
// Idea:   move 16 bytes at a time. Keep A transposed, so that its factors are vectors too, and
//         interleave the threads' tiles, so that a warp's reads are contiguous.
// Inputs: fp32, row-major. Rows that aren't aligned to 16 bytes are copied element by element.
#include "shared_memory.cuh"
#include "thread_tile.cuh"
#include "tile_order.cuh"
#include "transposed_slab.cuh"

constexpr int TM = 8;
constexpr int TN = BM * BN / (THREADS * TM);
constexpr int THREAD_ROWS = BM / TM, THREAD_COLS = BN / TN;
static_assert(THREAD_ROWS * THREAD_COLS == THREADS, "the thread tiles must divide the tile");

using Accumulators = ThreadTile<TM, TN, 4 * THREAD_ROWS, 4 * THREAD_COLS>;

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_vectorized(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ TransposedSlab<BM, BK> a_slab;
  __shared__ PlainTile<float, BK, BN> b_slab;

  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;
  const int row = threadIdx.x / THREAD_COLS * 4, col = threadIdx.x % THREAD_COLS * 4;

  Accumulators acc;
  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    const FetchedSlab<float, BM, BK> a_fetched(a, top, k0);
    const FetchedSlab<float, BK, BN> b_fetched(b, k0, left);
    a_fetched.store_to(a_slab);
    b_fetched.store_to(b_slab);
    __syncthreads();  // every thread reads what others copied
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      Accumulators::Factors factors;
      factors.load(a_slab.at(row, k), b_slab.at(k, col));
      acc.add_outer_product(factors);
    }
    __syncthreads();  // the next copy overwrites what others may still be reading
  }
  acc.store(c, top + row, left + col);
}
