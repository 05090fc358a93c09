// wgmma in FP8: C = (scale_a A) (scale_b B).
//
// Limit:  the tensor cores are nearly always busy, and they take 32 bytes of K at a time.
// Idea:   with one byte for an element, the same slabs and the same instructions go twice as deep.
//         e4m3 reaches only to 448, so each matrix has a scale, which the epilogue applies.
// Inputs: e4m3, A row-major and B transposed: wgmma transposes only 16-bit operands. Rows of A, B
//         and C aligned to 16 bytes, and those of C a multiple of 16 bytes long. sm_90a.
#include "roles.cuh"
#include "strided.cuh"
#include "tile_scheduler.cuh"

// The persistent stage. `multiply` leaves a tile's results in the accumulators.
__device__ __forceinline__ void persistent_tiles(const TensorMap& a, const TensorMap& b,
                                                 const TensorMap& c, int m, int n, int steps,
                                                 auto multiply) {
  TileScheduler tiles(m, n);
  Ring<STAGES> position;
  auto produce = [&](Pipeline& pipeline) {
    for (Tile tile; tiles.next(tile);) pipeline.fill(position, a, b, tile, 0, steps);
  };
  take_roles(produce, [&](Pipeline& pipeline, TmaEpilogue& epilogue, int warp) {
    Accumulators acc;
    wgmma_prepare(acc);
    for (Tile tile; tiles.next(tile);) {
      multiply(pipeline, position, acc, tile, warp);
      epilogue.store_strip(c, tile.row * BM + 16 * warp, tile.col * BN, acc);
    }
  });
}

__device__ inline void scale(Accumulators& acc, float factor) {
#pragma unroll
  for (float& each : acc) each *= factor;
}

// Later stages include this file for its loops alone.
#ifndef FP8_LOOPS_ONLY
extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_fp8_wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   const __grid_constant__ TensorMap c, int m, int n, int k, Strided scale_a,
                   Strided scale_b) {
  const int steps = ceil_div(k, BK);
  auto multiply = [&](Pipeline& pipeline, Ring<STAGES>& read, Accumulators& acc, Tile, int warp) {
    pipeline.multiply(read, acc, steps, warp);
    scale(acc, *scale_a.data * *scale_b.data);
  };
  persistent_tiles(a, b, c, m, n, steps, multiply);
}
#endif
