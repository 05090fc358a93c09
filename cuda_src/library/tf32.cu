// `precision="tf32"` off Hopper, and where making both operands K-major for wgmma would not pay:
// the swizzled-order stage, with fragments of fp32 that are rounded to TF32.
//
// Inputs: fp32, rows aligned to 16 bytes, A and B row-major or transposed. sm_80 and later.
#include "warp_mma.cuh"

// The warp's operands for one slice: blocks of 16 x 8 of A, and pairs of 8 x 8 of B.
template <>
struct FragmentsOf<float> {
  unsigned a[WM / 16][4];
  unsigned b[WN / 16][4];

  __device__ void load(const SlabPair<SwizzledTile>& slabs, int slice) {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      load_block<!A_TRANSPOSED>(a[i], slabs.a, warp_top(), 16 * i, 8 * slice);
    }
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      load_block<B_TRANSPOSED>(b[j], slabs.b, warp_left(), 16 * j, 8 * slice);
    }
  }

  __device__ void multiply(WarpAccumulators& acc) const {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
      for (int j = 0; j < WN / 8; ++j) {
        mma_sync_tf32(&acc[i][4 * j], a[i], b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
      }
    }
  }

 private:
  // Quarter q is 8 rows of A or columns of B, from 8(q % 2), by 4 of K, from 4(q / 2).
  template <bool K_MAJOR, class Slab>
  __device__ static void load_block(unsigned (&quarters)[4], const Slab& slab, int warp_first,
                                    int offset, int k) {
    const int lane = threadIdx.x % WARP_SIZE;
    if constexpr (K_MAJOR) {
      ldmatrix(quarters, slab.address(warp_first + offset + lane % 16, k + lane / 16 * 4));
    } else {
      // ldmatrix transposes only 16-bit elements. The swizzle repeats in patches of 8 x 32, so
      // few registers hold all the positions within one.
      const float* patch = slab.elements + warp_first + slab.index(k, 0) + offset / 32 * 32;
#pragma unroll
      for (int q = 0; q < 4; ++q) {
        const int row = q / 2 * 4 + lane % 4, col = offset % 32 + q % 2 * 8 + lane / 4;
        quarters[q] = __float_as_uint(patch[slab.index(row, col)]);
      }
    }
#pragma unroll
    for (unsigned& bits : quarters) bits = round_to_tf32(bits);
  }
};

// After the fragments, which its loop then uses.
#define MULTISTAGE_LOOP_ONLY
#include "gemm/s13_multistage.cu"
#include "library/batch.cuh"
#include "library/warp_tile_epilogue.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm_tf32(Matrix<const In> a, Matrix<const In> b, Epilogue c,
              const __grid_constant__ Batch batch) {
  const int index = enter_product(batch, a, b, c);
  const Tile grid = {ceil_div(c.rows, BM), ceil_div(c.cols, BN)};
  if (index >= 0) multistage_tile(a, b, c, grouped_order(index, grid, GROUP_M));
}
