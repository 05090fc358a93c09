// A persistent kernel.
//
// Limit:  one block fills an SM, so the tensor cores idle while it stores its tile, exits, and the
//         next block fills its ring.
// Idea:   each SM keeps one block, which takes tile after tile. The producer runs ahead into the
//         next tile, and the consumers leave their results to the TMA and go straight back to work.
// Inputs: fp16 or bf16, A and B row-major or transposed. Rows of A, B and C aligned to 16 bytes,
//         and those of C a multiple of 16 bytes long. sm_90a.
#include "pipeline.cuh"
#include "tile_scheduler.cuh"
#include "tma_epilogue.cuh"

struct Shared {
  TmaEpilogue epilogues[WARPS];
  Pipeline pipeline;
};
DECLARE_SHARED_MEMORY(Shared);

__device__ inline void produce(Pipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               TileScheduler tiles, int steps) {
  Ring<STAGES> write;  // carries on from tile to tile
  for (Tile tile; tiles.next(tile);) pipeline.fill(write, a, b, tile, 0, steps);
}

__device__ inline void consume(Pipeline& pipeline, TmaEpilogue& epilogue, const TensorMap& c,
                               TileScheduler tiles, int steps, int warp) {
  Accumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  for (Tile tile; tiles.next(tile);) {
    pipeline.multiply(read, acc, steps, warp);
    epilogue.store_strip(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
  }
  epilogue.drain();
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_persistent(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                    const __grid_constant__ TensorMap c, int m, int n, int k) {
  Shared& shared = shared_memory<Shared>();
  const TileScheduler tiles(m, n);
  const int steps = ceil_div(k, BK), warp = warp_index();
  shared.pipeline.init();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(shared.pipeline, a, b, tiles, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(shared.pipeline, shared.epilogues[warp], c, tiles, steps, warp);
  }
}
