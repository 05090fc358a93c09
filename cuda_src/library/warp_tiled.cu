// fp32 on sm_75: the warp-tiled stage's main loop, with the fused epilogue.
#define WARP_TILED_LOOP_ONLY
#include "gemm/s07_warp_tiled.cu"
#include "library/thread_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_warp_tiled(Matrix<const float> a, Matrix<const float> b, Epilogue c) {
  warp_tiled_block(a, b, c);
}
