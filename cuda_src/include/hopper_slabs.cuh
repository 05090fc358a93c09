// One slot of a Hopper pipeline: how the TMA fills it and how wgmma reads it.
#pragma once

#include "config.cuh"
#include "ptx/mbarrier.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma.cuh"
#include "shared_memory.cuh"
#include "tile_order.cuh"

constexpr int WARPGROUP_SIZE = 4 * WARP_SIZE;
constexpr int BOX_COLS = 128 / sizeof(In);  // a swizzled TMA box is at most 128 bytes wide

// One step of SIDE rows of A, or columns of B, laid out as in global memory: boxes side by side.
// In a K-major operand, K runs along memory.
template <int SIDE, bool K_MAJOR>
struct Slab {
  static constexpr int ROWS = K_MAJOR ? SIDE : BK, COLS = K_MAJOR ? BK : SIDE;

  SwizzledTile<In, ROWS, BOX_COLS> boxes[COLS / BOX_COLS];

  __device__ void load(const auto& map, int first, int k, Mbarrier& full) {
    const int row = K_MAJOR ? first : k, col = K_MAJOR ? k : first;
#pragma unroll
    for (int box = 0; box < COLS / BOX_COLS; ++box) {
      tma_load(&boxes[box], map, row, col + box * BOX_COLS, full);
    }
  }

  // Both layouts keep each 64 of the side together, so `first` must be a multiple of that.
  __device__ WgmmaOperand operand(int first, int k) const {
    static_assert(COLS % BOX_COLS == 0, "along memory, a slab must be a multiple of 64 long");
    constexpr int ROW = BOX_COLS * sizeof(In), BOX = sizeof(boxes[0]);
    const int along_side = first * (K_MAJOR ? ROW : BOX / BOX_COLS);
    const int along_k = K_MAJOR ? k / BOX_COLS * BOX + k % BOX_COLS * sizeof(In) : k * ROW;
    return WgmmaOperand(shared_address(boxes) + along_side, BOX).advanced(along_k);
  }
};

// A warpgroup starts multiplying its 64 of `left` by all of `right`, as one wgmma group. The first
// step overwrites the accumulators, which saves zeroing them.
template <int M, bool LEFT_K_MAJOR, int N, bool RIGHT_K_MAJOR>
__device__ void multiply_slabs(auto& acc, const Slab<M, LEFT_K_MAJOR>& left,
                               const Slab<N, RIGHT_K_MAJOR>& right, int warpgroup,
                               bool first_step) {
  static_assert(WARPS % 4 == 0 && M == 16 * WARPS,
                "each warpgroup of 4 warps must own 64 rows of wgmma's first operand");
  const int own = 64 * warpgroup;
  wgmma_fence();
#pragma unroll
  for (int k = 0; k < BK; k += 32 / sizeof(In)) {
    const bool add = k > 0 || !first_step;
    wgmma<In, !LEFT_K_MAJOR, !RIGHT_K_MAJOR>(acc, left.operand(own, k), right.operand(0, k), add);
  }
  wgmma_commit();
}

// A thread's share of its warpgroup's 64 x BN.
using Accumulators = float[BN / 2];

struct Slabs {
  Slab<BM, !A_TRANSPOSED> a;
  Slab<BN, B_TRANSPOSED> b;

  // One thread starts the copies. `full` completes its phase when every byte has landed.
  __device__ void load(const auto& a_map, const auto& b_map, Tile tile, int step, Mbarrier& full) {
    full.arrive_and_expect(sizeof(Slabs));
    a.load(a_map, tile.row * BM, step * BK, full);
    b.load(b_map, tile.col * BN, step * BK, full);
  }

  __device__ void multiply(auto& acc, int warpgroup, bool first_step) const {
    multiply_slabs(acc, a, b, warpgroup, first_step);
  }
};

// Read through a shuffle so that the compiler knows the whole warp agrees, and can keep what
// follows from it in the uniform registers that wgmma and the TMA take their operands from.
__device__ inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / WARP_SIZE, 0); }
