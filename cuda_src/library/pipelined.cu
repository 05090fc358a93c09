// fp32 from sm_80 on: the pipelined stage's main loop, with the fused epilogue.
#define PIPELINED_LOOP_ONLY
#include "gemm/s08_pipelined.cu"
#include "library/batch.cuh"
#include "library/thread_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_pipelined(Matrix<const float> a, Matrix<const float> b, Epilogue c,
                   const __grid_constant__ Batch batch) {
  const int index = enter_product(batch, a, b, c);
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  if (index >= 0) pipelined_tile(a, b, c, tile_in_order(index, grid));
}
