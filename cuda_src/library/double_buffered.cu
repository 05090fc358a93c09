// fp16 on sm_75: the double-buffered stage's main loop, with the fused epilogue.
#define DOUBLE_BUFFERED_LOOP_ONLY
#include "gemm/s12_double_buffered.cu"
#include "library/warp_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_double_buffered(Matrix<const In> a, Matrix<const In> b, Epilogue c) {
  double_buffered_block(a, b, c);
}
