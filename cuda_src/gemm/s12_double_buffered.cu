// Large tiles, double-buffered.
//
// Limit:  a block's tensor cores idle while its slabs are on their way. Only other blocks on the SM
//         fill that gap, so tiles must stay small, and small tiles fetch more for the same work.
// Idea:   fetch the next slabs before multiplying these, and put them in a second buffer
//         afterwards. One block with a large tile can then keep an SM busy by itself.
// Inputs: fp16, or bf16 on sm_80 and later. B row-major or transposed.
#include "fetched_step.cuh"
#include "tile_order.cuh"

struct Shared {
  SlabPair<SwizzledTile> buffers[2];
};
DECLARE_SHARED_MEMORY(Shared);

__device__ void double_buffered_tile(const Matrix<const In>& a, const Matrix<const In>& b,
                                     const auto& c, Tile tile) {
  auto& buffers = shared_memory<Shared>().buffers;
  const int top = tile.row * BM, left = tile.col * BN;

  FetchedStep(a, b, top, left, 0).store_to(buffers[0]);
  WarpAccumulators acc = {};
  for (int step = 0; step < ceil_div(a.cols, BK); ++step) {
    // One barrier is enough: past it this buffer is whole, and nobody still reads the other.
    __syncthreads();
    const FetchedStep fetched(a, b, top, left, (step + 1) * BK);
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      Fragments fragments;
      fragments.load(buffers[step % 2], slice);
      fragments.multiply(acc);
    }
    fetched.store_to(buffers[(step + 1) % 2]);
  }
  store_warp_tile(c, top, left, acc);
}

// Other kernels include this file for its loop alone.
#ifndef DOUBLE_BUFFERED_LOOP_ONLY
extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_double_buffered(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  double_buffered_tile(a, b, c, row_major_order(blockIdx.x, grid));
}
#endif
