// mma.sync and ldmatrix.
//
// Limit:  WMMA hides the layout of its fragments, so results detour through shared memory, and
//         operands must lie in plain rows.
// Idea:   use the instructions beneath it, whose layouts are documented (see warp_mma.cuh). Each
//         lane hands ldmatrix the address of a row, and the epilogue goes from registers to C.
// Inputs: fp16, or bf16 on sm_80 and later. B row-major or transposed.
#include "fetched_step.cuh"
#include "tile_order.cuh"

template <class Slabs>
__device__ void mma_sync_tile(const Matrix<const In>& a, const Matrix<const In>& b,
                              const Matrix<Out>& c) {
  Slabs& slabs = shared_memory<Slabs>();
  const Tile tile = row_major_order(blockIdx.x, {ceil_div(c.rows, BM), ceil_div(c.cols, BN)});
  const int top = tile.row * BM, left = tile.col * BN;

  WarpAccumulators acc = {};
  for (int k0 = 0; k0 < a.cols; k0 += BK) {
    FetchedStep(a, b, top, left, k0).store_to(slabs);
    __syncthreads();  // every warp reads what others copied
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      Fragments fragments;
      fragments.load(slabs, slice);
      fragments.multiply(acc);
    }
    __syncthreads();  // the next copy overwrites what others may still be reading
  }
  store_warp_tile(c, top, left, acc);
}

// The next stage includes this file for its loop alone.
#ifndef MMA_SYNC_LOOP_ONLY
DECLARE_SHARED_MEMORY(SlabPair<PlainTile>);

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_mma_sync(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c) {
  mma_sync_tile<SlabPair<PlainTile>>(a, b, c);
}
#endif
