// fp32 on sm_75: the warp-tiled stage's main loop, with the fused epilogue.
#define WARP_TILED_LOOP_ONLY
#include "gemm/s07_warp_tiled.cu"
#include "library/batch.cuh"
#include "library/thread_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_warp_tiled(Matrix<const float> a, Matrix<const float> b, Epilogue c,
                    const __grid_constant__ Batch batch) {
  const int index = enter_product(batch, a, b, c);
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  if (index >= 0) warp_tiled_tile(a, b, c, row_major_order(index, grid));
}
