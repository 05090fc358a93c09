// One warp's part of a tile on the tensor cores: its slabs, fragments and accumulators.
#pragma once

#include "config.cuh"
#include "direct_epilogue.cuh"
#include "ptx/mma.cuh"
#include "shared_memory.cuh"

constexpr int WM = 64;  // a warp computes WM x WN of the tile
constexpr int WN = BN * (BM / WM) / WARPS;
constexpr int SLICES = BK * sizeof(In) / 32;  // the tensor cores take 32 bytes of K at a time

static_assert(WN % 32 == 0 && WARPS * WM * WN == BM * BN && BN % WN == 0,
              "the warps must divide the tile into parts 64 high and a multiple of 32 wide");
static_assert(SLICES % 2 == 0, "BK must be a multiple of 64 bytes");

// A slab lies in shared memory as its matrix does in global memory.
constexpr int A_ROWS = A_TRANSPOSED ? BK : BM, A_COLS = A_TRANSPOSED ? BM : BK;
constexpr int B_ROWS = B_TRANSPOSED ? BN : BK, B_COLS = B_TRANSPOSED ? BK : BN;

template <template <class, int, int> class Layout>
struct SlabPair {
  Layout<In, A_ROWS, A_COLS> a;
  Layout<In, B_ROWS, B_COLS> b;
};

__device__ inline int warp_top() { return threadIdx.x / WARP_SIZE / (BN / WN) * WM; }
__device__ inline int warp_left() { return threadIdx.x / WARP_SIZE % (BN / WN) * WN; }

// A lane's share of the warp's tile, in strips of 16 rows.
using WarpAccumulators = float[WM / 16][WN / 2];

// The warp's operands for one slice, in 16 x 16 blocks.
template <class T>
struct FragmentsOf {
  unsigned a[WM / 16][4];
  unsigned b[WN / 16][4];

  template <class Slabs>
  __device__ void load(const Slabs& slabs, int slice) {
    const int lane = threadIdx.x % WARP_SIZE, k = 16 * slice;
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      const int m = warp_top() + 16 * i, half = lane / 16 * 8;
      if constexpr (A_TRANSPOSED) {
        ldmatrix_transposed(a[i], slabs.a.address(k + half + lane % 8, m + lane % 16 / 8 * 8));
      } else {
        ldmatrix(a[i], slabs.a.address(m + lane % 16, k + half));
      }
    }
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      const int n = warp_left() + 16 * j + lane / 16 * 8;
      if constexpr (B_TRANSPOSED) {
        ldmatrix(b[j], slabs.b.address(n + lane % 8, k + lane % 16 / 8 * 8));
      } else {
        ldmatrix_transposed(b[j], slabs.b.address(k + lane % 16, n));
      }
    }
  }

  __device__ void multiply(WarpAccumulators& acc) const {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
      for (int j = 0; j < WN / 8; ++j) mma_sync<T>(&acc[i][4 * j], a[i], &b[j / 2][j % 2 * 2]);
    }
  }
};
using Fragments = FragmentsOf<In>;

// (top, left) is the corner of the block's tile.
__device__ inline void store_warp_tile(const Matrix<Out>& c, int top, int left,
                                       const WarpAccumulators& acc) {
#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    store_strip<WN>(c, top + warp_top() + 16 * i, left + warp_left(), acc[i]);
  }
}
