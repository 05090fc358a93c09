// A cp.async pipeline with partial barriers, in Hilbert order.
//
// Limit:  slabs pass through registers, which the accumulators need, and in every step each warp
//         waits for all the others.
// Idea:   cp.async fills a ring of STAGES slots directly. The 2 x 4 warps cut the slabs into
//         strips. A row of warps (half the block) copies and reads one strip of A, and a column (a
//         quarter) one strip of B, so a warp waits only for those, on two named barriers.
//         PARTIAL_BARRIERS and HILBERT turn these barriers and the tile order on and off.
// Inputs: fp32, rows aligned to 16 bytes, A and B row-major or transposed. sm_80 and later.
#include "ptx/named_barrier.cuh"
#include "ring.cuh"
#include "strip_copiers.cuh"
#include "tile_order.cuh"
#include "warp_tile.cuh"

constexpr bool HILBERT = CONFIG_HILBERT, PARTIAL_BARRIERS = CONFIG_PARTIAL_BARRIERS;
constexpr int ROW_THREADS = WARP_COLS * WARP_SIZE, COL_THREADS = WARP_ROWS * WARP_SIZE;

static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

using ACopier = StripCopier<WM, ROW_THREADS, !A_TRANSPOSED>;
using BCopier = StripCopier<WN, COL_THREADS, B_TRANSPOSED>;

struct alignas(16) Shared {
  ACopier::Strip a[WARP_ROWS][STAGES];
  BCopier::Strip b[WARP_COLS][STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

// Not inlined, so that switching the order leaves the main loop's registers as they are.
__device__ __noinline__ Tile tile_in_order(int index, Tile grid) {
  return HILBERT ? hilbert_order(index, grid) : row_major_order(index, grid);
}

__device__ inline void meet_warps_that_share_strips() {
  if constexpr (PARTIAL_BARRIERS) {
    named_barrier<ROW_THREADS>(1 + warp_row());
    named_barrier<COL_THREADS>(1 + WARP_ROWS + warp_col());
  } else {
    __syncthreads();
  }
}

__device__ void pipelined_tile(const Matrix<const float>& a, const Matrix<const float>& b,
                               const auto& c, Tile tile) {
  auto* a_ring = shared_memory<Shared>().a[warp_row()];
  auto* b_ring = shared_memory<Shared>().b[warp_col()];
  const int top = tile.row * BM + warp_row() * WM, left = tile.col * BN + warp_col() * WN;
  const int steps = ceil_div(A_TRANSPOSED ? a.rows : a.cols, BK);

  // Steps past the end of K read nothing. They still commit, so the count of groups holds.
  Ring<STAGES> write, read;
  ACopier a_copier(a, top, threadIdx.x % ROW_THREADS);
  BCopier b_copier(b, left, warp_row() * WARP_SIZE + threadIdx.x % WARP_SIZE);
  auto start_copies = [&] {
    a_copier.start_next(a_ring[write.slot]);
    b_copier.start_next(b_ring[write.slot]);
    cp_async_commit();
    write.advance();
  };
  for (int step = 0; step < STAGES - 1; ++step) start_copies();

  // The registers are a pipeline too: one k loads while the one before it multiplies.
  LaneTile acc;
  LaneTile::Factors factors[2] = {};

  for (int step = 0; step < steps; ++step, read.advance()) {
    cp_async_wait<STAGES - 2>();
    // Each thread waited only for its own copies. Past the barriers this warp's two strips are
    // whole, and nobody still reads the two before them, which are the next to be overwritten.
    meet_warps_that_share_strips();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      factors[k % 2].load(&a_ring[read.slot][k][lane_top()], &b_ring[read.slot][k][lane_left()]);
      if (k == 0) start_copies();
      acc.add_outer_product(factors[(k + 1) % 2]);
    }
  }
  acc.add_outer_product(factors[1]);
  cp_async_wait<0>();  // zeros may still be on their way into this block's shared memory
  store_thread_tile(c, top + lane_top(), left + lane_left(), acc);
}

// Other kernels include this file for its loop alone.
#ifndef PIPELINED_LOOP_ONLY
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_pipelined(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  pipelined_tile(a, b, c, tile_in_order(blockIdx.x, grid));
}
#endif
