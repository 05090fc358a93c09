// Warp specialization.
//
// Limit:  the thread that starts the copies also multiplies, and a block-wide barrier in every step
//         holds each warpgroup to the pace of the other.
// Idea:   a producer only loads and the consumers only multiply. They meet through a `full` and an
//         `empty` mbarrier for each slot, and the producer hands its registers to the consumers.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_90a.
#include "direct_epilogue.cuh"
#include "pipeline.cuh"

DECLARE_SHARED_MEMORY(Pipeline);

__device__ inline void produce(Pipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               Tile tile, int steps) {
  Ring<STAGES> write;
  for (int step = 0; step < steps; ++step, write.advance()) {
    pipeline.empty[write.slot].wait(write.phase ^ 1);  // the lap before; on the first, no wait
    pipeline.ring[write.slot].load(a, b, tile, step, pipeline.full[write.slot]);
  }
}

__device__ inline void consume(Pipeline& pipeline, const Matrix<Out>& c, Tile tile, int steps,
                               int warp) {
  Accumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  int previous_slot = 0;
  for (int step = 0; step < steps; ++step, read.advance()) {
    pipeline.full[read.slot].wait(read.phase);
    pipeline.ring[read.slot].multiply(acc, warp / 4, step == 0);
    wgmma_wait<1>();  // this step stays in flight, and the one before is complete
    if (step > 0) pipeline.release(previous_slot);
    previous_slot = read.slot;
  }
  wgmma_finish(acc);
  store_strip<BN>(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_warp_specialized(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                          Matrix<Out> c, int k) {
  Pipeline& pipeline = shared_memory<Pipeline>();
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const Tile tile = grouped_order(blockIdx.x, grid, GROUP_M);
  const int steps = ceil_div(k, BK), warp = warp_index();
  pipeline.init();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, tile, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(pipeline, c, tile, steps, warp);
  }
}
