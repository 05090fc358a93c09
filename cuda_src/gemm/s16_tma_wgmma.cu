// TMA and wgmma.
//
// Limit:  mma.sync cannot reach the rate of Hopper's tensor cores, and every operand passes
//         through address arithmetic, ldmatrix and registers on its way there.
// Idea:   one thread has the TMA copy whole slabs, and wgmma reads them where they land.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
#include "direct_epilogue.cuh"
#include "hopper_slabs.cuh"
#include "ring.cuh"

static_assert(STAGES >= 2, "the pipeline needs at least 2 stages");

struct Shared {
  Slabs ring[STAGES];
  Mbarrier full[STAGES];
};
DECLARE_SHARED_MEMORY(Shared);

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_tma_wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   Matrix<Out> c, int k) {
  Shared& shared = shared_memory<Shared>();
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const Tile tile = grouped_order(blockIdx.x, grid, GROUP_M);
  const int steps = ceil_div(k, BK), warp = warp_index();

  Ring<STAGES> write, read;
  auto start_copies = [&](int step) {
    if (threadIdx.x == 0 && step < steps) {
      shared.ring[write.slot].load(a, b, tile, step, shared.full[write.slot]);
    }
    write.advance();
  };

  if (threadIdx.x == 0) {
    for (Mbarrier& full : shared.full) full.init(1);
    fence_for_tma();
  }
  __syncthreads();  // nobody may wait on a barrier before it is set up
  for (int step = 0; step < STAGES - 1; ++step) start_copies(step);

  Accumulators acc;
  wgmma_prepare(acc);
  for (int step = 0; step < steps; ++step, read.advance()) {
    shared.full[read.slot].wait(read.phase);
    shared.ring[read.slot].multiply(acc, warp / 4, step == 0);
    wgmma_wait<1>();  // this step stays in flight, so the tensor cores never drain
    __syncthreads();  // every warpgroup is done with the step before, so its slot is free
    start_copies(step + STAGES - 1);
  }
  wgmma_finish(acc);
  store_strip<BN>(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
}
