// Swapped operands (swap-AB).
//
// Limit:  wgmma's first operand is always 64 rows high. With fewer rows in A, as in decoding, most
//         of each product and of each slot is padding.
// Idea:   compute the tile's transpose, B^T A^T. wgmma's free dimension then lies along M, so a
//         tile can be 16, 32, ... or 256 rows high. The epilogue transposes it back.
// Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
#include "pipeline.cuh"
#include "tile_scheduler.cuh"
#include "transposed_epilogue.cuh"

// A thread's share of its warpgroup's 64 columns of the tile.
using SwappedAccumulators = float[BM / 2];

struct SwappedSlabs : Slabs {
  __device__ void multiply(SwappedAccumulators& acc, int warpgroup, bool first_step) const {
    multiply_slabs(acc, b, a, warpgroup, first_step);
  }
};

using SwappedPipeline = PipelineOf<SwappedSlabs>;
DECLARE_SHARED_MEMORY(SwappedPipeline);

__device__ inline void produce(SwappedPipeline& pipeline, const TensorMap& a, const TensorMap& b,
                               TileScheduler tiles, int steps) {
  Ring<STAGES> write;
  for (Tile tile; tiles.next(tile);) pipeline.fill(write, a, b, tile, 0, steps);
}

__device__ inline void consume(SwappedPipeline& pipeline, const Matrix<Out>& c, TileScheduler tiles,
                               int steps, int warp) {
  SwappedAccumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  for (Tile tile; tiles.next(tile);) {
    pipeline.multiply(read, acc, steps, warp);
#pragma unroll
    for (int row = 0; row < BM; row += 16) {
      store_transposed(c, tile.row * BM + row, tile.col * BN, &acc[row / 2], warp);
    }
  }
}

__device__ inline void swapped_tiles(const TensorMap& a, const TensorMap& b, const Matrix<Out>& c,
                                     int k) {
  SwappedPipeline& pipeline = shared_memory<SwappedPipeline>();
  const TileScheduler tiles(c.rows, c.cols);
  const int steps = ceil_div(k, BK), warp = warp_index();
  pipeline.init();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, tiles, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume(pipeline, c, tiles, steps, warp);
  }
}

// Later stages include this file for its loops alone.
#ifndef SWAPPED_LOOPS_ONLY
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_swapped_operands(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                          Matrix<Out> c, int k) {
  swapped_tiles(a, b, c, k);
}
#endif
