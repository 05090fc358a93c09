// Block scales.
//
// Limit:  one scale must fit the largest element of a whole matrix. A few outliers then push all
//         the others towards zero, where FP8 has few bits left.
// Idea:   give each 1 x 128 of A and each 128 x 128 of B a scale of its own. It holds for one step,
//         whose sums are promoted anyway: that addition becomes a multiply-add.
// Inputs: as for the stage before, with a matrix of scales for each operand.
#define FP8_LOOPS_ONLY
#include "gemm/s29_fp8_wgmma.cu"

static_assert(BK == 128 && BN == 128, "a slab of B must be one block");

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_block_scales(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                      const __grid_constant__ TensorMap c, int m, int n, int k, Strided scale_a,
                      Strided scale_b) {
  const int steps = ceil_div(k, BK);
  auto multiply = [&](Pipeline& pipeline, Ring<STAGES>& read, Accumulators& acc, Tile tile,
                      int warp) {
    // A lane's accumulators lie in two rows, 8 apart. Past the edge any scale will do.
    const int row = tile.row * BM + 16 * warp + threadIdx.x % WARP_SIZE / 4;
    const int upper_row = min(row, m - 1), lower_row = min(row + 8, m - 1);
    Accumulators sums;
    wgmma_prepare(sums);
#pragma unroll
    for (float& each : acc) each = 0.0f;
    for (int step = 0; step < steps; ++step, read.advance()) {
      // These loads have the whole step to arrive.
      const float upper = *scale_a.at(upper_row, step), lower = *scale_a.at(lower_row, step);
      const float of_b = *scale_b.at(step, tile.col);
      pipeline.full[read.slot].wait(read.phase);
      pipeline.ring[read.slot].multiply(sums, warp / 4, true);
      wgmma_finish(sums);
      pipeline.release(read.slot);
#pragma unroll
      for (int i = 0; i < BN / 2; ++i) acc[i] += sums[i] * ((i & 2 ? lower : upper) * of_b);
    }
  };
  persistent_tiles(a, b, c, m, n, steps, multiply);
}
