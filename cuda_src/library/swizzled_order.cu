// 16-bit inputs from sm_80 on, except on Hopper: the multistage main loop in swizzled order, with
// the fused epilogue.
#define MULTISTAGE_LOOP_ONLY
#include "gemm/s13_multistage.cu"
#include "library/batch.cuh"
#include "library/warp_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_swizzled_order(Matrix<const In> a, Matrix<const In> b, Epilogue c,
                        const __grid_constant__ Batch batch) {
  const int index = enter_product(batch, a, b, c);
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  if (index >= 0) multistage_tile(a, b, c, grouped_order(index, grid, GROUP_M));
}
