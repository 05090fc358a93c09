// Promoting partial sums.
//
// Limit:  in FP8, wgmma keeps only about 14 bits of a sum, and truncates. The error grows with K.
// Idea:   let it sum one step from zero, and add that to fp32 accumulators on the CUDA cores. The
//         second set of registers halves the tile. A warpgroup now waits for each of its steps, so
//         only the other one keeps the tensor cores busy meanwhile.
// Inputs: as for the stage before.
#define FP8_LOOPS_ONLY
#include "gemm/s29_fp8_wgmma.cu"

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_promoted_sums(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                       const __grid_constant__ TensorMap c, int m, int n, int k, Strided scale_a,
                       Strided scale_b) {
  const int steps = ceil_div(k, BK);
  auto multiply = [&](Pipeline& pipeline, Ring<STAGES>& read, Accumulators& acc, Tile, int warp) {
    Accumulators sums;
    wgmma_prepare(sums);
#pragma unroll
    for (float& each : acc) each = 0.0f;
    for (int step = 0; step < steps; ++step, read.advance()) {
      pipeline.full[read.slot].wait(read.phase);
      pipeline.ring[read.slot].multiply(sums, warp / 4, true);
      wgmma_finish(sums);
      pipeline.release(read.slot);
#pragma unroll
      for (int i = 0; i < BN / 2; ++i) acc[i] += sums[i];
    }
    scale(acc, *scale_a.data * *scale_b.data);
  };
  persistent_tiles(a, b, c, m, n, steps, multiply);
}
