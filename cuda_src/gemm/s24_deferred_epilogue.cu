// An epilogue that overlaps the next tile's main loop.
//
// Limit:  the tensor cores rest while the consumers store a tile.
// Idea:   copy as many accumulators as fit into spare registers, and start the next tile. wgmma is
//         asynchronous, so each of its first steps hides the stores of a few rows.
// Inputs: as for the swapped kernel.
#define SWAPPED_LOOPS_ONLY
#include "gemm/s22_swapped_operands.cu"

constexpr int HELD_ROWS = clamp(BM, 0, sizeof(Out) == 2 ? 96 : 48);  // more would spill

__device__ inline void consume_and_defer(SwappedPipeline& pipeline, const Matrix<Out>& c,
                                         TileScheduler tiles, int steps, int warp) {
  SwappedAccumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  float held[HELD_ROWS / 2] = {};
  int top = c.rows, left = 0;  // of the held tile; at first outside C, so that nothing is stored
  for (Tile tile; tiles.next(tile);) {
    int previous_slot = 0;
    for (int step = 0; step < steps; ++step, read.advance()) {
      pipeline.full[read.slot].wait(read.phase);
      pipeline.ring[read.slot].multiply(acc, warp / 4, step == 0);
      wgmma_wait<1>();
      if (step > 0) pipeline.release(previous_slot);
      previous_slot = read.slot;
      if (step >= HELD_ROWS / 16) continue;
#pragma unroll
      for (int i = 0; i < HELD_ROWS / 16; ++i) {  // while this step is in flight
        if (step == min(i, steps - 1)) store_transposed(c, top + 16 * i, left, &held[8 * i], warp);
      }
    }
    wgmma_finish(acc);
    pipeline.release(previous_slot);

    top = tile.row * BM, left = tile.col * BN;
#pragma unroll
    for (int row = HELD_ROWS; row < BM; row += 16) {
      store_transposed(c, top + row, left, &acc[row / 2], warp);
    }
#pragma unroll
    for (int i = 0; i < HELD_ROWS / 2; ++i) held[i] = acc[i];
  }
#pragma unroll
  for (int row = 0; row < HELD_ROWS; row += 16) {
    store_transposed(c, top + row, left, &held[row / 2], warp);
  }
}

__device__ inline void take_roles(SwappedPipeline& pipeline, const TensorMap& a, const TensorMap& b,
                                  const Matrix<Out>& c, int k) {
  const TileScheduler tiles(c.rows, c.cols);
  const int steps = ceil_div(k, BK), warp = warp_index();
  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, tiles, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume_and_defer(pipeline, c, tiles, steps, warp);
  }
}

// The next stage includes this file for its loops alone.
#ifndef DEFERRED_LOOPS_ONLY
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_deferred_epilogue(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                           Matrix<Out> c, int k) {
  SwappedPipeline& pipeline = shared_memory<SwappedPipeline>();
  pipeline.init();
  take_roles(pipeline, a, b, c, k);
}
#endif
