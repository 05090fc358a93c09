// Clusters with TMA multicast.
//
// Limit:  blocks in one column of tiles each read the same slabs of B from the L2.
// Idea:   CLUSTER such blocks run in step. Each loads its part of B's slab, and the TMA delivers it
//         to them all. A slot is then free only when every block is done with it.
// Inputs: as for the persistent kernel, but A row-major.
#include "pipeline.cuh"
#include "ptx/cluster.cuh"
#include "tile_scheduler.cuh"
#include "tma_epilogue.cuh"

static_assert(CLUSTER_M > 1 && CLUSTER_N == 1, "a cluster must be a column of blocks");

struct Shared {
  TmaEpilogue epilogues[WARPS];
  Pipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

__device__ inline void load(Slabs& slabs, const TensorMap& a, const TensorMap& b, Tile tile,
                            int step, Mbarrier& full) {
  full.arrive_and_expect(sizeof(Slabs));  // all of B's slab, whoever sends it
  slabs.a.load(a, tile.row * BM, step * BK, full);
  slabs.b.multicast<SharersOfB>(b, tile.col * BN, step * BK, full);
}

__device__ inline void produce(Pipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               TileScheduler tiles, int steps) {
  Ring<STAGES> write;
  for (Tile tile; tiles.next(tile);) {
    for (int step = 0; step < steps; ++step, write.advance()) {
      pipeline.empty[write.slot].wait(write.phase ^ 1);
      load(pipeline.ring[write.slot], a, b, tile, step, pipeline.full[write.slot]);
    }
  }
}

__device__ inline void consume(Pipeline& pipeline, TmaEpilogue& epilogue, const TensorMap& c,
                               TileScheduler tiles, int steps, int warp) {
  Accumulators acc;
  Ring<STAGES> read;
  for (Tile tile; tiles.next(tile);) {
    pipeline.multiply(read, acc, steps, warp);  // it releases each slot in every block
    epilogue.store_strip(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
  }
  epilogue.drain();
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_multicast(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   const __grid_constant__ TensorMap c, int m, int n, int k) {
  Shared& shared = shared_memory<Shared>();
  const TileScheduler tiles(m, n);
  const int steps = ceil_div(k, BK), warp = warp_index();
  shared.pipeline.init();
  fence_barriers_for_cluster();
  cluster_sync();  // no block may signal another's barriers before they are set up

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (threadIdx.x == THREADS) produce(shared.pipeline, a, b, tiles, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(shared.pipeline, shared.epilogues[warp], c, tiles, steps, warp);
  }
  cluster_sync();  // nor exit while others still signal its own
}
