// FP8 from sm_89 on, except on Hopper: a cp.async pipeline and mma.sync. Each step's sums are
// always promoted.
#include "library/scales.cuh"
#include "warp_mma.cuh"

// The warp's operands for one slice. ldmatrix moves two FP8 as one 16-bit element.
template <>
struct FragmentsOf<In> {
  unsigned a[WM / 16][4];
  unsigned b[WN / 16][4];

  __device__ void load(const SlabPair<SwizzledTile>& slabs, int slice) {
    const int lane = threadIdx.x % WARP_SIZE, k = 32 * slice;
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      ldmatrix(a[i], slabs.a.address(warp_top() + 16 * i + lane % 16, k + lane / 16 * 16));
    }
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      const int n = warp_left() + 16 * j + lane / 16 * 8 + lane % 8;
      ldmatrix(b[j], slabs.b.address(n, k + lane % 16 / 8 * 16));
    }
  }

  __device__ void multiply(WarpAccumulators& acc) const {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
      for (int j = 0; j < WN / 8; ++j) {
        mma_sync_fp8<In, InB>(&acc[i][4 * j], a[i], &b[j / 2][j % 2 * 2]);
      }
    }
  }
};

// For its copiers and its ring.
#define MULTISTAGE_LOOP_ONLY
#include "gemm/s13_multistage.cu"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_scaled_mma(Matrix<const In> a, Matrix<const In> b, Matrix<Out> c, Scales scales) {
  Slabs* ring = shared_memory<Shared>().ring;
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  const Tile tile = grouped_order(blockIdx.x, grid, GROUP_M);
  const int top = tile.row * BM + warp_top(), left = tile.col * BN + warp_left();

  Ring<STAGES> write, read;
  SlabCopier<BM, BK, true> a_copier(a, tile.row * BM);
  SlabCopier<BN, BK, true> b_copier(b, tile.col * BN);
  auto start_copies = [&](int part) {
    a_copier.start(ring[write.slot].a, part), b_copier.start(ring[write.slot].b, part);
    if (part == SLICES - 1) cp_async_commit(), write.advance();
  };
#pragma unroll
  for (int i = 0; i < (STAGES - 1) * SLICES; ++i) start_copies(i % SLICES);

  WarpAccumulators acc = {};
  for (int step = 0; step < ceil_div(a.cols, BK); ++step, read.advance()) {
    float of_rows[WM / 8] = {}, of_cols = 0.0f;
    if constexpr (BLOCK_WISE) {
      of_cols = *scales.of_col(c, left, step);
#pragma unroll
      for (int i = 0; i < WM / 8; ++i) {
        of_rows[i] = *scales.of_row(c, top + 8 * i + threadIdx.x % WARP_SIZE / 4, step);
      }
    }
    cp_async_wait<STAGES - 2>();
    __syncthreads();  // this slot is whole, and no warp still reads the one before it
    WarpAccumulators sums = {};
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
      Fragments fragments;
      fragments.load(ring[read.slot], slice);
      start_copies(slice);
      fragments.multiply(sums);
    }
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      promote(acc[i], sums[i], of_rows[2 * i] * of_cols, of_rows[2 * i + 1] * of_cols);
    }
  }
  cp_async_wait<0>();  // zeros may still be on their way into this block's shared memory
#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    StripScales<WN> own_scales;
    own_scales.read(scales, c, top + 16 * i, left);
    own_scales.apply_rows(acc[i]);
    own_scales.apply_cols<WN>(acc[i], 0);
    store_strip<WN>(c, top + 16 * i, left, acc[i]);
  }
}
