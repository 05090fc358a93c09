// Clusters with TMA multicast.
//
// Limit:  blocks in one column of tiles each read the same slabs of B from the L2.
// Idea:   CLUSTER such blocks run in step. Each loads its part of B's slab, and the TMA delivers it
//         to them all. A slot is then free only when every block is done with it.
// Inputs: as for the persistent kernel, but A row-major.
#include "pipeline.cuh"
#include "ptx/cluster.cuh"
#include "tma_epilogue.cuh"

constexpr int CLUSTER = CONFIG_CLUSTER_M;

struct Shared {
  TmaEpilogue epilogues[WARPS];
  Pipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

__device__ inline int rank_in_cluster() { return blockIdx.x % CLUSTER; }

// A cluster takes columns of CLUSTER tiles as a persistent block takes tiles.
__device__ inline void for_each_tile(int m, int n, auto visit) {
  const Tile grid = {ceil_div(m, BM * CLUSTER), ceil_div(n, BN)};
  for (int i = blockIdx.x / CLUSTER; i < grid.row * grid.col; i += gridDim.x / CLUSTER) {
    const Tile column = grouped_order(i, grid, ceil_div(GROUP_M, CLUSTER));
    visit(Tile{column.row * CLUSTER + rank_in_cluster(), column.col});
  }
}

__device__ inline void load(Slabs& slabs, const TensorMap& a, const TensorMap& b, Tile tile, int k,
                            Mbarrier& full) {
  full.arrive_and_expect(sizeof(Slabs));  // all of B's slab, whoever sends it
  slabs.a.load(a, tile.row * BM, k, full);

  const int own_rows = rank_in_cluster() * (slabs.b.ROWS / CLUSTER), left = tile.col * BN;
  int row = (B_TRANSPOSED ? left : k) + own_rows, col = B_TRANSPOSED ? k : left;
#pragma unroll
  for (auto& box : slabs.b.boxes) {
    tma_multicast(box.address(own_rows, 0), b, row, col, full, (1 << CLUSTER) - 1);
    col += BOX_COLS;
  }
}

__device__ inline void produce(Pipeline& pipeline, const TensorMap& a, const TensorMap& b, int m,
                               int n, int steps) {
  Ring<STAGES> write;
  for_each_tile(m, n, [&](Tile tile) {
    for (int step = 0; step < steps; ++step, write.advance()) {
      pipeline.empty[write.slot].wait(write.phase ^ 1);
      load(pipeline.ring[write.slot], a, b, tile, step * BK, pipeline.full[write.slot]);
    }
  });
}

__device__ inline void consume(Pipeline& pipeline, TmaEpilogue& epilogue, const TensorMap& c, int m,
                               int n, int steps, int warp) {
  auto release_in_every_block = [&](int slot) {
    const int lane = threadIdx.x % WARP_SIZE;
    if (lane < CLUSTER) arrive_in_block(pipeline.empty[slot], lane);
  };
  Accumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  for_each_tile(m, n, [&](Tile tile) {
    int previous_slot = 0;
    for (int step = 0; step < steps; ++step, read.advance()) {
      pipeline.full[read.slot].wait(read.phase);
      pipeline.ring[read.slot].multiply(acc, warp / 4, step == 0);
      wgmma_wait<1>();
      if (step > 0) release_in_every_block(previous_slot);
      previous_slot = read.slot;
    }
    wgmma_finish(acc);
    release_in_every_block(previous_slot);
    epilogue.store_strip(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
  });
  epilogue.drain();
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_multicast(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   const __grid_constant__ TensorMap c, int m, int n, int k) {
  Shared& shared = shared_memory<Shared>();
  const int steps = ceil_div(k, BK), warp = warp_index();
  shared.pipeline.init(WARPS * CLUSTER);
  fence_barriers_for_cluster();
  cluster_sync();  // no block may signal another's barriers before they are set up

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(shared.pipeline, a, b, m, n, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(shared.pipeline, shared.epilogues[warp], c, m, n, steps, warp);
  }
  cluster_sync();  // nor exit while others still signal its own
}
