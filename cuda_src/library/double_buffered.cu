// fp16 on sm_75: the double-buffered stage's main loop, with the fused epilogue.
#define DOUBLE_BUFFERED_LOOP_ONLY
#include "gemm/s12_double_buffered.cu"
#include "library/batch.cuh"
#include "library/warp_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_double_buffered(Matrix<const In> a, Matrix<const In> b, Epilogue c,
                         const __grid_constant__ Batch batch) {
  const int index = enter_product(batch, a, b, c);
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  if (index >= 0) double_buffered_tile(a, b, c, row_major_order(index, grid));
}
