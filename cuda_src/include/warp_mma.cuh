// One warp's part of a tile on the tensor cores: its slabs, its fragments and its sums.
#pragma once

#include "config.cuh"
#include "direct_epilogue.cuh"
#include "ptx/mma.cuh"
#include "shared_memory.cuh"

constexpr int WM = 64;  // a warp computes WM x WN of the tile
constexpr int WN = BN * (BM / WM) / WARPS;
constexpr int SLICES = BK / 16;  // the tensor cores take 16 of K at a time

static_assert(WN % 32 == 0 && WARPS * WM * WN == BM * BN && BN % WN == 0,
              "the warps must divide the tile into parts 64 high and a multiple of 32 wide");
static_assert(SLICES % 2 == 0, "BK must be a multiple of 32");

// B's slab lies in shared memory as B does in global memory.
constexpr int B_ROWS = B_TRANSPOSED ? BN : BK, B_COLS = B_TRANSPOSED ? BK : BN;

template <template <class, int, int> class Layout>
struct SlabPair {
  Layout<In, BM, BK> a;
  Layout<In, B_ROWS, B_COLS> b;
};

__device__ inline int warp_top() { return threadIdx.x / WARP_SIZE / (BN / WN) * WM; }
__device__ inline int warp_left() { return threadIdx.x / WARP_SIZE % (BN / WN) * WN; }

// A lane's share of the warp's sums, in strips of 16 rows.
using WarpSums = float[WM / 16][WN / 2];

// The warp's operands for one slice, in 16 x 16 blocks.
struct Fragments {
  unsigned a[WM / 16][4];
  unsigned b[WN / 16][4];

  template <class Slabs>
  __device__ void load(const Slabs& slabs, int slice) {
    const int lane = threadIdx.x % WARP_SIZE, k = 16 * slice;
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
      ldmatrix(a[i], slabs.a.address(warp_top() + 16 * i + lane % 16, k + lane / 16 * 8));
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

  __device__ void multiply(WarpSums& acc) const {
#pragma unroll
    for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
      for (int j = 0; j < WN / 8; ++j) mma_sync<In>(&acc[i][4 * j], a[i], &b[j / 2][j % 2 * 2]);
    }
  }
};

// (top, left) is the corner of the block's tile.
__device__ inline void store_sums(const Matrix<Out>& c, int top, int left, const WarpSums& acc) {
#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    store_strip<WN>(c, top + warp_top() + 16 * i, left + warp_left(), acc[i]);
  }
}
