// fp32 from sm_80 on: the pipelined stage's main loop, with the fused epilogue.
#define PIPELINED_LOOP_ONLY
#include "gemm/s08_pipelined.cu"
#include "library/thread_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_pipelined(Matrix<const float> a, Matrix<const float> b, Epilogue c) {
  pipelined_block(a, b, c);
}
