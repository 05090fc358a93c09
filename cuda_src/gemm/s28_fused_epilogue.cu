// A fused epilogue: C = gelu(A B + bias).
//
// Limit:  a second kernel for the bias and the activation reads all of C back, and writes it again.
//         With a short K, that can take nearly as long as the product.
// Idea:   apply them while the sums are still in registers. A thread need only know which columns
//         its accumulators belong to. C is written once, and rounded once.
// Inputs: as for the swapped kernel, whose main loop this is, and a row of biases.
#define SWAPPED_LOOPS_ONLY
#include "gemm/s22_swapped_operands.cu"
#include "ptx/approximate.cuh"

// The tanh form, x (1 + tanh u) / 2, written as x / (1 + e^(-2u)) for the hardware's powers of two.
__device__ inline float gelu(float x) {
  return x *
         approximate_reciprocal(1.0f + approximate_exp2(x * (-2.3022082f - 0.1029432f * x * x)));
}

__device__ inline void consume_fused(SwappedPipeline& pipeline, const Matrix<Out>& c,
                                     const In* bias, TileScheduler tiles, int steps, int warp) {
  SwappedAccumulators acc;
  wgmma_prepare(acc);
  Ring<STAGES> read;
  for (Tile tile; tiles.next(tile);) {
    // A thread's accumulators lie in two columns. Their biases load during the main loop.
    const int col = tile.col * BN + 16 * warp + threadIdx.x % WARP_SIZE / 4;
    const In own[] = {bias[min(col, c.cols - 1)], bias[min(col + 8, c.cols - 1)]};
    pipeline.multiply(read, acc, steps, warp);
#pragma unroll
    for (int row = 0; row < BM; row += 16) {
      float values[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = gelu(acc[row / 2 + i] + float(own[i / 2 % 2]));
      store_transposed(c, tile.row * BM + row, tile.col * BN, values, warp);
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS + WARPGROUP_SIZE, 1)
    gemm_fused_epilogue(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                        Matrix<Out> c, const In* bias, int k) {
  SwappedPipeline& pipeline = shared_memory<SwappedPipeline>();
  const TileScheduler tiles(c.rows, c.cols);
  const int steps = ceil_div(k, BK), warp = warp_index();
  pipeline.init();

  if (warp >= WARPS) {
    shrink_registers_to<PRODUCER_REGISTERS>();
    if (is_producer(warp)) produce(pipeline, a, b, tiles, steps);
  } else {
    grow_registers_to<CONSUMER_REGISTERS>();
    consume_fused(pipeline, c, bias, tiles, steps, warp);
  }
}
